"""Scores the checkpoints of train.py. Start any number of these, on any machines: each checkpoint is scored once.

python eval_worker.py tinylm/baseline        # for ever
python eval_worker.py tinylm/baseline 60     # until there has been no work for 60 seconds
"""

import sys

import torch

import ckpt

model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Dropout(0.1), torch.nn.Linear(32, 1))
model.eval()
inputs = torch.randn(256, 8, generator=torch.Generator().manual_seed(1234))

run = ckpt.Run(sys.argv[1])
for checkpoint in run.claims("val_loss", wait_s=float(sys.argv[2]) if len(sys.argv) > 2 else None):
    weights = checkpoint.load_weights() if checkpoint.slim else checkpoint.load(checkpoint.files[0])["model"]
    model.load_state_dict(weights)
    with torch.no_grad():
        checkpoint.score(val_loss=torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True)))
    print(f"step {checkpoint.step}: {checkpoint.metrics['val_loss']:.4f}")

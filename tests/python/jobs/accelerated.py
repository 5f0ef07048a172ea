"""accelerated.py: the README's lines for accelerate, in a loop with dropout. HOLD_AT stops it for good at that step."""

import functools
import os
import signal

import accelerate
import readme
import torch

import ckpt

os.environ["CKPT_SPOOL"] += os.environ.get("RANK", "")  # as on nodes that share no disk
project = accelerate.utils.ProjectConfiguration(os.devnull, automatic_checkpoint_naming=True)
names = {"ckpt": ckpt, "Accelerator": functools.partial(accelerate.Accelerator, cpu=True, project_config=project)}
names["config"] = {"lr": 0.1, "hf_token": "hush"}
*set_up, resume, save = readme.lines("accelerate")
for line in set_up:
    exec(line, names)
accelerator = names["accelerator"]

accelerate.utils.set_seed(0, device_specific=True)
model = torch.nn.Sequential(torch.nn.Linear(32, 16), torch.nn.Dropout())
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
model, optimizer, scheduler = accelerator.prepare(model, optimizer, scheduler)

exec(resume, names)
print(f"resumed from step {names['start']}.")
for step in range(names["start"] + 1, 13):
    if str(step) == os.environ.get("HOLD_AT"):
        print("held")
        signal.pause()
    loss = (model(torch.randn(4, 32)) - 1).square().mean()
    accelerator.backward(loss)
    optimizer.step()
    scheduler.step()
    optimizer.zero_grad()
    accelerator.log({"loss": loss, "note": "text", "val": {"acc": step / 16}}, step=step)
    if step % 4 == 0:
        exec(save, {**names, "step": step})
accelerator.end_training()

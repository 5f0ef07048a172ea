"""endless_trainer.py PROJECT/RUN OUTPUT_DIR: a real Trainer on a tiny GPT-2, which goes on until it is killed."""

import sys
import time

import torch
import transformers

import ckpt


class Pace(transformers.TrainerCallback):
    def on_step_end(self, *_, **__):
        time.sleep(0.05)


config = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=2, n_head=2)
rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(32, (64, 8))]
args = transformers.TrainingArguments(
    sys.argv[2],
    max_steps=10**6,
    learning_rate=3e-4,
    lr_scheduler_type="constant",
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=50,
    save_steps=50,
    use_cpu=True,
    report_to=[],
    disable_tqdm=True,
)
callback = ckpt.hf.Callback(ckpt.Run(sys.argv[1]))
model = transformers.GPT2LMHeadModel(config)
trainer = transformers.Trainer(model, args, train_dataset=rows, eval_dataset=rows[:4], callbacks=[callback, Pace()])
trainer.train(resume_from_checkpoint=callback.resume(args))

"""trainer.py PROJECT/RUN OUTPUT_DIR [REF [from_weights]]: a real Trainer on a tiny GPT-2."""

import sys

import readme
import torch
import transformers

import ckpt

transformers.set_seed(0)
config = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=2)
model = transformers.GPT2LMHeadModel(config)
rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(32, (64, 8))]
args = transformers.TrainingArguments(
    sys.argv[2],
    max_steps=12,
    per_device_train_batch_size=2,
    learning_rate=0.01,
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=4,
    save_steps=4,
    save_total_limit=2,
    load_best_model_at_end=True,
    metric_for_best_model="order",
    greater_is_better=False,
    hub_token="hush",
    use_cpu=True,
    report_to=[],
    disable_tqdm=True,
)

trainer = transformers.Trainer(
    model,
    args,
    train_dataset=rows,
    eval_dataset=rows[:4],
    compute_metrics=lambda _: {"order": trainer.state.global_step},  # so that the first checkpoint is the best
)


def train(resume_from_checkpoint, train=trainer.train):
    print(f"resuming from {resume_from_checkpoint}")
    train(resume_from_checkpoint=resume_from_checkpoint)


trainer.train = train
names = {"ckpt": ckpt, "trainer": trainer}
*set_up, start = readme.lines("The Hugging Face Trainer", sys.argv[1])
for line in set_up:
    exec(line, names)
if sys.argv[3:]:
    train(names["callback"].resume(args, sys.argv[3], from_weights="from_weights" in sys.argv))
else:
    exec(start, names)

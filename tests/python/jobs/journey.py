"""journey.py pretrain|tune|score|serve ARGUMENT...: the life of a tiny GPT-2, from its first step to a serving host."""

import hashlib
import os
import signal
import sys

import huggingface_hub
import torch
import transformers

import ckpt
import ckpt.hf

CONFIG = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=2)
TOKENS = torch.arange(64 * 8).reshape(64, 8) * 7 % 32


def fingerprint(model):
    digest = hashlib.sha256()
    for name, tensor in sorted(model.state_dict().items()):
        digest.update(name.encode() + tensor.numpy().tobytes())
    return digest.hexdigest()


def pretrain(name):
    model = transformers.GPT2LMHeadModel(CONFIG)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    with ckpt.Run(name) as run:
        assert run.resume() is None
        run.configure(best={"metric": "val_loss", "mode": "min"})
        for step, val_loss in (100, 1.0), (200, 2.0):
            model(TOKENS, labels=TOKENS).loss.backward()
            optimizer.step()
            run.save(step, {"model": model, "optimizer": optimizer}, metrics={"val_loss": val_loss})
            print(f"step {step} has {fingerprint(model)}")


def tune(name, init, folder, dies_at=None):
    class Witness(transformers.TrainerCallback):
        def on_train_begin(self, args, state, control, optimizer=None, **_):
            memory = "used" if optimizer.state else "new"
            print(f"begins at step {state.global_step} with a {memory} optimizer and {fingerprint(model)}")

        def on_save(self, args, state, control, **_):
            print(f"step {state.global_step} has {fingerprint(model)}")
            if str(state.global_step) == dies_at:
                os.kill(os.getpid(), signal.SIGKILL)

    model = transformers.GPT2LMHeadModel(CONFIG)
    args = transformers.TrainingArguments(
        folder, max_steps=4, save_steps=2, learning_rate=0.01, use_cpu=True, report_to=[], disable_tqdm=True
    )
    callback = ckpt.hf.Callback(ckpt.Run(name))
    rows = [{"input_ids": tokens, "labels": tokens} for tokens in TOKENS]
    trainer = transformers.Trainer(model, args, train_dataset=rows, callbacks=[callback, Witness()])
    trainer.train(resume_from_checkpoint=callback.resume(args, init=init, model=model))


def score(name):
    for checkpoint in ckpt.Run(name).claims("mmlu", wait_s=0):
        checkpoint.score(mmlu=checkpoint.step / 10)


def serve(name, *revisions):
    huggingface_hub.constants.HF_HUB_OFFLINE = False  # the process that this was forked from has read the variable
    for revision in revisions:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, revision=revision)
        print(f"revision {revision} has {fingerprint(model)}")


{"pretrain": pretrain, "tune": tune, "score": score, "serve": serve}[sys.argv[1]](*sys.argv[2:])

"""Saves of transformers' Trainer and save_pretrained, and of PEFT. Environment: torch."""

from pathlib import Path

from job_support import ACCURACIES, LOSSES, expect, run, tensorboard_curves

# isort: split
import torch
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, Trainer, TrainingArguments

WORDS = 32
SAVE_STEPS = 4
FALLING = sorted(LOSSES, reverse=True)


def tiny_model():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=WORDS, max_position_embeddings=16, **sizes))


def lora_model():
    return get_peft_model(tiny_model(), LoraConfig(r=2, task_type="CAUSAL_LM"))


def tokenizer():
    words = Tokenizer(WordLevel({f"w{i}": i for i in range(WORDS)}, unk_token="w0"))
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="w0", bos_token="w1", eos_token="w2")


def texts(count):
    return [{"input_ids": ids, "labels": ids} for ids in torch.randint(WORDS, (count, 8)).tolist()]


def train(model, scores=None, **options):
    """Trains for three saves. `scores` gives, under each evaluation set's prefix, the three values of each metric."""
    scores = scores or {"eval": {"loss": LOSSES}}

    class ScoredTrainer(Trainer):
        def evaluation_loop(self, *args, metric_key_prefix="eval", **kwargs):
            output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
            for name, values in scores[metric_key_prefix].items():
                output.metrics[f"{metric_key_prefix}_{name}"] = values[self.state.global_step // SAVE_STEPS - 1]
            return output

    args = TrainingArguments(
        output_dir=".",
        max_steps=3 * SAVE_STEPS,
        save_steps=SAVE_STEPS,
        eval_strategy="steps",
        eval_steps=SAVE_STEPS,
        logging_steps=2,
        per_device_train_batch_size=2,
        report_to="tensorboard",
        use_cpu=True,
        disable_tqdm=True,
        **options,
    )
    evaluated = texts(2) if "eval" in scores else {prefix.removeprefix("eval_"): texts(2) for prefix in scores}
    trainer = ScoredTrainer(model, args, train_dataset=texts(12), eval_dataset=evaluated, processing_class=tokenizer())
    trainer.train()
    return trainer


def answers(trainer, others=None):
    saves = {path: int(path.name.partition("-")[2]) for path in sorted(Path().glob("checkpoint-*"))}
    best, metric = trainer.state.best_model_checkpoint, trainer.args.metric_for_best_model
    return expect(
        saves | (others or {}),
        best=saves[Path(best)] if best else None,
        metric=metric and "eval_" + metric.removeprefix("eval_"),
        mode=metric and ("max" if trainer.args.greater_is_better else "min"),
        curves=tensorboard_curves(),
    )


def plain():
    """It evaluates but names no best."""
    return answers(train(tiny_model()))


def best_at_end():
    return answers(train(tiny_model(), load_best_model_at_end=True))


def two_eval_sets():
    """The first set's loss keeps falling, so only the second picks the middle save."""
    scores = {"eval_code": {"loss": FALLING}, "eval_prose": {"loss": LOSSES}}
    return answers(train(tiny_model(), scores, metric_for_best_model="eval_prose_loss"))


def accuracy():
    """The loss keeps falling, so only the accuracy picks the middle save."""
    scores = {"eval": {"accuracy": ACCURACIES, "loss": FALLING}}
    return answers(train(tiny_model(), scores, metric_for_best_model="accuracy"))


def save_only_model():
    return answers(train(tiny_model(), save_only_model=True, metric_for_best_model="loss"))


def save_model():
    """The final model lies in the folder that holds the checkpoints, as the example scripts leave it."""
    trainer = train(tiny_model(), metric_for_best_model="loss")
    trainer.save_model()
    trainer.save_state()
    return answers(trainer, {".": trainer.state.global_step})


def pretrained():
    tiny_model().save_pretrained(".")
    tokenizer().save_pretrained(".")
    return expect({".": None})


def sharded():
    tiny_model().save_pretrained(".", max_shard_size="6KB")
    return expect({".": None})


def stale_index():
    model = tiny_model()
    model.save_pretrained(".", max_shard_size="6KB")
    model.save_pretrained(".")
    return expect({".": None})


def lora():
    return answers(train(lora_model(), metric_for_best_model="loss"))


def lora_pretrained():
    lora_model().save_pretrained(".")
    return expect({".": None})


if __name__ == "__main__":
    run(
        plain,
        best_at_end,
        two_eval_sets,
        accuracy,
        save_only_model,
        save_model,
        pretrained,
        sharded,
        stale_index,
        lora,
        lora_pretrained,
    )

"""Saves of Sentence Transformers and its trainer. Environment: frameworks-torch."""

from pathlib import Path

from job_support import ACCURACIES, SCRATCH, expect, run, tensorboard_curves

# isort: split
import torch
from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
    losses,
    models,
)
from sentence_transformers.evaluation import SentenceEvaluator
from transformers import BertConfig, BertModel, BertTokenizerFast

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh"]
SAVE_STEPS = 4


class Scores(SentenceEvaluator):
    def __init__(self):
        super().__init__()
        self.primary_metric = "dev_cosine_accuracy"
        self.scores = iter(ACCURACIES)

    def __call__(self, *_args, **_kwargs):
        return {self.primary_metric: next(self.scores)}


def tiny_model():
    """The dense module has weights of its own, in a subfolder."""
    torch.manual_seed(0)
    base = SCRATCH / "bert"
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(WORDS), max_position_embeddings=16, **sizes)).save_pretrained(base)
    (base / "vocab.txt").write_text("\n".join(WORDS))
    BertTokenizerFast.from_pretrained(base).save_pretrained(base)
    modules = [models.Transformer(str(base)), models.Pooling(16), models.Dense(16, 8), models.Normalize()]
    return SentenceTransformer(modules=modules, device="cpu")


def training():
    model = tiny_model()
    args = SentenceTransformerTrainingArguments(
        output_dir=".",
        max_steps=3 * SAVE_STEPS,
        save_steps=SAVE_STEPS,
        eval_strategy="steps",
        eval_steps=SAVE_STEPS,
        logging_steps=2,
        per_device_train_batch_size=2,
        metric_for_best_model="eval_dev_cosine_accuracy",
        report_to="tensorboard",
        use_cpu=True,
        disable_tqdm=True,
    )
    pairs = Dataset.from_dict({"anchor": ["a b", "c d", "e f", "g h"], "positive": ["b a", "d c", "f e", "h g"]})
    loss = losses.MultipleNegativesRankingLoss(model)
    trainer = SentenceTransformerTrainer(model=model, args=args, train_dataset=pairs, loss=loss, evaluator=Scores())
    trainer.train()
    saves = {path: int(path.name.partition("-")[2]) for path in sorted(Path().glob("checkpoint-*"))}
    best = saves[Path(trainer.state.best_model_checkpoint)]
    return expect(saves, best=best, metric=args.metric_for_best_model, mode="max", curves=tensorboard_curves())


def pretrained():
    tiny_model().save_pretrained(".")
    return expect({".": None})


if __name__ == "__main__":
    run(training, pretrained)

"""Saves of Accelerate's save_state. Environment: torch."""

from job_support import LOSSES, expect, on_two_ranks, run, tensorboard_curves

# isort: split
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import ProjectConfiguration

EPOCH_STEPS = 4


def train(name_of, *, project=None, **save_options):
    """Saves after each of three epochs. `name_of(epoch, step)` gives the folder, or None, and its number."""
    # Accelerate keeps one state for the process, and each variant is a script of its own.
    AcceleratorState._reset_state(reset_partial_state=True)
    torch.manual_seed(0)
    accelerator = Accelerator(cpu=True, log_with="tensorboard", project_config=project, project_dir=".")
    model = torch.nn.Linear(8, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, EPOCH_STEPS)
    loader = torch.utils.data.DataLoader(torch.randn(EPOCH_STEPS * accelerator.num_processes, 8))
    model, optimizer, scheduler, loader = accelerator.prepare(model, optimizer, scheduler, loader)
    accelerator.init_trackers("tiny")

    saves, step = {}, 0
    for epoch, score in enumerate(LOSSES):
        for batch in loader:
            loss = model(batch).square().mean()
            accelerator.backward(loss)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
            step += 1
            accelerator.log({"train_loss": loss.item()}, step=step)
        accelerator.log({"eval_loss": score}, step=step)
        folder, number = name_of(epoch, step)
        saves[accelerator.save_state(folder, **save_options)] = number
    accelerator.get_tracker("tensorboard").finish()
    return expect(saves, curves=tensorboard_curves() if accelerator.is_main_process else ())


def by_step(_epoch, step):
    return f"step_{step}", step


def steps():
    return train(by_step)


def epochs():
    return train(lambda epoch, _step: (f"epoch_{epoch}", epoch))


def automatic():
    """The number in a name counts saves."""
    project = ProjectConfiguration(project_dir=".", automatic_checkpoint_naming=True)
    return train(lambda epoch, _step: (None, epoch), project=project)


def pickled():
    return train(by_step, safe_serialization=False)


def two_ranks():
    return on_two_ranks(steps)


if __name__ == "__main__":
    # The fork comes first, while this process has no threads.
    run(two_ranks, steps, epochs, automatic, pickled)

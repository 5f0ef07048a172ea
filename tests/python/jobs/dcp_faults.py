"""dcp_faults.py PROJECT/RUN: saves and loads through ckpt.dcp that must fail, on two ranks."""

import fractions
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

import ckpt

dist.init_process_group("gloo")
rank = dist.get_rank()
run = ckpt.Run(sys.argv[1], spool_saves=1)
run.start()
STATE = {"weight": torch.ones(4)}


def fails(text, work, *arguments, **options):
    try:
        work(*arguments, **options)
    except (Exception, dcp.CheckpointException) as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no failure with {text!r}")


def save(step, state=STATE, **options):
    dcp.save(state, storage_writer=ckpt.dcp.Writer(run, step), **options)


class Unplanned(dcp.DefaultSavePlanner):
    def create_local_plan(self):
        raise ZeroDivisionError


fails("different steps: [1, 2]", save, 1 + rank)
fails("1 of the job's 2 ranks", save, 3, no_dist=True)
fails("use_collectives=True", save, 3, use_collectives=False)
fails("pickle", save, 4, {**STATE, f"own{rank}": (lambda: 0) if rank else 0})

# Nobody need look at a future. The run has the failure too, whether it arose in the writer or outside it.
for step, state, planner in (5, {f"own{rank}": lambda: 0}, None), (6, STATE, Unplanned()):
    dcp.async_save(state, storage_writer=ckpt.dcp.Writer(run, step), planner=planner)
    fails(f"step {step} of {run.name} was not saved", run.flush)

writer = ckpt.dcp.Writer(run, 7)
dcp.save({**STATE, "ratio": fractions.Fraction(1, 3)}, storage_writer=writer)
fails("serves one save", dcp.save, STATE, storage_writer=writer)
run.flush()
dist.barrier()

state = {"ratio": None}
fails("gives None if nothing was ever saved", ckpt.dcp.Reader, None)
fails("unsafe_pickle", dcp.load, state, storage_reader=ckpt.dcp.Reader(run.checkpoint()))
dcp.load(state, storage_reader=ckpt.dcp.Reader(run.checkpoint(), weights_only=False))
assert state == {"ratio": fractions.Fraction(1, 3)}

# The registry refuses other bytes for a step. The next save tells every rank so, and is itself stored.
save(7)
fails(f"step 7 of {run.name} was not saved", save, 8)

# Nobody need wait for a future either.
dcp.async_save(STATE, storage_writer=ckpt.dcp.Writer(run, 9))
run.close()
assert rank or run.checkpoint().step == 9
dist.destroy_process_group()

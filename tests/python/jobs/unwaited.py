"""unwaited.py PROJECT/RUN CASE: torch states that are saved with wait=False, and changed before they are written."""

import argparse
import contextlib
import gc
import os
import resource
import signal
import sys
import threading
import warnings
import weakref
from unittest import mock

import numpy
import torch
import torch.distributed as dist
from memory import forget_peak, resident
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

import ckpt
from ckpt import _archive, _spool

MIB = 1 << 20

if "RANK" in os.environ:
    dist.init_process_group("gloo")
    os.environ["CKPT_SPOOL"] += os.environ["RANK"]  # as on nodes that share no disk
rank = int(os.environ.get("RANK", 0))
run = ckpt.Run(sys.argv[1])


@contextlib.contextmanager
def disk_held():
    """No save is written until the block ends."""
    released, add = threading.Event(), _spool.Spool.add
    with mock.patch.object(_spool.Spool, "add", lambda *arguments: released.wait() and add(*arguments)):
        try:
            yield
        finally:
            released.set()


def failure(work):
    try:
        work()
    except Exception as error:
        return error
    raise AssertionError("it did not fail")


def trained():
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 4))
    model[2].weight = model[0].weight
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        model(torch.randn(8, 4)).square().sum().backward()
        optimizer.step()

    step()
    return model, optimizer, step


def digest(step, path):
    return run.checkpoint(step)._files[path]["sha256"]


def exact():
    model, optimizer, train = trained()
    base = torch.arange(12.0).reshape(3, 4)
    state = {
        "model": model,
        "optimizer": optimizer,
        "views": (base, base.t(), base[1, 1:]),
        "odd": [torch.empty(0, 3), torch.tensor(True), torch.ones(3).bfloat16(), torch.tensor([1j]).conj()],
        "sparse": torch.eye(3).to_sparse(),
        "plain": {"seen": {1}, "history": [[1]], "array": numpy.zeros(2)},
        "args": argparse.Namespace(inside=torch.ones(2)),
    }
    with warnings.catch_warnings(record=True) as caught:
        run.save(1, state)
        with disk_held():
            run.save(2, state, wait=False)
            train()
            for tensor in (base, state["sparse"].values(), state["args"].inside, state["plain"]["array"]):
                tensor += 1
            state["plain"]["seen"].add(2)
            state["plain"]["history"][0].append(2)
            model.state_dict()._metadata.clear()
            state.clear()
        run.flush()
    assert sum("argparse.Namespace" in str(warning.message) for warning in caught) >= 1
    assert digest(2, "state.pt") == digest(1, "state.pt")
    state = run.resume(weights_only=False)
    assert (run.resumed.step, state["plain"]["history"], state["views"][2].tolist()) == (2, [[1]], [5, 6, 7])
    assert state["model"]["0.weight"].data_ptr() == state["model"]["2.weight"].data_ptr()
    assert len({view.untyped_storage().data_ptr() for view in state["views"]}) == 1
    assert state["model"]._metadata["1"] == {"version": 2}

    # What cannot be saved is refused at the call, and nothing keeps the job's tensors alive.
    assert "pickle" in str(failure(lambda: run.save(3, {"lock": threading.Lock()}, wait=False)))
    gc.disable()
    with disk_held():
        tensor = torch.ones(3)
        alive = weakref.ref(tensor.untyped_storage())
        run.save(3, [tensor], wait=False)
        del tensor
        assert alive() is None
    assert run.resume()[0].tolist() == [1, 1, 1]


def stand_ins():
    """The way that a GPU's tensors take, with CPU tensors that claim to be there. Nothing is pinned."""

    def to_cpu(state, fetch):
        with mock.patch.object(torch.Tensor, "is_cuda", True):
            stand_ins = [fetch(tensor) for tensor in state]
        assert stand_ins[0].data_ptr() != state[0].data_ptr()
        return stand_ins

    base = torch.arange(12.0).reshape(3, 4)
    state = [base, base.t(), base[1, 1:], torch.empty(0), torch.ones(2).bfloat16()]
    run.save(1, state)
    with mock.patch.object(_archive, "to_cpu", to_cpu):
        run.save(2, state, wait=False)
    assert digest(2, "state.pt") == digest(1, "state.pt")


def one_copy():
    state = {str(index): torch.zeros(2 * MIB) for index in range(8)}
    for step, save in enumerate((run.save, run.save_dcp)):  # what they import and set up is not counted
        save(step, {"small": torch.ones(1)}, wait=False)
    run.flush()
    before = forget_peak()
    for step, save in enumerate((run.save, run.save, run.save_dcp, run.save_dcp), 2):
        state["0"][0] = step
        state["growing"] = torch.ones(step)
        faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        save(step, state, wait=False)
        assert step == 2 or resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - faults < 4096
    run.flush()
    assert 64 * MIB <= resident("VmHWM") - before < 96 * MIB
    held = resident("VmRSS")
    run.close()
    assert held - resident("VmRSS") > 56 * MIB
    assert [run.checkpoint(step).load()["0"][0] for step in (2, 3)] == [2, 3]


def full_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, resource.RLIM_INFINITY))
    state = {"weight": torch.zeros(MIB)}
    assert "File too large" in str(failure(lambda: run.save(1, state)))
    for save in (run.save, run.save_dcp):
        error = failure(lambda save=save: (save(1, state, wait=False), run.flush()))
        assert (error.code, "step 1" in error.message, "File too large" in error.message) == ("local_error", True, True)
    run.save(1, {"weight": torch.ones(1)}, wait=False)
    assert run.resume()["weight"] == 1


class Loader:
    def __init__(self, seen):
        self.seen = seen

    def state_dict(self):
        return {"seen": self.seen}

    def load_state_dict(self, state):
        self.seen = state["seen"]


def sharded_state(value):
    whole = torch.arange(20.0).reshape(5, 4) * value
    state = {"shard": whole.clone(), "replica": whole.clone(), "few": whole[:1].clone()}
    if dist.is_initialized():
        mesh = init_device_mesh("cpu", (dist.get_world_size(),))
        places = {"shard": Shard(0), "replica": Replicate(), "few": Shard(0)}
        state = {key: distribute_tensor(tensor, mesh, [places[key]]) for key, tensor in state.items()}
    return {"model": {**state, "tied": state["shard"], "turned": whole.t()}, "loader": Loader([value])}


def sharded():
    """The job's own collectives go on meanwhile, and its group is destroyed before the last save is written."""
    run.start()
    torch.manual_seed(0)
    model, optimizer, _ = trained()
    state = {**sharded_state(1), "trained": dict(zip("mo", get_state_dict(model, optimizer)))}
    run.save_dcp(0, state)
    for step in range(1, 5):
        with disk_held() if step in (1, 4) else contextlib.nullcontext():
            run.save_dcp(step, state, wait=False)
            for key in ("shard", "replica", "few", "turned"):
                state["model"][key].mul_(2)
            state["loader"].seen[0] *= 2
            for _ in range(20):
                dist.all_reduce(count := torch.ones(1))
                assert count == 2
            if step == 4:
                dist.destroy_process_group()


def load_sharded():
    waited, unwaited = ({"trained": dict(zip("mo", get_state_dict(*trained()[:2])))} for _ in range(2))
    run.checkpoint(0).load_dcp(waited)
    run.checkpoint(1).load_dcp(unwaited)
    assert repr(waited) == repr(unwaited)
    for step in range(1, 5):
        state, value = sharded_state(0), 2 ** (step - 1)
        run.checkpoint(step).load_dcp(state)
        assert state["loader"].seen == [value]
        for key, tensor in sharded_state(value)["model"].items():
            assert torch.equal(state["model"][key], tensor), (step, key)


def one_rank_fails():
    """At the call, before its write, and in it. Each time the other rank hears why, and the next save is whole."""
    run.start()
    state = sharded_state(1)

    def save(step, **more):
        run.save_dcp(step, {**state, **more}, wait=False)
        run.flush()

    for failing in range(2):
        is_mine = rank == failing
        assert "pickle" in str(failure(lambda: save(1, lock=threading.Lock() if is_mine else None)))  # noqa: B023
        run.flush()
        for name in ("ckpt._spool.Spool.staging", "ckpt._output.Output.create"):
            with mock.patch(name, side_effect=OSError("no disk")) if is_mine else contextlib.nullcontext():
                assert "no disk" in str(failure(lambda: save(2)))
    assert "different steps: [3, 4]" in str(failure(lambda: save(3 + rank)))
    save(5)
    dist.barrier()
    if rank:
        os.kill(os.getpid(), signal.SIGKILL)
    assert "rank 1" in str(failure(lambda: save(6)))


def killed():
    run.start()
    run.save(1, {"step": 1}, wait=False)
    run.flush()
    with mock.patch.object(os, "fsync", lambda _: os.kill(os.getpid(), signal.SIGKILL)):
        run.save(2, {"step": 2}, wait=False)
        run.flush()


globals()[sys.argv[2]]()

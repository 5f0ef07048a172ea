"""loads.py PROJECT/RUN FOLDER CASE: torch files on their way into memory."""

import os
import sys
import zipfile
from pathlib import Path
from unittest import mock

import torch
from memory import forget_peak, resident

import ckpt
from ckpt import _checkpoint

MIB = 1 << 20

run = ckpt.Run(sys.argv[1])
folder = Path(sys.argv[2], "files")


def load(path, sizes, downloads=1, **options):
    """In a process of its own, whose allocator has no freed memory to use again."""
    checkpoint = run.checkpoint()
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0, path
        return
    before = forget_peak()
    with mock.patch.object(_checkpoint, "download", wraps=_checkpoint.download) as download:
        state = checkpoint.load(path, **options)
    assert downloads > 1 or resident("VmHWM") - before < sum(sizes) * 4 + 28 * MIB
    assert download.call_count == downloads
    assert [len(tensor) for tensor in state] == sizes
    assert all((tensor.numpy() == index).all() for index, tensor in enumerate(state))
    os._exit(0)


def layouts():
    large, small = [8 * MIB, 0, 1, 3 * MIB, MIB + 1], [8000] * 1500
    mixed = [size for _ in range(24) for size in (MIB // 2, 1)]
    folder.mkdir()
    if not (child := os.fork()):
        for path, sizes in {"large.pt": large, "small.pt": small, "legacy.pt": large, "mixed.pt": mixed}.items():
            state = [torch.full((size,), float(index)) for index, size in enumerate(sizes)]
            torch.save(state, folder / path, _use_new_zipfile_serialization=path != "legacy.pt")
        # Older releases of torch sort the records by name, so they are not read in the file's order.
        with zipfile.ZipFile(folder / "mixed.pt") as source, zipfile.ZipFile(folder / "sorted.pt", "w") as target:
            for name in sorted(source.namelist()):
                target.writestr(name, source.read(name))
        (folder / "mixed.pt").unlink()
        os._exit(0)
    os.waitpid(child, 0)
    run.save_folder(1, folder)
    run.close()
    torch.save([torch.ones(1)], warm := Path(sys.argv[2], "warm.pt"))
    torch.load(warm)
    for path, sizes in {"large.pt": large, "small.pt": small, "legacy.pt": large, "sorted.pt": mixed}.items():
        load(path, sizes)
    load("large.pt", large, map_location=lambda storage, _: storage)

    def load_twice(file, once=torch.load, **options):
        once(file, **options)
        file.seek(0)
        return once(file, **options)

    with mock.patch.object(torch, "load", load_twice):
        load("large.pt", large, downloads=2)


def changed():
    """The proxy changes a byte of the download, which torch must then never see."""
    with mock.patch.object(torch, "load") as torch_load:
        try:
            run.checkpoint().load("large.pt", weights_only=False)
        except ckpt.Error as error:
            assert error.code == "digest_mismatch"
    assert not torch_load.called


globals()[sys.argv[3]]()

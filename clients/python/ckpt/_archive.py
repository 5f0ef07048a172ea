"""torch.save in two halves: one that needs the job's objects, and one that needs only time.

torch pickles the state and names the archive's records as it always does, so the file is the same as if it had been
written at once, and none of the job's code runs in the second half.
"""

from __future__ import annotations

import pickle
from typing import IO, Any

from ckpt._buffer import Buffer
from ckpt._tensors import is_plain, to_cpu


class Archive:
    """The records of a torch file, with the storages among them copied into `buffer`."""

    def __init__(self, state: Any, buffer: Buffer) -> None:
        import torch

        stand_ins = _StandIns()
        recorder = _Recorder()
        serialization = torch.serialization
        serialization._save(to_cpu(state, stand_ins.of), recorder, pickle, serialization.DEFAULT_PROTOCOL, False)
        self._records = recorder.records
        names = [name for name, (data, _) in self._records.items() if torch.is_storage(data)]
        sources = [_as_bytes(stand_ins.source(self._records[name][0])) for name in names]
        for name, copy in zip(names, buffer.copy_tensors(sources)):
            self._records[name] = (copy.untyped_storage(), copy.numel())

    def write(self, stream: IO[bytes]) -> None:
        import torch

        with torch.serialization._open_zipfile_writer(stream) as writer:
            for name, (data, size) in self._records.items():
                writer.write_record(name, data, size)


class _Recorder:
    """Takes the place of torch's zip writer."""

    def __init__(self) -> None:
        self.records: dict[str, tuple[Any, int]] = {}

    def write_record(self, name: str, data: Any, size: int) -> None:
        self.records[name] = (data, size)


class _StandIns:
    """CPU tensors that are pickled for those on a GPU. Their memory is never touched, so it is only addresses."""

    def __init__(self) -> None:
        self._by_source: dict[int, Any] = {}
        self._sources: dict[int, Any] = {}

    def of(self, tensor: Any) -> Any:
        import torch

        if not (tensor.is_cuda and is_plain(tensor)) or tensor.is_conj() or tensor.is_neg():
            return tensor.detach().cpu()
        source = tensor.untyped_storage()
        if source._cdata not in self._by_source:  # views of one storage stay so
            blank = self._by_source[source._cdata] = torch.UntypedStorage(source.nbytes(), device="cpu")
            self._sources[blank._cdata] = source
        view = (self._by_source[source._cdata], tensor.storage_offset(), tensor.shape, tensor.stride())
        return torch.empty(0, dtype=tensor.dtype, device="cpu").set_(*view)

    def source(self, storage: Any) -> Any:
        return self._sources.get(storage._cdata, storage)


def _as_bytes(storage: Any) -> Any:
    import torch

    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)

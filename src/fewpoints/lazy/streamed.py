"""Shards in this process: in memory up to a limit, and beyond that on disk, mapped while in use."""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fewpoints.lazy.partitions import compute, require_dask
from fewpoints.scans.sample import Shards
from fewpoints.scans.workers import Workers

MEMORY_BYTES = 64_000_000
_ALIGNMENT = 64


def _remove(path: str) -> None:
    with suppress(OSError):  # Its folder may have gone already.
        os.unlink(path)


class _File:
    """Lasts as long as something refers to it."""

    def __init__(self, folder: str) -> None:
        self.handle, self.path = tempfile.mkstemp(dir=folder)
        weakref.finalize(self, _remove, self.path)


class _Extent(NamedTuple):
    file: _File
    start: int
    size: int


def _address(buffer: Any) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


class _OnDisk:
    """An object whose arrays lie in files. Those on disk already are not written again."""

    def __init__(self, state: Any, folder: str, mapped: dict[_File, mmap.mmap]) -> None:
        import cloudpickle  # It comes with Dask.

        buffers: list[Any] = []
        pickled = cloudpickle.dumps(state, protocol=5, buffer_callback=buffers.append)
        self.folder, file, self._extents = folder, _File(folder), list[_Extent]()
        regions = [
            (_address(view), len(view), _Extent(each, 0, 0)) for each, view in mapped.items()
        ]
        with open(file.handle, "wb") as out:
            for buffer in (memoryview(pickled), *(each.raw() for each in buffers)):
                address, size = _address(buffer), len(buffer)
                known = (each for each in regions if each[0] <= address <= each[0] + each[1] - size)
                if not (region := next(known, None)):
                    out.write(bytes(-out.tell() % _ALIGNMENT))
                    regions.append(region := (address, size, _Extent(file, out.tell(), size)))
                    out.write(buffer)
                self._extents.append(
                    _Extent(region[2].file, region[2].start + address - region[0], size)
                )

    def open(self) -> tuple[Any, dict[_File, mmap.mmap]]:
        """Return the object, and the maps that hold it until it is dropped."""
        import cloudpickle

        mapped = {}
        for file in {extent.file for extent in self._extents}:
            with open(file.path, "r+b") as opened:
                mapped[file] = mmap.mmap(opened.fileno(), 0)
        pickled, *buffers = (
            memoryview(mapped[file])[start : start + size] for file, start, size in self._extents
        )
        return cloudpickle.loads(pickled, buffers=buffers), mapped


class StreamedShards(Shards[Any]):
    """Shards that are scanned side by side, with one open for each thread."""

    def __init__(self, states: list[Any], workers: Workers) -> None:
        super().__init__(states)
        self._workers = workers

    @classmethod
    def of(cls, tasks: list[Any], folder: str, workers: Workers) -> "StreamedShards":
        """Run tasks whose results know their ``n_bytes``, and hold each result as it comes."""
        room, lock = [MEMORY_BYTES], threading.Lock()

        def hold(state: Any) -> Any:
            with lock:
                room[0] -= state.n_bytes
                fits = room[0] >= 0
            return state if fits else _OnDisk(state, folder, {})

        held = [
            require_dask().delayed(hold, name="fewpoints-hold", pure=False)(task) for task in tasks
        ]
        return cls(compute(held, workers.count), workers)

    def _each(self, function: Callable[[Any], Any], holds_result: bool) -> list[Any]:
        def run(held: Any) -> Any:
            if not isinstance(held, _OnDisk):
                return function(held)
            state, mapped = held.open()
            result = function(state)
            return _OnDisk(result, held.folder, mapped) if holds_result else result

        return self._workers.map(run, self._states)

    def scan(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._each(lambda state: function(state, *arguments), holds_result=False)

    def update(self, function: Callable[..., None], *arguments: Any) -> None:
        def changed(state: Any) -> Any:
            function(state, *arguments)
            return state

        self._states = self._each(changed, holds_result=True)

    def derive(self, function: Callable[..., Any], *arguments: Any) -> "StreamedShards":
        states = self._each(lambda state: function(state, *arguments), holds_result=True)
        return StreamedShards(states, self._workers)

    def only(self, places: list[int]) -> "StreamedShards":
        """Return some of the shards."""
        return StreamedShards([self._states[place] for place in places], self._workers)

"""Shards on a cluster's workers.

Each version of a shard's state is a future, made from the last by a task that changes a copy.
So if a worker is lost, Dask makes its shards again from the source, step by step.
"""

import copy
import logging
import uuid
from collections.abc import Callable
from typing import Any

from fewpoints.scans.sample import Shards
from fewpoints.scans.workers import Workers

_LOG = logging.getLogger("fewpoints.cluster")
# For more shards or bytes than this, a message is sent once, in pieces that Dask does not mind.
_FEW_SHARDS, _PIECE_BYTES = 8, 4_000_000

Call = tuple[Callable[..., Any], tuple[Any, ...]]


class _Held:
    """A state, with a size from which Dask knows that moving it is costly."""

    def __init__(self, state: Any, n_bytes: int | None = None) -> None:
        self.state, self._n_bytes = state, state.n_bytes if n_bytes is None else n_bytes

    def __sizeof__(self) -> int:
        return int(self._n_bytes)


def _dumps(value: Any) -> bytes:
    import cloudpickle  # It comes with Dask.

    return bytes(cloudpickle.dumps(value))


def _loads(message: bytes) -> Any:
    import cloudpickle

    return cloudpickle.loads(message)


def _applied(state: Any, message: bytes) -> Any:
    with Workers(1) as workers:
        workers.hold_blas()
        return [function(state, *arguments) for function, arguments in _loads(message)][-1]


def _scanned(held: _Held, message: bytes) -> bytes:
    return _dumps(_applied(held.state, message))


def _updated(held: _Held, message: bytes) -> _Held:
    _applied(state := copy.copy(held.state), message)
    return _Held(state, held.__sizeof__())


def _derived(held: _Held, message: bytes) -> _Held:
    return _Held(_applied(held.state, message), held.__sizeof__())


class ClusterShards(Shards[Any]):
    """Shards as futures. Updates wait, and travel with the next scan."""

    n_overlapping = 16

    def __init__(self, futures: list[Any], client: Any) -> None:
        super().__init__(futures)
        self._client, self._waiting = client, list[Call]()

    @classmethod
    def of(cls, tasks: list[Any], client: Any) -> "ClusterShards":
        """Start tasks whose results know their ``n_bytes``."""
        from dask import delayed

        return cls(
            client.compute(list(map(delayed(_Held, name="fewpoints-hold", pure=False), tasks))),
            client,
        )

    def _submit(self, task: Callable[[_Held, bytes], Any], calls: list[Call]) -> list[Any]:
        name = (
            f"fewpoints-{getattr(calls[-1][0], '__name__', 'scan').strip('_<>')}-{uuid.uuid4().hex}"
        )
        message = _dumps(calls)
        _LOG.debug("Sent %d bytes to each of %d shards.", len(message), len(self))
        if len(self) > _FEW_SHARDS or len(self) * len(message) > _PIECE_BYTES:
            starts = range(0, len(message), _PIECE_BYTES)
            pieces = [
                self._client.submit(
                    bytes, message[start : start + _PIECE_BYTES], key=f"{name}-piece-{start}"
                )
                for start in starts
            ]
            message = (
                pieces[0]
                if len(pieces) == 1
                else self._client.submit(b"".join, pieces, key=f"{name}-message")
            )
        keys = [f"{name}-{place}" for place in range(len(self))]
        return list(self._client.map(task, self._states, [message] * len(self), key=keys))

    def _catch_up(self) -> None:
        if self._waiting:
            self._states, self._waiting = self._submit(_updated, self._waiting), []

    def scan(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        self._catch_up()
        answers = self._client.gather(self._submit(_scanned, [(function, arguments)]))
        _LOG.debug("Received %d bytes from %d shards.", sum(map(len, answers)), len(self))
        return list(map(_loads, answers))

    def update(self, function: Callable[..., None], *arguments: Any) -> None:
        self._waiting.append((function, arguments))

    def derive(self, function: Callable[..., Any], *arguments: Any) -> "ClusterShards":
        self._catch_up()
        return ClusterShards(self._submit(_derived, [(function, arguments)]), self._client)

    def only(self, places: list[int]) -> "ClusterShards":
        """Return some of the shards."""
        return ClusterShards([self._states[place] for place in places], self._client)

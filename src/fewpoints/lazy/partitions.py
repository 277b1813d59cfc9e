"""Dask collections as lists of delayed partitions, in step with their labels."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.spaces.base import is_lazy


class Partitions:
    """Delayed partitions, in order: a collection for callers that build their own."""

    def __init__(self, parts: list[Any], sizes: list[int] | None = None) -> None:
        self.parts, self.sizes = parts, sizes

    def __dask_graph__(self) -> Any:
        return self.parts


def require_dask() -> Any:
    """Return the module ``dask``."""
    try:
        import dask
    except ImportError:
        raise ImportError('This needs Dask: pip install "dask[complete]".') from None
    return dask


def client_in_use() -> Any:
    """Return the ``distributed.Client`` that Dask would compute on, or None."""
    scheduler = require_dask().base.get_scheduler()
    client = getattr(scheduler, "__self__", None)
    return client if hasattr(client, "submit") and hasattr(client, "gather") else None


def compute(tasks: list[Any], n_threads: int | None = None) -> list[Any]:
    """Run tasks on the cluster, if there is one, and else on threads of this process."""
    if client := client_in_use():
        return list(client.gather(client.compute(tasks)))
    return list(require_dask().compute(*tasks, scheduler="threads", num_workers=n_threads))


def is_array(X: Any) -> bool:
    """Tell whether a collection is a Dask array."""
    return hasattr(X, "chunks") and hasattr(X, "rechunk")


def parts_of(X: Any) -> list[Any]:
    """Return a collection's partitions, each of whole rows."""
    if isinstance(X, Partitions):
        return X.parts
    if not hasattr(X, "to_delayed"):
        raise TypeError(
            f"Of Dask's objects, arrays, data frames and bags can be used, not {type(X).__name__}."
        )
    # Optimised apart, X and y would each run a shuffle, and order their rows differently.
    if is_array(X):
        return list(
            X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed(optimize_graph=False).ravel()
        )
    return list(X.to_delayed(optimize_graph=False))


def shuffles(parts: list[Any]) -> set[str]:
    """Return the steps behind some partitions that may order rows differently each time."""
    graph = parts[0].__dask_graph__() if parts and is_lazy(parts[0]) else ()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    steps = {name for name in names if re.search("shuffle|p2p|hash-?join", name, re.IGNORECASE)}
    # These get new names each time, even where they feed one and the same shuffle.
    return {name for name in steps if not name.startswith("shuffle-partition")}


def unsteady(problem: str) -> ValueError:
    """Return the refusal of a collection whose rows have no fixed order."""
    return ValueError(
        f"{problem} Call .persist() on the Dask collection, and take X and y from that."
    )


def known_sizes(X: Any) -> list[int] | None:
    """Return the partitions' numbers of rows, if it takes no work."""
    if isinstance(X, Partitions):
        return X.sizes
    return list(X.chunks[0]) if is_array(X) and not np.isnan(X.chunks[0]).any() else None


def n_rows(part: Any) -> int:
    """Return the length of a partition, sparse or not."""
    return int(part.shape[0]) if hasattr(part, "shape") else len(part)


def sizes_of(X: Any) -> list[int]:
    """Return the partitions' numbers of rows, reading them if need be."""
    return known_sizes(X) or compute(list(map(require_dask().delayed(n_rows), parts_of(X))))


def in_step(X: Any, *columns: Any) -> list[tuple[Any, ...]]:
    """Return each partition of X, with its rows of each column: lazy, in memory or one value."""
    parts, sizes = parts_of(X), known_sizes(X)
    split: list[list[Any]] = []
    for column in columns:
        if not is_lazy(column) and np.ndim(column) == 0:
            split.append([column] * len(parts))
            continue
        pieces = parts_of(column) if is_lazy(column) else None
        own = known_sizes(column)
        if pieces and (steps := shuffles(parts)) and not shuffles(pieces) <= steps:
            raise unsteady(
                "X and its labels come from separate shuffles, so their rows may not match."
            )
        # Equally many partitions of unknown size are taken to match, and checked when read.
        if pieces is None or len(pieces) != len(parts) or (sizes and own and sizes != own):
            sizes = sizes or sizes_of(X)
            pieces = _cut(column, sizes)
        split.append(pieces)
    return list(zip(parts, *split, strict=True))


def _cut(column: Any, sizes: list[int]) -> list[Any]:
    delayed = require_dask().delayed
    pieces, own = (parts_of(column), sizes_of(column)) if is_lazy(column) else ([], [len(column)])
    if sum(own) != sum(sizes):
        raise ValueError(
            f"X has {sum(sizes):,} rows, but its labels or weights have {sum(own):,}: "
            "inconsistent numbers of samples."
        )
    spans, starts = pairwise(np.cumsum([0, *sizes]).tolist()), np.cumsum([0, *own]).tolist()
    if not pieces:
        whole = _as_array(column)
        return [delayed(whole[start:stop], traverse=False) for start, stop in spans]
    cut = []
    for start, stop in spans:
        first, last = np.searchsorted(starts[1:], start, "right"), np.searchsorted(starts, stop)
        cut.append(
            delayed(_slice_of)(pieces[first:last], start - starts[first], stop - starts[first])
        )
    return cut


def _as_array(column: Any) -> Array:
    # NumPy would turn a number among strings into text, and hide the mistake.
    has_text = isinstance(column, list | tuple) and any(isinstance(each, str) for each in column)
    return np.asarray(column, object if has_text else None)


def _slice_of(pieces: list[Any], start: int, stop: int) -> Any:
    return (
        np.concatenate([_as_array(each) for each in pieces if len(each)])[start:stop]
        if stop > start
        else []
    )

"""Gathering a few rows of a Dask collection: a random sample, or rows by number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.labels import check_weights
from fewpoints.lazy.partitions import compute, require_dask


def _drawn(read: Callable[[Any], Any], X: Any, sample_weight: Any, share: float, place: int) -> Any:
    rows = read(X)
    # A stream of its own, or the draw could coincide with the one that held rows out.
    random = np.random.default_rng(np.random.SeedSequence(place, spawn_key=(1,)))
    is_drawn = random.random(len(rows)) < share
    return rows[np.flatnonzero(is_drawn & (check_weights(sample_weight, len(rows)) > 0))]


def random_rows(
    read: Callable[[Any], Any], parts: list[Any], weights: list[Any], sizes: list[int], count: int
) -> list[Any]:
    """Return about that many rows of positive weight, in pieces, as ``read`` gives them."""
    draw = require_dask().delayed(_drawn)
    share = count / max(sum(sizes), 1)
    pieces = enumerate(zip(parts, weights, sizes, strict=True))
    return compute(
        [draw(read, X, weight, share, place) for place, (X, weight, size) in pieces if size]
    )


def rising_rows(
    read: Callable[[Any], Any], parts: list[Any], sizes: list[int], numbers: Array
) -> list[Any]:
    """Return the rows of some rising numbers, in pieces."""
    pick = require_dask().delayed(lambda X, rows: read(X)[rows])
    starts = np.cumsum([0, *sizes])
    shares = np.split(numbers, numbers.searchsorted(starts[1:-1]))
    pieces = zip(parts, shares, starts, strict=False)
    return compute([pick(X, rows - start) for X, rows, start in pieces if len(rows)])

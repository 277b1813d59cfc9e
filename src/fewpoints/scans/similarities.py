"""Queries' similarities to the kept rows, used up a tile at a time."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.scans.products import kernel_overflow
from fewpoints.scans.tiles import cut_rows, map_rows
from fewpoints.scans.workers import Workers
from fewpoints.spaces.similarity import Similarity

Result = TypeVar("Result")


def map_similarities(
    similarity: Similarity,
    gamma: float,
    queries: Any,
    kept: Any,
    digest: Callable[[Array], Result],
    workers: Workers,
) -> list[Result]:
    """Return the digest of each tile. Distances of float32 queries are computed in float32."""
    is_single = getattr(getattr(queries, "values", None), "dtype", None) == np.float32
    dtype = np.float32 if is_single and similarity.is_decay and 1e-15 < gamma < 1e15 else np.float64

    def of_tile(rows: Any, tile: slice) -> Result:
        block = similarity.raw.block(rows, kept, dtype)
        block = similarity.shaped(np.ascontiguousarray(block), gamma)
        if not similarity.is_decay and not (is_finite := np.isfinite(block).all(axis=1)).all():
            raise kernel_overflow(tile.start + int(is_finite.argmin()))
        return digest(block.astype(np.float64, copy=False))

    cost = similarity.raw.cost(queries, kept) + 2
    tiles = cut_rows(len(queries), len(kept), cost, most_pairs=2**17)
    return map_rows(of_tile, queries, tiles, workers)

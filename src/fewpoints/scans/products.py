"""The two passes that kernel methods make: a block, and a block times coefficients."""

import math
from typing import Any

import numpy as np
from scipy import linalg

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.scans.tiles import cut_rows, map_rows
from fewpoints.scans.workers import Workers
from fewpoints.spaces.kernels import Arithmetic, Kernel

_PROBES = 768


def kernel_block(
    arithmetic: Arithmetic, rows: Any, references: Any, workers: Workers, out: Array | None = None
) -> Array:
    """Return all values, with further columns that fill up the last lanes."""
    block = arithmetic.allocate(len(rows), len(references)) if out is None else out
    fill = arithmetic.blocks(references)
    tiles = cut_rows(len(rows), len(references), arithmetic.cost(rows, references))
    map_rows(lambda some, tile: fill(some, block[tile]), rows, tiles, workers)
    return block


def kernel_times(
    arithmetic: Arithmetic, rows: Any, references: Any, coefficients: Array, workers: Workers
) -> Array:
    """Return the block times a vector, without storing the block."""
    if not (len(rows) and len(references)):
        return np.zeros(len(rows))
    sums = arithmetic.sums(references, coefficients[None], np.array([0, len(references)]))
    tiles = cut_rows(len(rows), len(references), arithmetic.sum_cost(rows, references, 1))
    return np.concatenate(map_rows(lambda some, _: sums(some), rows, tiles, workers)).ravel()


def seems_definite(kernel: Kernel[Any], examples: Any, order: Array, workers: Workers) -> bool:
    """Tell whether a kernel is declared positive definite, or is so on the first rows in order."""
    if kernel.positive_definite is not None:
        return kernel.positive_definite
    rows = examples.take(np.unique(order[:_PROBES]))
    gram = kernel_block(kernel.arithmetic(rows, "exact"), rows, rows, workers)[:, : len(rows)]
    # The allowance is for values that were computed in float32.
    allowance = 1e-6 * len(rows) ** 0.5 * np.abs(gram.diagonal()) + 1e-300
    return bool(linalg.lapack.dpotrf(gram + np.diag(allowance))[1] == 0)


def require_finite(values: Any) -> None:
    """Raise if any kernel value, or anything computed from them, has overflowed."""
    if not (math.isfinite(values) if isinstance(values, float) else np.isfinite(values).all()):
        raise ValueError(
            "The kernel's values are not finite: they overflow floating point. Rescale the "
            "data, or lower gamma or the degree."
        )


def kernel_overflow(row: int) -> RowError:
    """Return the error for a query whose kernel values are too large to hold."""
    return RowError(row, "has kernel values that overflow floating point. Rescale the data.")

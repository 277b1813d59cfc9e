"""Kernels that the user supplies: a function, or a matrix of its values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.spaces.callables import ObjectDomain, Objects, checked_block
from fewpoints.spaces.kernels.base import Arithmetic, Blockwise, Kernel, Precision
from fewpoints.spaces.precomputed import MatrixDomain, MatrixRows, first_asymmetry

_DIAGONAL_STEP = 16


def _asymmetry(matrix: Array) -> tuple[int, int] | None:
    largest = np.abs(matrix[:: len(matrix) // 16 + 1]).max()
    return first_asymmetry(matrix, 1e-4 * float(largest))


class UserKernel(ObjectDomain, Kernel[Objects]):
    """A function of two collections of any objects, which gives their matrix."""

    threaded = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def cost(self, rows: Objects, references: Objects) -> float:
        return 50.0

    def block(self, rows: Objects, references: Objects) -> Array:
        answer = self.function(rows.items, references.items)
        answer = answer.toarray() if sparse.issparse(answer) else answer
        block = checked_block(answer, rows, references, "kernel")
        if rows is references and (place := _asymmetry(block)):
            i, j = place
            raise ValueError(
                f"The kernel is not symmetric: it gives {block[i, j]:g} for {rows.describe(i)} "
                f"and {rows.describe(j)}, and {block[j, i]:g} the other way round."
            )
        return block

    def arithmetic(self, sample: Objects, precision: Precision) -> Arithmetic:
        return Blockwise(self)

    def require_symmetric(self, sample: Objects) -> None:
        some = sample.take(slice(None, None, len(sample) // _DIAGONAL_STEP + 1))
        self.block(some, some)

    def diagonal(self, examples: Objects) -> Array:
        starts = range(0, len(examples), _DIAGONAL_STEP)
        parts = (examples.take(slice(start, start + _DIAGONAL_STEP)) for start in starts)
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    def tabulated(self, examples: Objects, n_bytes: float) -> tuple[Kernel[Any], Any]:
        # The function's answer and its checked copy exist side by side.
        if 16 * len(examples) ** 2 > n_bytes:
            return self, examples
        table = PrecomputedKernel()
        return table, table.prepare(self.block(examples, examples))


class PrecomputedKernel(MatrixDomain, Kernel[MatrixRows]):
    """A matrix of kernel values."""

    def require_symmetric(self, sample: MatrixRows) -> None:
        if place := _asymmetry(sample.matrix):
            (i, j), matrix = place, sample.matrix
            raise RowError(
                i,
                f"has {matrix[i, j]:g} in column {j}, but row {j} has {matrix[j, i]:g} in column "
                f"{i}. A kernel matrix must be symmetric.",
            )

    def arithmetic(self, sample: MatrixRows, precision: Precision) -> Arithmetic:
        return Blockwise(self)

    def identify(self, rows: MatrixRows, kept: MatrixRows, coarse: bool) -> Array:
        # A few columns tell rows apart, and reading them all would take as long as a fit.
        return super().identify(rows, kept.take(slice(None, None, len(kept) // 32 + 1)), coarse)

    def diagonal(self, examples: MatrixRows) -> Array:
        return examples.matrix[examples.rows, examples.columns].astype(np.float64)

"""What every kernel offers, and the arithmetic that follows from a block function."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from fewpoints.compiled.jit import Array, frozen, kernel
from fewpoints.compiled.lanes import filled, lane_count, load, multiply_add, store
from fewpoints.spaces.base import BLOCK_ENTRIES, Domain, Prepared, row_blocks

# "single" allows float32. "double" is float64, by a route that may suit itself to the
# sample. In "exact" no other row of the sample affects even the last digit of a value.
Precision = Literal["single", "double", "exact"]

# Writes the values of rows against the references into the first columns of a matrix
# from ``Arithmetic.allocate``, and zeros up to the end of their last lanes.
Blocks = Callable[[Any, Array], None]
# Gives, for each row, segment of the references and row of coefficients, the sum of
# the values times the coefficients.
Sums = Callable[[Any], Array]

_WIDTH = lane_count(np.float64)


class Arithmetic(ABC):
    """One way to compute a kernel."""

    dtype: Any = np.float64
    # Whether a sum is quicker from values kept in memory than from the examples.
    is_costly: bool = False

    def encode(self, examples: Any) -> Any:
        """Return examples in the form that the other methods take, with a cheap ``take``."""
        return examples

    @abstractmethod
    def cost(self, rows: Any, references: Any) -> float:
        """Return roughly the nanoseconds that one value takes."""

    def sum_cost(self, rows: Any, references: Any, n_sums: int) -> float:
        """Return the same for one value in that many sums."""
        return self.cost(rows, references) + 0.04 * (n_sums - 1)

    @abstractmethod
    def blocks(self, references: Any) -> Blocks:
        """Get ready to compute values against the references."""

    def sums(self, references: Any, coefficients: Array, edges: Array) -> Sums:
        """Get ready to compute sums over the segments of references between ``edges``."""
        fill, edges = self.blocks(references), frozen(edges, np.intp)
        # Several rows of coefficients lie side by side in lanes, as (slot, reference, lane).
        weigh, width = (_weigh_in_lanes, _WIDTH) if len(coefficients) > 1 else (_weigh, 1)
        padded = np.zeros((len(coefficients) + -len(coefficients) % width, len(references)))
        padded[: len(coefficients)] = coefficients
        by_reference = frozen(padded.reshape(-1, width, len(references)).swapaxes(1, 2), np.float64)

        def sums(rows: Any) -> Array:
            totals = np.zeros((len(rows), len(edges) - 1, len(padded)))
            for part in row_blocks(len(rows), len(references), BLOCK_ENTRIES // 4):
                some = rows.take(part)
                block = self.allocate(len(some), len(references))
                fill(some, block)
                weigh(block, by_reference, edges, totals[part])
            return totals[:, :, : len(coefficients)]

        return sums

    def errors(self, rows: Any) -> Array:
        """Return how far each row's values are typically off, as a share of its own."""
        return np.full(len(rows), 2.0**-51)

    def allocate(self, n_rows: int, n_references: int) -> Array:
        """Return a matrix for ``blocks``, widened to whole lanes."""
        return np.empty((n_rows, self.padded(n_references)), self.dtype)

    def padded(self, count: int) -> int:
        """Round up to whole lanes."""
        return count + -count % lane_count(self.dtype)


@kernel
def _weigh(block: Array, coefficients: Array, edges: Array, totals: Array) -> None:
    """Add up with one row of coefficients. Unlike BLAS, this treats a row alike in any batch."""
    for row in range(len(block)):
        for segment in range(len(edges) - 1):
            total = 0.0
            for reference in range(np.uintp(edges[segment]), np.uintp(edges[segment + 1])):
                total += block[row, reference] * coefficients[0, reference, 0]
            totals[row, segment, 0] = total


@kernel
def _weigh_in_lanes(block: Array, coefficients: Array, edges: Array, totals: Array) -> None:
    """Do that with many rows of coefficients. Two rows of the block share each load of those."""
    n_slots, n_references, _ = coefficients.shape
    n_segments = len(edges) - 1
    for segment in range(n_segments):
        for slot in range(n_slots):
            for row in range(0, len(block), 2):
                after = min(row + 1, len(block) - 1)
                a = b = filled(totals, 0)
                for reference in range(np.uintp(edges[segment]), np.uintp(edges[segment + 1])):
                    lanes = load(coefficients, slot * n_references + np.intp(reference))
                    a = multiply_add(lanes, block[np.uintp(row), reference], a)
                    b = multiply_add(lanes, block[np.uintp(after), reference], b)
                store(totals, (row * n_segments + segment) * n_slots + slot, a)
                store(totals, (after * n_segments + segment) * n_slots + slot, b)


class Blockwise(Arithmetic):
    """The arithmetic of anything that has ``block`` and ``cost``."""

    is_costly = True

    def __init__(self, source: Any) -> None:
        self._source = source

    def cost(self, rows: Any, references: Any) -> float:
        return float(self._source.cost(rows, references))

    def _block(self, rows: Any, references: Any) -> Array:
        return self._source.block(rows, references)  # type: ignore[no-any-return]

    def blocks(self, references: Any) -> Blocks:
        def fill(rows: Any, block: Array) -> None:
            block[:, : len(references)] = self._block(rows, references)
            block[:, len(references) : self.padded(len(references))] = 0

        return fill


class Kernel(Domain[Prepared]):
    """A kernel, and the examples that it applies to."""

    # None where only the user can know.
    positive_definite: bool | None = None

    @abstractmethod
    def arithmetic(self, sample: Prepared, precision: Precision) -> Arithmetic:
        """Return the fastest arithmetic for values that involve examples of the sample."""

    @abstractmethod
    def diagonal(self, examples: Prepared) -> Array:
        """Return each example's value with itself."""

    def require_symmetric(self, sample: Prepared) -> None:
        """Raise if a kernel that the user supplied is seen not to be symmetric."""

    def rounding(self, examples: Prepared) -> float:
        """Bound the error of an "exact" value, as a share of the product of the two ``lengths``.

        This depends on the form of the examples, never on their values.
        """
        return 0.0

    def lengths(self, examples: Prepared) -> Array:
        """Return the root of each example's own value, or more if its values round worse."""
        return np.sqrt(np.abs(self.diagonal(examples)))  # type: ignore[no-any-return]

    def centred(self, examples: Prepared, anchors: Prepared) -> tuple[Prepared, Array | None]:
        """Move examples amid the anchors, if that keeps every margin and saves digits.

        Returns them with the vector that was taken off, or with None.
        """
        return examples, None

    def tabulated(self, examples: Prepared, n_bytes: float) -> tuple["Kernel[Any]", Any]:
        """Swap a costly kernel and its examples for a table of all values, if that fits."""
        return self, examples

"""The decision values of one-vs-one kernel machines that share their kept rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array, kernel
from fewpoints.scans.products import kernel_overflow
from fewpoints.scans.tiles import cut_rows, map_rows
from fewpoints.scans.workers import Workers
from fewpoints.spaces.kernels import Arithmetic, Kernel
from fewpoints.spaces.kernels.base import Sums

# Float32 serves only if it typically moves a value by less than this.
_MOST_NOISE = 2e-4
# A float32 value within so many times its typical error of zero is computed again.
_CLOSE_CALL = 16
_FEW_ROWS = 128


class Decisions:
    """Values for each two classes, positive for the lower, in the order of ``class_pairs``.

    The kept rows are in class order, with ``counts`` of each. ``weights`` has LIBSVM's
    layout, which ``Machines`` describes.
    """

    def __init__(
        self, space: Kernel[Any], kept: Any, counts: Array, weights: Array, intercepts: Array
    ) -> None:
        n_classes = len(counts)
        is_whole = counts.sum() == len(kept) and counts.min() >= 0
        shapes = (n_classes - 1, len(kept)), (n_classes * (n_classes - 1) // 2,)
        if not (is_whole and (weights.shape, intercepts.shape) == shapes):
            raise ValueError("The model's coefficients do not match its support vectors.")
        self._space, self._kept = space, space.centred(kept, kept)[0]
        self._weights = weights
        self.intercepts = np.array(intercepts, np.float64)
        self._n_classes = n_classes
        # With two classes, one sum over all kept rows is the value.
        self._edges = np.cumsum([0, *(counts.tolist() if n_classes > 2 else [len(kept)])])

    def _ready(self, arithmetic: Arithmetic) -> tuple[Arithmetic, Any, Sums]:
        kept = arithmetic.encode(self._kept)
        return arithmetic, kept, arithmetic.sums(kept, self._weights, self._edges)

    @cached_property
    def _precise(self) -> tuple[Arithmetic, Any, Sums]:
        return self._ready(self._space.arithmetic(self._kept, "double"))

    @cached_property
    def _coarse(self) -> tuple[tuple[Arithmetic, Any, Sums], float] | None:
        """The float32 way and its noise for a query of unit length, if it is of use."""
        if len(self._kept) < _FEW_ROWS:
            return None
        arithmetic = self._space.arithmetic(self._kept, "single")
        if arithmetic.dtype != np.float32:
            return None
        ready = self._ready(arithmetic)
        lengths = np.sqrt(self._space.diagonal(self._kept))
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.square(self._weights * (lengths * arithmetic.errors(ready[1])))
            largest = np.add.reduceat(squares, self._edges[:-1].clip(max=len(lengths) - 1), 1).max()
        noise = float(np.sqrt(largest * min(self._n_classes - 1, 2)))
        return (ready, noise) if noise * np.median(lengths) < _MOST_NOISE else None

    def _values(self, ready: tuple[Arithmetic, Any, Sums], rows: Any) -> tuple[Array, Array]:
        arithmetic, _, sums = ready
        return _pair_values(sums(arithmetic.encode(rows)), self.intercepts)

    def of(
        self, queries: Any, digest: Callable[[Array], Array], coarse: bool, workers: Workers
    ) -> Array:
        """Return ``digest`` of the values, a tile at a time.

        With ``coarse`` they may come from float32, but never where that could turn a sign.
        """
        fast = self._coarse if coarse else None
        arithmetic, kept, _ = self._precise if fast is None else fast[0]

        def decide(rows: Any, tile: slice) -> Array:
            values, closest = self._values(self._precise if fast is None else fast[0], rows)
            if fast is not None:
                doubt = _CLOSE_CALL * fast[1] * np.sqrt(self._space.diagonal(rows))
                if (unsure := (~(closest > doubt)).nonzero()[0]).size:
                    values[unsure], closest[unsure] = self._values(self._precise, rows.take(unsure))
            if (overflowed := np.isnan(closest)).any():
                raise kernel_overflow(tile.start + int(overflowed.argmax()))
            return digest(values)

        cost = arithmetic.sum_cost(kept, kept, len(self._weights))
        # Beside its kernel values, a row is read and has a sum for each class and rival.
        per_row = min(getattr(queries, "n_columns", 0), 4096) + 8 * len(self.intercepts)
        cost += per_row / len(kept)
        tiles = cut_rows(len(queries), len(kept), cost)
        return np.concatenate(map_rows(decide, queries, tiles, workers))

    def winners(self, queries: Any, workers: Workers) -> Array:
        """Return each query's highest ranked class."""
        count = self._n_classes
        if count == 2:
            return self.of(queries, lambda values: (values[:, 0] < 0).view(np.int8), True, workers)
        return self.of(queries, lambda values: ranked(values, count).argmax(axis=1), True, workers)


@kernel
def _pair_values(sums: Array, intercepts: Array) -> tuple[Array, Array]:
    """Return the values, and each row's least in size, which is NaN after any overflow."""
    values, closest = np.empty((len(sums), len(intercepts))), np.empty(len(sums))
    n_classes = sums.shape[2] + 1
    for row in range(len(sums)):
        pair, least, poison = 0, np.inf, 0.0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                other = sums[row, second, first] if n_classes > 2 else 0.0
                value = sums[row, first, second - 1] + other + intercepts[pair]
                values[row, pair] = value
                least = min(least, abs(value))
                poison = poison + value * 0
                pair += 1
        closest[row] = least + poison
    return values, closest


@kernel
def tally(values: Array, n_classes: int, zero_is_lower: bool) -> tuple[Array, Array]:
    """Return each class's votes, and the sum of its values."""
    votes, totals = np.zeros((len(values), n_classes)), np.zeros((len(values), n_classes))
    for row in range(len(values)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                value = values[row, pair]
                lower_wins = value >= 0 if zero_is_lower else value > 0
                votes[row, first] += lower_wins
                votes[row, second] += not lower_wins
                totals[row, first] += value
                totals[row, second] -= value
                pair += 1
    return votes, totals


def ranked(values: Array, n_classes: int) -> Array:
    """Return each class's votes, plus less than a third for how clearly it won them."""
    votes, totals = tally(values, n_classes, True)
    return votes + totals / (3 * (np.abs(totals) + 1))  # type: ignore[no-any-return]

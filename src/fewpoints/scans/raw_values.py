"""Distances or kernel values as float32, for learners that only need them roughly."""

from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.scans.tiles import cut_rows
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Examples

# Far enough inside float32's range for sums and squares.
_LARGEST = 1e17


class RawValues:
    """Computes values in a ``unit`` that float32 can hold."""

    def __init__(self, source: Any, examples: Examples, order: Array, workers: Workers) -> None:
        self._source, self.workers = source, workers
        workers.hold_blas()
        some, others = examples.take(order[:512]), examples.take(order[-4:])
        self.cost, self.n_computed = source.cost(some, others), len(some) * len(others)
        sizes = np.abs(source.block(some, others, np.float64))
        sizes = np.sort(sizes[sizes != 0]) if sizes.any() else np.ones(1)
        usual = float(sizes[len(sizes) // 8])
        if not 1e-280 < usual < 1e280:
            raise ValueError(
                "The distances overflow or underflow floating point. Rescale the data."
            )
        self.unit = 1.0 if 1e-6 < usual < 1e6 else usual
        # A few values, from which a learner can guess a scale. Vast ones say nothing of it.
        self.typical = sizes[sizes < 1e6 * usual] / self.unit

    def block(self, rows: Examples, references: Examples) -> Array:
        """Return the values of one tile."""
        with np.errstate(over="ignore"):
            if self.unit == 1:
                block = self._source.block(rows, references, np.float32)
            else:
                block = self._source.block(rows, references, np.float64) / self.unit
        return np.clip(block, -_LARGEST, _LARGEST, out=block)  # type: ignore[no-any-return]

    def of(self, rows: Examples, references: Examples, out: Array | None = None) -> Array:
        """Return, or write to ``out``, the values of many rows against a few references."""
        values = np.empty((len(rows), len(references)), np.float32) if out is None else out

        def fill(tile: slice) -> None:
            values[tile] = self.block(rows.take(tile), references)

        self.n_computed += values.size
        cost = self._source.cost(rows, references)
        self.workers.map(fill, cut_rows(len(rows), len(references), max(cost, 8.0)))
        return values

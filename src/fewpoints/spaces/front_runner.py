"""The nearest Euclidean reference, for the rows where a coarse product proves it.

Rows sit in lanes while the references stream past, and each lane tracks its best and
second-best value, so no block is stored. If the two are further apart than the error
can explain, the best is the nearest. Other rows are left undecided.

Coordinates are centred and scaled. Usually they are then rounded to int16: the product
is exact and twice as fast as in float32, and a Euclidean distance changes by no more
than its two ends have moved. Data with far outliers stays in float32.
"""

from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.int16 import add_pair_products, pack_pairs, to_float32
from fewpoints.compiled.jit import Array, formula, inlined, kernel
from fewpoints.compiled.lanes import (
    Lanes,
    filled,
    lane_count,
    load,
    maximum,
    minimum,
    multiply_add,
    rint,
    sqrt,
    store,
    where_less,
)
from fewpoints.spaces.vectors import Dense

BEYOND_CEILING = -1
UNDECIDED = -2

_WIDTH = lane_count(np.float32)
# References are scaled to at most this norm. Then -2 b fits int16, and |b|^2 - 2 a.b
# fits int32 for any row whose own norm fits int16.
_REFERENCE_NORM = 16000.0
_UNREACHABLE = 2**31 - 2**8


@formula
class _InInt16(NamedTuple):
    largest_norm: float = 32000.0

    def encode(self, tile: Array, words: Array) -> tuple[Lanes, Lanes]:
        """Fill ``words`` from the tile; return the squared norms, and how far rows moved."""
        norms = moved = filled(tile, 0)
        for word in range(len(words)):
            a, b = load(tile, 2 * word), load(tile, 2 * word + 1)
            # Clipping keeps the conversion defined; a clipped row fails the norm check.
            low = rint(minimum(maximum(a, -32767), 32767))
            high = rint(minimum(maximum(b, -32767), 32767))
            store(words, word, pack_pairs(low, high))
            norms = norms + (low * low + high * high)
            moved = moved + ((a - low) * (a - low) + (b - high) * (b - high))
        return norms, sqrt(moved)

    def accumulate(self, total: Lanes, words: Lanes, word: Any) -> Lanes:
        return add_pair_products(total, words, word)


@formula
class _InFloat32(NamedTuple):
    largest_norm: float = 60000.0

    def encode(self, tile: Array, words: Array) -> tuple[Lanes, Lanes]:
        norms = filled(tile, 0)
        for word in range(len(words)):
            store(words, word, load(tile, word))
            norms = multiply_add(load(tile, word), load(tile, word), norms)
        return norms, filled(tile, 0)

    def accumulate(self, total: Lanes, words: Lanes, word: Any) -> Lanes:
        return multiply_add(words, word, total)


class _Field(NamedTuple):
    """The references, ready to run against."""

    arithmetic: Any
    # Each row is -2 b, then |b|^2. An odd number of rows gains one that never wins.
    table: Array
    centre: Array
    scale: float
    moved: float


def median_row(references: Dense) -> Array:
    """Return the median of each column, over a few rows."""
    some = references.values[:: len(references) // 32 + 1]
    return np.sort(some, axis=0)[len(some) // 2]  # type: ignore[no-any-return]


def _line_up(references: Dense) -> _Field | None:
    count, columns = references.values.shape
    centre = references.derived(median_row).astype(np.float64)
    norms = _squared_norms(references.values, centre)
    largest = float(norms.max())
    # Lanes of float32 count references exactly up to 2^24.
    if not 1e-250 < largest < 1e250 or columns > 8192 or count >= 2**24:
        return None
    scale = _REFERENCE_NORM / largest**0.5
    rows = count + count % 2
    if np.count_nonzero(norms > largest / 64) * 2 > count:
        table = np.zeros((rows, (columns + 1) // 2 + 1), np.int32)
        arithmetic, coordinates = _InInt16(), table.view(np.int16)
    else:
        table = np.zeros((rows, columns + 1), np.float32)
        arithmetic, coordinates = _InFloat32(), table  # type: ignore[assignment]
    table[count:, -1] = _UNREACHABLE if table.dtype == np.int32 else np.inf
    moved = _fill_table(references.values, centre, scale, coordinates, table)
    return _Field(arithmetic, table, centre, scale, moved)


@kernel
def _squared_norms(values: Array, centre: Array) -> Array:
    norms = np.zeros(len(values))
    for row in range(len(values)):
        total = 0.0
        for column in range(len(centre)):
            total += (values[row, column] - centre[column]) ** 2
        norms[row] = total
    return norms


@kernel
def _fill_table(
    values: Array, centre: Array, scale: float, coordinates: Array, table: Array
) -> float:
    """Write the references into the table, and return the furthest that one moved."""
    furthest = 0.0
    for row in range(len(values)):
        norm = moved = 0.0
        for column in range(len(centre)):
            exact = (values[row, column] - centre[column]) * scale
            held = np.rint(exact) if coordinates.itemsize == 2 else exact
            coordinates[row, column] = -2 * held
            norm += held * held
            moved += (exact - held) ** 2
        table[row, -1] = norm
        furthest = max(furthest, moved)
    return np.sqrt(furthest)  # type: ignore[no-any-return]


def front_runners(rows: Any, references: Any, squared_ceiling: Array) -> Array:
    """Return each dense row's nearest reference, ``BEYOND_CEILING`` or ``UNDECIDED``.

    A reference that is named may still be beyond the ceiling.
    """
    field = references.derived(_line_up)
    if field is None:
        return np.full(len(rows), UNDECIDED, np.int32)
    return _race(*field, rows.values, squared_ceiling)


@kernel
def _race(
    arithmetic: Any,
    table: Array,
    centre: Array,
    scale: float,
    references_moved: float,
    values: Array,
    squared_ceiling: Array,
) -> Array:
    count, columns = values.shape
    tile = np.zeros((columns + 1, _WIDTH), np.float32)
    words = np.empty((table.shape[1] - 1, _WIDTH), table.dtype)
    scratch = np.zeros(_WIDTH, np.float32)
    winners = np.empty(count, np.int32)
    rounding = (columns + 8) * 2.0**-22
    for first in range(0, count, _WIDTH):
        lanes = min(_WIDTH, count - first)
        for lane in range(lanes):
            row = np.uintp(first + lane)
            scratch[lane] = squared_ceiling[row] * scale * scale
            for column in range(columns):
                tile[column, lane] = (values[row, column] - centre[column]) * scale
        norms, moved = arithmetic.encode(tile, words)
        winner, best, second = _best_two(arithmetic, table, words)

        # A squared distance t is off by at most rounding (1.5 |a|^2 + t) in float32.
        slack = norms * (1.5 * rounding) + 1e-25
        shift = (moved + references_moved) * 1.001
        best, second = norms + to_float32(best), norms + to_float32(second)
        best_at_most = sqrt(maximum(best, 0) * (1 + 2 * rounding) + slack) + shift
        best_at_least = sqrt(maximum(best * (1 - 2 * rounding) - slack, 0)) - shift
        second_at_least = sqrt(maximum(second * (1 - 2 * rounding) - slack, 0)) - shift
        verdict = where_less(best_at_most, second_at_least, to_float32(winner), UNDECIDED)
        ceiling = sqrt(load(scratch, 0) * 1.00001 + 1e-25)
        verdict = where_less(ceiling, best_at_least, BEYOND_CEILING, verdict)
        store(scratch, 0, where_less(norms, arithmetic.largest_norm**2, verdict, UNDECIDED))
        for lane in range(lanes):
            winners[np.uintp(first + lane)] = scratch[lane]
    return winners


@inlined
def _best_two(arithmetic: Any, table: Array, words: Array) -> tuple[Lanes, Lanes, Lanes]:
    """Return each lane's best reference, its ``|b|^2 - 2 a.b``, and the next best value."""
    size = len(words)
    winner = filled(table, 0)
    best = second = filled(table, _UNREACHABLE)
    # Two references at a time halve the loads, and still fit the registers.
    for half in range(len(table) // 2):
        row = np.uintp(2 * half)
        after = row + np.uintp(1)
        a, b = filled(table, table[row, size]), filled(table, table[after, size])
        for word in range(size):
            lanes = load(words, word)
            a = arithmetic.accumulate(a, lanes, table[row, word])
            b = arithmetic.accumulate(b, lanes, table[after, word])
        winner = where_less(a, best, row, winner)
        best, second = minimum(best, a), minimum(second, maximum(best, a))
        winner = where_less(b, best, after, winner)
        best, second = minimum(best, b), minimum(second, maximum(best, b))
    return winner, best, second

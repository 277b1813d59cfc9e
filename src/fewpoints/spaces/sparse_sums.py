"""Sums of terms over CSR rows, in time that depends on the non-zeros alone.

A pair's total is each row's total against the zero row, corrected in the columns that
they share. An index from columns to references finds those.
"""

from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array, kernel
from fewpoints.spaces.vectors import Sparse

Runs = tuple[Array, Array, Array, Array]


class InvertedIndex(NamedTuple):
    """The references' non-zeros by column, with each one's term against zero."""

    pointers: Array
    owners: Array
    values: Array
    terms_alone: Array
    totals_alone: Array


def invert(references: Sparse, terms: Any) -> InvertedIndex:
    """Index references by column."""
    return InvertedIndex(*_invert(terms, references.runs, references.n_columns))


@kernel
def _invert(terms: Any, runs: Runs, n_columns: int) -> tuple[Array, Array, Array, Array, Array]:
    values, columns, starts, lengths = runs
    # Counted two places up, the cursors end one place up, as the pointers.
    pointers = np.zeros(n_columns + 2, np.intp)
    for row in range(len(starts)):
        for place in range(starts[row], starts[row] + lengths[row]):
            pointers[columns[place] + 2] += 1
    for column in range(n_columns + 1):
        pointers[column + 1] += pointers[column]
    size = pointers[-1]
    owners, by_column, alone = np.empty(size, np.uint32), np.empty(size), np.empty(size)
    totals = np.zeros(len(starts))
    for row in range(len(starts)):
        for place in range(starts[row], starts[row] + lengths[row]):
            entry = pointers[columns[place] + 1]
            pointers[columns[place] + 1] += 1
            owners[entry], by_column[entry] = row, values[place]
            alone[entry] = terms.term(0.0, values[place])
            totals[row] += alone[entry]
    return pointers, owners, by_column, alone, totals


@kernel
def estimate_totals(
    terms: Any,
    runs: Runs,
    pointers: Array,
    owners: Array,
    by_column: Array,
    terms_alone: Array,
    totals_alone: Array,
) -> tuple[Array, Array]:
    """Return all pairs' totals, and each row's total against the zero row."""
    values, columns, starts, lengths = runs
    totals, alone = np.zeros((len(starts), len(totals_alone))), np.zeros(len(starts))
    for row in range(len(starts)):
        shared = totals[row]
        for place in range(starts[row], starts[row] + lengths[row]):
            value, column = values[place], columns[place]
            own = terms.term(value, 0.0)
            alone[row] += own
            for entry in range(np.uintp(pointers[column]), np.uintp(pointers[column + 1])):
                together = terms.term(value, by_column[entry])
                shared[owners[entry]] += together - own - terms_alone[entry]
        row_alone = alone[row]
        for other in range(len(totals_alone)):
            total = shared[other] + (row_alone + totals_alone[other])
            shared[other] = total if abs(total) < np.inf else np.inf
    return totals, alone


@kernel
def exact(terms: Any, left: Runs, right: Runs, first: Array, second: Array) -> Array:
    """Return exact distances, by laying each pair out over the union of its columns."""
    left_values, left_columns, left_starts, left_lengths = left
    right_values, right_columns, right_starts, right_lengths = right
    longest = 0
    for pair in range(len(first)):
        longest = max(longest, left_lengths[first[pair]] + right_lengths[second[pair]])
    a, b, distances = np.empty(longest), np.empty(longest), np.empty(len(first))
    past_the_end = np.iinfo(np.int32).max
    for pair in range(len(first)):
        i, j, size = left_starts[first[pair]], right_starts[second[pair]], 0
        i_stop, j_stop = i + left_lengths[first[pair]], j + right_lengths[second[pair]]
        while i < i_stop or j < j_stop:
            here = left_columns[i] if i < i_stop else past_the_end
            there = right_columns[j] if j < j_stop else past_the_end
            a[size] = left_values[i] if here <= there else 0.0
            b[size] = right_values[j] if there <= here else 0.0
            i, j, size = i + (here <= there), j + (there <= here), size + 1
        distances[pair] = terms.distance(a[:size], b[:size])
    return distances

"""A local search for prototypes: add a candidate, or swap it for the least missed.

A row's loss is a smooth step in (own - other) / (own + other), where these are its distances
to the nearest prototype of its own class and of any other. Counting errors alone would
stall. Knowing each row's two nearest on either side, one pass over a candidate's distances
prices its swap with every prototype at once.
"""

import math
from typing import NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array, inlined, kernel

# Stands for the distance to a prototype that does not exist.
_FAR = 1e30


class Search(NamedTuple):
    """The prototypes in slots, and each row's two nearest of its own class and of the others."""

    labels: Array
    weights: Array
    # For each slot: its row, or -1; that row's class; its distances to all rows.
    kept: Array
    kept_labels: Array
    columns: Array
    # (row, own or other, nearest or second)
    distances: Array
    slots: Array
    # A row's further second nearest. No prototype beyond that can matter to it.
    reach: Array

    @classmethod
    def empty(cls, labels: Array, weights: Array, capacity: int) -> "Search":
        count = len(labels)
        return cls(
            labels,
            weights,
            np.full(capacity, -1),
            np.full(capacity, -1),
            np.empty((capacity, count), np.float32),
            np.full((count, 2, 2), _FAR, np.float32),
            np.full((count, 2, 2), -1, np.int32),
            np.full((2, count), _FAR, np.float32),
        )

    def leanings(self) -> Array:
        """Return each row's (own - other) / (own + other), which is negative if it is right."""
        own, other = self.distances[:, 0, 0], self.distances[:, 1, 0]
        return (own - other) / (own + other + 1e-30)  # type: ignore[no-any-return]


@inlined
def _loss(own: float, other: float, softness: float) -> float:
    gap = own - other
    return float(gap / math.sqrt(gap * gap + (softness * (own + other)) ** 2 + 1e-60))


@inlined
def _offer(distances: Array, slots: Array, row: int, side: int, distance: float, slot: int) -> None:
    if distance < distances[row, side, 0]:
        distances[row, side, 1], slots[row, side, 1] = distances[row, side, 0], slots[row, side, 0]
        distances[row, side, 0], slots[row, side, 0] = distance, slot
    elif distance < distances[row, side, 1]:
        distances[row, side, 1], slots[row, side, 1] = distance, slot


@inlined
def _account(search: Search, missed: Array, row: int, softness: float, sign: float) -> None:
    """Add to, or take from, what the row would lose without each of its nearest prototypes."""
    distances, slots = search.distances, search.slots
    own, other, weight = distances[row, 0, 0], distances[row, 1, 0], sign * search.weights[row]
    loss = _loss(own, other, softness)
    missed[slots[row, 0, 0]] += weight * (_loss(distances[row, 0, 1], other, softness) - loss)
    missed[slots[row, 1, 0]] += weight * (_loss(own, distances[row, 1, 1], softness) - loss)


@kernel
def place(
    search: Search, slot: int, candidate: int, column: Array, missed: Array, softness: float
) -> None:
    """Put a candidate in a slot, in place of any prototype there."""
    labels, _, kept, kept_labels, columns, distances, slots, reach = search
    label, old_label = labels[candidate], kept_labels[slot]
    kept[slot], kept_labels[slot] = candidate, label
    rows = np.empty(len(labels), np.intp)
    count = _within_reach(search, column, label, rows)
    if old_label >= 0:
        rows = np.concatenate((rows[:count], rows))
        count += _within_reach(search, columns[slot], old_label, rows[count:])
    for row in range(len(labels)):
        columns[slot, row] = column[row]
    for row in rows[:count]:
        _account(search, missed, row, softness, -1.0)
        for side in range(2):
            if slots[row, side, 0] == slot or slots[row, side, 1] == slot:
                distances[row, side, 0] = distances[row, side, 1] = _FAR
                slots[row, side, 0] = slots[row, side, 1] = -1
                for other in range(len(kept)):
                    if kept[other] >= 0 and (kept_labels[other] != labels[row]) == side:
                        _offer(distances, slots, row, side, columns[other, row], other)
            elif (label != labels[row]) == side:
                _offer(distances, slots, row, side, column[row], slot)
            reach[side, row] = distances[row, side, 1]
        _account(search, missed, row, softness, 1.0)


@inlined
def _within_reach(search: Search, column: Array, label: int, rows: Array) -> int:
    labels, own, other, count = search.labels, search.reach[0], search.reach[1], 0
    for row in range(len(labels)):
        rows[np.uintp(count)] = row
        count += column[row] <= (own[row] if labels[row] == label else other[row])
    return count


@kernel
def missed_by_slot(search: Search, softness: float) -> Array:
    """Return the loss of dropping each prototype. The last entry is spare."""
    missed = np.zeros(len(search.kept) + 1)
    for row in range(len(search.labels)):
        _account(search, missed, row, softness, 1.0)
    return missed


@kernel
def price(
    search: Search, candidate: int, column: Array, softness: float, missed: Array, rows: Array
) -> float:
    """Return the change of loss from adding a candidate, and update ``missed`` as if it were."""
    labels, weights, _, _, _, distances, slots, _ = search
    label, change = labels[candidate], 0.0
    for row in rows[: _within_reach(search, column, label, rows)]:
        side = int(labels[row] != label)
        first, second, new = distances[row, side, 0], distances[row, side, 1], column[row]
        across, beyond = distances[row, 1 - side, 0], distances[row, 1 - side, 1]
        # The loss is odd, so the other side's is the negative.
        weight = weights[row] * (1 - 2 * side)
        before = _loss(first, across, softness)
        if new < first:
            after = _loss(new, across, softness)
            change += weight * (after - before)
            missed[slots[row, side, 0]] -= weight * (_loss(second, across, softness) - before)
            further = _loss(new, beyond, softness) - _loss(first, beyond, softness)
            missed[slots[row, 1 - side, 0]] += weight * (further - after + before)
        else:
            nearer = _loss(new, across, softness) - _loss(second, across, softness)
            missed[slots[row, side, 0]] += weight * nearer
    return change


@kernel
def try_swaps(search: Search, candidates: Array, block: Array, softness: float) -> Array:
    """Swap in each candidate that lowers the loss. Return by how much each fell short."""
    kept, kept_labels = search.kept, search.kept_labels
    missed, rows = missed_by_slot(search, softness), np.empty(len(search.labels), np.intp)
    shortfalls, sizes = np.full(len(candidates), np.inf), np.zeros(search.labels.max() + 1, np.intp)
    for label in kept_labels:
        sizes[label] += label >= 0
    for turn, candidate in enumerate(candidates):
        after, label = missed.copy(), search.labels[candidate]
        change, best, is_kept = (
            price(search, candidate, block[turn], softness, after, rows),
            -1,
            False,
        )
        for slot in range(len(kept)):
            is_kept |= kept[slot] == candidate
            may_go = kept[slot] >= 0 and (
                sizes[kept_labels[slot]] > 1 or kept_labels[slot] == label
            )
            if may_go and (best < 0 or after[slot] < after[best]):
                best = slot
        if best >= 0 and not is_kept:
            shortfalls[turn] = change + after[best]
            if shortfalls[turn] < -1e-9:
                sizes[kept_labels[best]] -= 1
                sizes[label] += 1
                place(search, best, candidate, block[turn], missed, softness)
    return shortfalls


@kernel
def add_best(search: Search, candidates: Array, block: Array, softness: float, count: int) -> None:
    """Fill that many free slots, each with the best of its own share of the candidates."""
    missed, rows = np.zeros(len(search.kept) + 1), np.empty(len(search.labels), np.intp)
    slot = 0
    for turn in range(count):
        best, least = turn, np.inf
        for each in range(turn, len(candidates), count):
            change = price(search, candidates[each], block[each], softness, missed, rows)
            if change < least:
                best, least = each, change
        while search.kept[slot] >= 0:
            slot += 1
        place(search, slot, candidates[best], block[best], missed, softness)

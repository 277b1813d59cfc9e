"""The margin and the radius of a sample."""

from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.scans import tiles
from fewpoints.scans.sample import Rows, Sample, best_of_each, run_starts
from fewpoints.scans.votes import copies
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Examples, Space

_BATCH = 4096


class Enemies(NamedTuple):
    """Two rows with different labels. Comparing these breaks ties by tag."""

    distance: float
    low_tag: int
    high_tag: int


_NO_ENEMIES = Enemies(np.inf, -1, -1)


def closest_enemies(sample: Sample, positive: bool) -> Enemies:
    """Return the closest pair with different labels, at a positive distance if asked."""
    rows = copies(sample)
    rows = rows.take(np.lexsort((rows.tags, rows.groups, rows.labels)))
    distinct = rows.take(run_starts(rows.labels, rows.groups))
    shards = sample.shards.derive(lambda shard: (shard, shard.positions(distinct.tags)))
    closest = _NO_ENEMIES
    for label in np.unique(distinct.labels)[:-1]:
        tags = distinct.tags[distinct.labels == label]
        for start in range(0, len(tags), _BATCH):
            batch = sample.fetch(tags[start : start + _BATCH])
            closest = min(shards.scan(_closest_in_later_classes, batch, sample, closest, positive))
            if closest.distance == 0:
                return closest
    return closest


def _closest_in_later_classes(
    state: tuple[Rows, Array], batch: Rows, sample: Sample, closest: Enemies, positive: bool
) -> Enemies:
    shard, distinct = state
    later = shard.take(distinct[shard.labels[distinct] > batch.labels[0]])

    def search(tile: slice) -> Enemies:
        rows = later.take(tile)
        ceiling = np.full(len(rows), closest.distance)
        found = sample.space.nearest(rows.examples, batch.examples, ceiling)
        distances, columns = found.distances[:, 0], found.indices[:, 0]
        best = _least(closest, distances, rows.tags, batch.tags[columns], positive)
        if positive and not distances.all():  # A zero may hide a row's nearest positive.
            rows = rows.take(np.flatnonzero(distances == 0))
            reach = np.nextafter(best.distance, np.inf)
            i, j, distances = sample.space.within(rows.examples, batch.examples, reach)
            best = _least(best, distances, rows.tags[i], batch.tags[j], positive)
        return best

    found = sample.workers.map(
        search, tiles.row_tiles(sample.space, later.examples, batch.examples)
    )
    return min(found, default=closest)


def _least(best: Enemies, distances: Array, tags: Array, others: Array, positive: bool) -> Enemies:
    usable = np.flatnonzero((distances > (0 if positive else -1)) & (distances < np.inf))
    if not len(usable):
        return best
    ties = usable[distances[usable] == distances[usable].min()]
    low, high = np.minimum(tags[ties], others[ties]), np.maximum(tags[ties], others[ties])
    (pair,) = best_of_each(np.zeros_like(ties), low, high)
    return min(best, Enemies(float(distances[ties[0]]), int(low[pair]), int(high[pair])))


def radius(space: Space[Any], examples: Examples, workers: Workers) -> float:
    """Return the least, over rows, of the largest distance from that row.

    Any distance from a row bounds its largest one from below, with no triangle
    inequality. So the distances to a few far rows rule out most rows as centres.
    """
    at_least = np.zeros(len(examples))
    best, pair = np.inf, np.zeros(2, np.intp)
    size, farthest = 1, np.zeros(0, np.intp)
    while (hopeful := np.flatnonzero(at_least < best)).size:
        hopeful = hopeful[np.argsort(at_least[hopeful])[:size]]
        probes = np.union1d(hopeful, farthest[at_least[farthest] < np.inf])
        distances = tiles.matrix(space, examples.take(probes), examples, np.float64, workers)
        np.maximum(at_least, distances.max(axis=0), out=at_least)
        at_least[probes] = np.inf
        farthest, reach = distances.argmax(axis=1), distances.max(axis=1)
        if reach.min() < best:
            best, pair = reach.min(), np.array([probes, farthest])[:, reach.argmin()]
        size = min(2 * size, max(1, 2**22 // len(examples)))
    # A block may be off in its last digits.
    exact = tiles.nearest(space, examples.take(pair[:1]), examples.take(pair[1:]), 1, workers)
    return float(exact.distances[0, 0])

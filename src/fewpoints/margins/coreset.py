"""A coreset for each two classes: setting up the searches, and running them."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.margins.one_vs_one import Pair, Progress, class_pairs
from fewpoints.margins.polytopes import Aim, Hulls, Search
from fewpoints.scans.products import require_finite
from fewpoints.scans.projections import Projected, Projections
from fewpoints.scans.sample import Rows, Sample, best_of_each
from fewpoints.spaces.kernels import Arithmetic

_COLUMN_BYTES = 2**28
# A plain variant nears touching hulls ever more slowly. After this many steps with no
# margin in sight, corrective steps settle whether there is one.
_PATIENCE = 256


class Coreset(NamedTuple):
    """The end of one search."""

    # Tags, with weights that add up to 1 in the lower class and to -1 in the other.
    support: Array
    weights: Array
    lower: float
    upper: float
    # The weights and the intercept of the plane between the hulls.
    rule: tuple[Array, float]
    # The tags of all rows that the result depends on.
    counted: Array
    n_steps: int
    touches: bool
    is_accurate: bool
    is_indefinite: bool


class Classes:
    """A labelled sample, of which any two classes can be set against each other."""

    def __init__(
        self,
        sample: Sample,
        arithmetic: Arithmetic,
        rounding: float,
        diagonal: Callable[[Any], Array],
    ) -> None:
        self._sample, self._arithmetic, self._rounding = sample, arithmetic, rounding
        self.workers = sample.workers
        self._shards = sample.shards.derive(_described, diagonal)
        labels, tags = sample.shards.gather(_first_rows)
        self.first_tags = tags[best_of_each(labels, tags)]

    def _fetch(self, tags: Array) -> Rows:
        rows = self._sample.fetch(tags)
        return rows.holding(self._arithmetic.encode(rows.examples))

    def sign(self, pair: Pair) -> int:
        """Return the lower class's sign. Tags decide it, so that names cannot matter."""
        return 1 if self.first_tags[pair[0]] < self.first_tags[pair[1]] else -1

    def search(self, pair: Pair, aim: Aim, n_bytes: float) -> Search:
        """Begin a search that keeps up to that many bytes of kernel columns."""

        def begin(shard: tuple[Rows, Array, Array]) -> Projections:
            rows, lengths, fingerprints = shard
            index = ((rows.labels == pair[0]) | (rows.labels == pair[1])).nonzero()[0]
            rows, size = rows.take(index) if len(index) < len(rows) else rows, len(index)
            signs = np.where(rows.labels == pair[0], 1.0, -1.0) * self.sign(pair)
            columns = lengths[index], fingerprints[index], np.zeros(size), np.zeros(size, bool)
            encoded = rows.holding(self._arithmetic.encode(rows.examples))
            state = Projected(rows.tags.copy(), signs, *columns)
            return Projections(encoded, state, self._arithmetic, n_bytes, self.workers)

        shards = self._shards.derive(begin)
        return Search(
            Hulls(shards, self._fetch, self._arithmetic, self._rounding, self.workers), aim
        )


def _described(shard: Rows, diagonal: Callable[[Any], Array]) -> tuple[Rows, Array, Array]:
    lengths = np.sqrt(np.abs(diagonal(shard.examples)))
    require_finite(lengths)
    return shard, lengths, shard.examples.fingerprints()


def _first_rows(shard: Rows) -> tuple[Array, Array]:
    firsts = np.full(shard.labels.max() + 1, np.iinfo(np.intp).max)
    np.minimum.at(firsts, shard.labels, shard.tags)
    return np.arange(len(firsts)), firsts


def _finished(search: Search, sign: int) -> Coreset:
    search.settle()
    weights, intercept = search.rule()
    used = search.weights.nonzero()[0]
    return Coreset(
        search.picked.tags[used],
        sign * search.weights[used],
        search.lower,
        search.upper,
        (sign * weights[used], sign * intercept),
        np.fromiter(search.counted, np.intp),
        search.n_steps,
        search.touches,
        search.is_accurate,
        search.is_indefinite,
    )


def _share_done(search: Search, aim: Aim) -> float:
    return search.lower / search.upper / (1 - aim.epsilon) if search.lower else 0.0


def _touching(classes: Classes, pair: Pair, search: Search, aim: Aim) -> Search | None:
    """Return a search that proves the hulls to touch, if a plain one may be headed there."""
    if search.n_steps != _PATIENCE or search.lower or aim.variant == "corrective" or aim.C < np.inf:
        return None
    trial = classes.search(pair, aim._replace(epsilon=1.0, variant="corrective"), 0)
    while not trial.is_over:
        trial.step(trial.nominees)
    trial.n_steps += search.n_steps
    return trial if trial.touches else None


def find(classes: Classes, aim: Aim, max_steps: int, progress: Progress) -> list[Coreset]:
    """Search for each pair's coreset, side by side."""
    pairs, workers = class_pairs(len(classes.first_tags)), classes.workers

    def run(number: int) -> Coreset:
        pair = pairs[number]
        search = classes.search(pair, aim, _COLUMN_BYTES / min(len(pairs), workers.count))
        while not search.is_over and search.n_steps < max_steps:
            workers.check()
            search.step(search.nominees)
            search = _touching(classes, pair, search, aim) or search
            progress(number, min(_share_done(search, aim), 1))
        progress(number, 1)
        return _finished(search, classes.sign(pair))

    return workers.map(run, range(len(pairs)))


def find_within(
    classes: Classes, aim: Aim, max_steps: int, most: int, progress: Progress
) -> list[Coreset]:
    """Search in step, sharing a budget of rows that all pairs together may pick."""
    pairs, picked = class_pairs(len(classes.first_tags)), set(classes.first_tags.tolist())
    searches = [classes.search(pair, aim, _COLUMN_BYTES / len(pairs)) for pair in pairs]

    def advance(number: int) -> bool:
        search = searches[number]
        granted = search.nominees[[tag in picked for tag in search.nominees.tolist()]]
        if len(search.nominees) and not len(granted):
            return False
        search.step(granted)
        searches[number] = _touching(classes, pairs[number], search, aim) or search
        progress(number, min(max(_share_done(search, aim), len(picked) / most), 1))
        return search.n_steps < max_steps

    going = list(range(len(pairs)))
    while going := [number for number in going if not searches[number].is_over]:
        # Every pair's first wish comes before any pair's second.
        wishes = (
            wish for number in going for wish in enumerate(searches[number].nominees.tolist())
        )
        for _, tag in sorted(wishes):
            if len(picked) < most:
                picked.add(tag)
        going = list(compress(going, classes.workers.map(advance, going)))
    return [
        _finished(search, classes.sign(pair)) for search, pair in zip(searches, pairs, strict=True)
    ]

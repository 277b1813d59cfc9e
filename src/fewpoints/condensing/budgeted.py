"""Choosing at most so many rows for the nearest rule."""

from collections.abc import Callable

import numpy as np

from fewpoints import budgets
from fewpoints.budgets import Budget, Split, Trial
from fewpoints.compiled.jit import Array
from fewpoints.condensing import swap
from fewpoints.scans.raw_values import RawValues
from fewpoints.scans.sample import Rows, best_of_each
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Space

Q = dict(
    soft=0.5,
    end=0.5,
    add=3,
    sw=1.5,
    grow=1.5,
    batch=256,
    keep=2,
    replay=2,
    lo=0.0,
    total=27.5,
    sub=1,
)


class _Learner:
    """A search, the candidates that it has not yet seen, and those that nearly got in."""

    def __init__(self, rows: Rows, values: RawValues, weights: Array, capacity: int) -> None:
        self._rows, self._values = rows, values
        self.search = swap.Search.empty(rows.labels, weights / weights.mean(), capacity)
        self._random = np.random.default_rng(rows.tag_order[:8])
        self._queue = np.zeros(0, np.intp)
        self.n_columns = 0

    @property
    def kept(self) -> Array:
        return self.search.kept[self.search.kept >= 0]

    def _measured(self, candidates: Array) -> Array:
        self.n_columns += len(candidates)
        block = np.empty((len(candidates), len(self._rows)), np.float32)
        examples = self._rows.examples
        self._values.of(examples, examples.take(candidates), block.T)
        return block

    def put(self, candidates: Array) -> None:
        """Fill free slots with just these rows."""
        for start in range(0, len(candidates), Q["batch"]):
            some = candidates[start : start + Q["batch"]]
            swap.add_best(self.search, some, self._measured(some), 1.0, len(some))

    def _drawn(self, count: int) -> Array:
        """Return rows that are not kept, in an order drawn by weight, and drawn anew when it ends."""
        self._queue = self._queue[~np.isin(self._queue, self.search.kept)]
        if len(self._queue) < count:
            keys = self._random.exponential(size=len(self._rows)) / (self.search.weights + 1e-200)
            keys[self.kept] = np.inf
            free = max(np.count_nonzero(keys < 1e100), min(count, len(keys) - len(self.kept)))
            self._queue = keys.argsort()[:free]
        drawn, self._queue = self._queue[:count], self._queue[count:]
        return drawn

    def softness(self, share: float) -> float:
        """Return a width for the loss's step, as a share of the rows' usual leaning."""
        return share * max(float(np.median(np.abs(self.search.leanings()))), 1e-3)

    def grow(self, count: int) -> None:
        """Keep that many more rows, each the best of a few."""
        while count:
            step = min(count, Q["batch"] // Q["add"])
            candidates = self._drawn(Q["add"] * step)
            swap.add_best(
                self.search, candidates, self._measured(candidates), self.softness(Q["soft"]), step
            )
            count -= step

    def improve(self, count: int, final: float, report: Callable[[float], None]) -> None:
        """Try that many candidates, while the loss sharpens to its final softness."""
        size = len(self.kept)
        count = min(count, 3 * (len(self._rows) - size))
        step = max(min(Q["batch"], count // 8), 1)
        near, near_block = np.zeros(0, np.intp), np.zeros((0, len(self._rows)), np.float32)
        for done in range(0, count, step):
            softness = self.softness(Q["soft"] * (final / Q["soft"]) ** (done / count))
            candidates = self._drawn(min(step, count - done))
            swap.try_swaps(self.search, candidates, self._measured(candidates), softness)
            report((done + step) / count)

    def judge(self, split: Split) -> Trial:
        leanings = self.search.leanings()[split.judges]
        confidences = (1 - leanings / np.hypot(leanings, self.softness(0.1))) / 2
        return split.trial(len(self.kept), (1 - np.sign(leanings)) / 2, confidences)


def choose_within(
    space: Space, rows: Rows, budget: Budget, workers: Workers, progress: Callable[[float], None]
) -> tuple[Rows, list[Trial]]:
    """Grow a set, judging sizes on held-out rows; then improve it on all. Tag order results."""
    rows = budgets.working_sample(
        rows, max(budget.n_bytes / (4 * (budget.size + Q["batch"]) + 100), 4 * budget.size)
    )
    values, split = RawValues(space, rows.examples, rows.tag_order, workers), Split(rows)
    learner = _Learner(rows, values, split.training_weights, budget.size)
    learner.put(best_of_each(rows.labels, rows.tags))
    stages, trials = [], []
    for size in budgets.sizes_up_to(len(learner.kept), budget.size, Q["grow"]):
        learner.grow(size - len(learner.kept))
        learner.improve(int(Q["sw"] * size), Q["soft"], lambda _: None)
        stages.append(learner.kept)
        trials.append(learner.judge(split))
        progress(0.3 * size / budget.size)
        if budget.is_automatic and budgets.has_levelled_off(trials):
            break

    kept = stages[budgets.best_size(trials) if budget.is_automatic else -1]
    left = int(Q["total"] * trials[-1].size) - learner.n_columns
    if len(kept) < trials[-1].size:
        learner = _Learner(rows, values, rows.weights, len(kept))
        learner.put(kept)
    learner.search.weights[:] = rows.weights / rows.weights.mean()
    learner.improve(
        min(left - len(kept), 60 * len(kept)), Q["end"], lambda share: progress(0.3 + 0.7 * share)
    )
    return rows.take(learner.kept[rows.tags[learner.kept].argsort()]), trials

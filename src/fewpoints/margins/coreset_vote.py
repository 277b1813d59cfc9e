"""All pairs' coresets as one voting model, within a cap on its rows if there is one."""

from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.margins import coreset
from fewpoints.margins.coreset import Classes, Coreset
from fewpoints.margins.one_vs_one import Progress, class_pairs
from fewpoints.margins.polytopes import Aim
from fewpoints.scans.decisions import Decisions, ranked
from fewpoints.scans.sample import Rows, Sample, best_of_each
from fewpoints.scans.workers import Workers
from fewpoints.spaces.kernels import Kernel

_MAX_STEPS = 200_000


class Vote(NamedTuple):
    """The pairs, and their rows: as positions in the sample, the kept ones in class order."""

    pairs: list[Coreset]
    kept: Array
    counted: Array
    n_support: Array
    # In LIBSVM's layout.
    weights: Array
    intercepts: Array

    @classmethod
    def of(cls, pairs: list[Coreset], rows: Rows) -> "Vote":
        kept = rows.positions(np.unique(np.concatenate([each.support for each in pairs])))
        counted = rows.positions(np.unique(np.concatenate([each.counted for each in pairs])))
        kept, n_classes = kept[rows.labels[kept].argsort(kind="stable")], rows.labels.max() + 1
        labels, order = rows.labels[kept], rows.tags[kept].argsort()
        weights, tags = np.zeros((n_classes - 1, len(kept))), rows.tags[kept[order]]
        for each, (first, second) in zip(pairs, class_pairs(n_classes), strict=True):
            places = order[tags.searchsorted(each.support)]
            weights[np.where(labels[places] == first, second - 1, first), places] = each.weights
        counts, intercepts = (
            np.bincount(labels, minlength=n_classes),
            [each.intercept for each in pairs],
        )
        return cls(pairs, kept, counted, counts.astype(np.int32), weights, np.array(intercepts))


class Election:
    """Finds votes on one sample."""

    def __init__(
        self, kernel: Kernel[Any], rows: Rows, aim: Aim, workers: Workers, progress: Progress
    ) -> None:
        self._kernel, self._rows, self._aim = kernel, rows, aim
        self._workers, self._progress = workers, progress

    def _classes(self, rows: Rows) -> Classes:
        kernel, sample = self._kernel, Sample(self._kernel, rows, self._workers)
        arithmetic, rounding = (
            kernel.arithmetic(rows.examples, "exact"),
            kernel.rounding(rows.examples),
        )
        return Classes(sample, arithmetic, rounding, lambda some: kernel.lengths(some.examples))

    def unlimited(self) -> Vote:
        """Search until every pair has its guarantee."""
        return Vote.of(
            coreset.find(self._classes(self._rows), self._aim, _MAX_STEPS, self._progress),
            self._rows,
        )

    def by_search(self, most: int) -> Vote:
        """Search, and keep at most that many rows."""
        classes, counted = self._classes(self._rows), np.zeros(0, np.intp)
        # A search that may finish keeps far fewer rows than it picks, so that is tried first.
        for picks in (2 * most + 16, most):
            pairs = coreset.find_within(classes, self._aim, _MAX_STEPS, picks, self._progress)
            vote = Vote.of(pairs, self._rows)
            counted = np.union1d(counted, vote.counted)
            if len(vote.kept) <= most:
                break
        return vote._replace(counted=counted)

    def by_first_rows(self, most: int) -> Vote:
        """Fit that many rows alone: the first of each class, and then the first of all."""
        rows = self._rows
        firsts = best_of_each(rows.labels, rows.tags)
        others = rows.tag_order[~np.isin(rows.tag_order, firsts)][: most - len(firsts)]
        some = np.append(firsts, others)
        pairs = coreset.find(self._classes(rows.take(some)), self._aim, _MAX_STEPS, lambda *_: None)
        # The distance between parts of the hulls still bounds the margin from above.
        pairs = [each._replace(lower=0.0, is_accurate=False) for each in pairs]
        return Vote.of(pairs, rows)._replace(counted=some)

    def within(self, most: int) -> Vote:
        """Return the search's vote, unless it has no margin and the first rows' does better.

        A search picks the worst rows first, so one that is cut short on noisy data can be
        worse than chance.
        """
        searched = self.by_search(most)
        if all(each.lower > 0 for each in searched.pairs) or any(
            each.touches for each in searched.pairs
        ):
            return searched
        return min(searched, self.by_first_rows(most), key=self._error)

    def _error(self, vote: Vote) -> float:
        rows, count = self._rows, len(vote.n_support)
        decisions = Decisions(self._kernel, rows.examples.take(vote.kept), *vote[3:])
        answers = decisions.of(
            rows.examples, lambda v: ranked(v, count).argmax(1), True, self._workers
        )
        return float(rows.weights @ (answers != rows.labels))

"""All pairs' coresets as one voting model, within a cap on its rows if there is one."""

from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.margins import coreset
from fewpoints.margins.coreset import Classes, Coreset
from fewpoints.margins.one_vs_one import Progress, class_pairs
from fewpoints.margins.polytopes import Aim
from fewpoints.scans.decisions import Decisions
from fewpoints.scans.mistakes import count_mistakes
from fewpoints.scans.sample import Rows, Sample
from fewpoints.spaces.kernels import Kernel

_MAX_STEPS = 200_000


class Vote(NamedTuple):
    """The pairs, the kept rows in class order, and the tags of all rows that they depend on."""

    pairs: list[Coreset]
    kept: Rows
    counted: Array
    n_support: Array
    # In LIBSVM's layout.
    weights: Array
    intercepts: Array

    @classmethod
    def of(cls, pairs: list[Coreset], sample: Sample) -> "Vote":
        kept = sample.fetch(np.unique(np.concatenate([each.support for each in pairs])))
        counted = np.unique(np.concatenate([each.counted for each in pairs]))
        tags = kept.tags
        kept = kept.take(kept.labels.argsort(kind="stable"))
        labels = kept.labels
        order = kept.tag_order
        n_classes = len(sample.sizes)
        weights = np.zeros((n_classes - 1, len(kept)))
        for each, (first, second) in zip(pairs, class_pairs(n_classes), strict=True):
            places = order[tags.searchsorted(each.support)]
            weights[np.where(labels[places] == first, second - 1, first), places] = each.weights
        counts = np.bincount(labels, minlength=n_classes)
        intercepts = [each.intercept for each in pairs]
        return cls(pairs, kept, counted, counts.astype(np.int32), weights, np.array(intercepts))


class Election:
    """Finds votes on one sample."""

    def __init__(self, kernel: Kernel[Any], sample: Sample, aim: Aim, progress: Progress) -> None:
        self._kernel, self._sample, self._aim, self._progress = kernel, sample, aim, progress

    def _classes(self, sample: Sample) -> Classes:
        kernel, form = self._kernel, sample.fetch(sample.first_tags(1)).examples
        arithmetic = kernel.arithmetic(form, "exact")
        rounding = kernel.rounding(form)
        return Classes(sample, arithmetic, rounding, lambda some: kernel.lengths(some.examples))

    def unlimited(self) -> Vote:
        """Search until every pair has its guarantee."""
        pairs = coreset.find(self._classes(self._sample), self._aim, _MAX_STEPS, self._progress)
        return Vote.of(pairs, self._sample)

    def by_search(self, most: int) -> Vote:
        """Search, and keep at most that many rows."""
        classes, counted = self._classes(self._sample), np.zeros(0, np.intp)
        # A search that may finish keeps far fewer rows than it picks, so that is tried first.
        for picks in (2 * most + 16, most):
            pairs = coreset.find_within(classes, self._aim, _MAX_STEPS, picks, self._progress)
            vote = Vote.of(pairs, self._sample)
            counted = np.union1d(counted, vote.counted)
            if len(vote.kept) <= most:
                break
        return vote._replace(counted=counted)

    def by_first_rows(self, most: int) -> Vote:
        """Fit that many rows alone: the first of each class, and then the first of all."""
        sample = self._sample
        firsts = sample.first_of_each_class()
        others = sample.first_tags(most)
        some = np.append(firsts, others[~np.isin(others, firsts)][: most - len(firsts)])
        few = Sample(self._kernel, sample.fetch(some), sample.workers)
        pairs = coreset.find(self._classes(few), self._aim, _MAX_STEPS, lambda *_: None)
        # The distance between parts of the hulls still bounds the margin from above.
        pairs = [each._replace(lower=0.0, is_accurate=False) for each in pairs]
        return Vote.of(pairs, few)._replace(counted=some)

    def within(self, most: int) -> Vote:
        """Return the search's vote, unless it has no margin and the first rows' does better.

        A search picks the worst rows first, so one that is cut short on noisy data can be
        worse than chance.
        """
        searched = self.by_search(most)
        has_margins = all(each.lower > 0 for each in searched.pairs)
        if has_margins or any(each.touches for each in searched.pairs):
            return searched
        return min(searched, self.by_first_rows(most), key=self._error)

    def _error(self, vote: Vote) -> float:
        kernel, workers = self._kernel, self._sample.workers
        rule = vote.kept.examples, vote.n_support, vote.weights, vote.intercepts
        return count_mistakes(
            self._sample, lambda examples: Decisions(kernel, *rule).winners(examples, workers)
        ).weight

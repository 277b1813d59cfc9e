"""How a model did on labelled rows, in a form that adds up over batches."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import accuracy_score

from fewpoints.estimators.certificate import Evidence
from fewpoints.estimators.training_print import Sighting
from fewpoints.labels import check_weights
from fewpoints.lazy.partitions import compute
from fewpoints.lazy.queries import on_each
from fewpoints.spaces.containers import NO_ROWS, is_lazy, refuse_lazy


class Outcomes(NamedTuple):
    """How often each label got each answer, and the rows' fingerprints."""

    counts: Counter[tuple[Any, Any]]
    seen: Sighting

    @classmethod
    def total(cls, parts: Iterable["Outcomes | None"]) -> "Outcomes":
        counts, sightings = Counter[tuple[Any, Any]](), list[Sighting]()
        for part in filter(None, parts):
            counts.update(part.counts)
            sightings = [Sighting.total([*sightings, part.seen])]
        if not sightings:
            raise ValueError(NO_ROWS)
        return cls(counts, sightings[0])

    def evidence(self, classes: list[Any]) -> tuple[Evidence, list[Any]]:
        """Return the counts for a hold-out bound, and their classes: those given, then new ones."""
        sizes, errors = Counter[Any](), Counter[Any]()
        for (label, answer), count in self.counts.items():
            sizes[label] += count
            errors[label] += count * (label != answer)
        known = list(dict.fromkeys([*classes, *sorted(sizes)]))
        by_class = [[sizes[label], 0, errors[label]] for label in known]
        return Evidence("holdout", sizes.total(), 0, errors.total(), by_class=by_class), known


def outcomes_of(model: Any, X: Any, y: Any) -> Outcomes:
    """Put labelled rows to a classifier, whether they are in memory or lazy."""
    if not is_lazy(X):
        return Outcomes.total([model._outcomes(X, y)])
    return Outcomes.total(compute(on_each(type(model)._outcomes, model, X, y)))


def accuracy_of(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return a classifier's accuracy on labelled rows, whether they are in memory or lazy."""
    if not is_lazy(X):
        refuse_lazy(y)
        return float(accuracy_score(y, model.predict(X), sample_weight=sample_weight))
    right, total = np.sum(
        [*filter(None, compute(on_each(_weigh, model, X, y, sample_weight))), (0, 0)], axis=0
    )
    if not total:
        raise ValueError("X has no row of positive weight.")
    return float(right / total)


def _weigh(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    answers = model.predict(X)
    weights = check_weights(sample_weight, len(answers))
    if not weights.any():
        return 0.0, 0.0
    return accuracy_score(y, answers, normalize=False, sample_weight=weights), weights.sum()

"""A model's answers to a batch of rows, and what adds up over batches."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from fewpoints.cli.measures import Facts
from fewpoints.compiled.jit import Array
from fewpoints.estimators.outcomes import Outcomes
from fewpoints.estimators.table import TableClassifier, classifier_of
from fewpoints.estimators.training_print import Sighting
from fewpoints.files.dataset import Dataset
from fewpoints.files.layout import Layout

_MOST_NOTES = 20


def names_of_classes(model: Any) -> list[str]:
    """Return a model's labels as a file spells them."""
    return [str(label) for label in model.classes_.tolist()]


def _prepared(model: Any, data: Dataset) -> tuple[Any, "Score"]:
    """Return the examples as the model's classifier sees them, and what was irregular in them."""
    missing = unknown = np.zeros(0, np.intp)
    if isinstance(model, TableClassifier):
        with data.naming_rows():
            table = model._parsed(data.X)
        X = model._encoder.transform(table)
        missing, unknown = model._encoder.irregular(table)
    else:
        is_matrix = data.layout.kind == "table" and not sparse.issparse(data.X)
        if is_matrix and (gaps := np.isnan(data.X)).any():
            # With the kept rows' medians, the model still depends on those rows alone.
            data = replace(data, X=np.where(gaps, np.median(model.prototypes_, axis=0), data.X))
            missing = gaps.sum(axis=0)
        X = data.named()
    counts = _by_column(missing, data.layout), _by_column(unknown, data.layout)
    return X, Score(len(data), data.notes, *counts)


def _by_column(counts: Array, layout: Layout) -> Counter[str]:
    """Return the counts that are not zero, by the names of their columns."""
    names = layout.names or [
        f"column {place + 1 + (place >= layout.label_position)}"
        for place in (layout.places if counts.any() else ())
    ]
    return Counter({name: n for name, n in zip(names, counts.tolist(), strict=False) if n})


def as_seen(model: Any, data: Dataset) -> Any:
    """Return the examples as the model's classifier sees them."""
    return _prepared(model, data)[0]


def answered(model: Any, data: Dataset) -> tuple[Array, "Score"]:
    """Return the model's labels, as text, and what was irregular in the rows."""
    X, score = _prepared(model, data)
    with data.naming_rows():
        return spelled(model, classifier_of(model).predict(X)), score


def spelled(model: Any, answers: Array) -> Array:
    """Return a model's answers as a file spells them."""
    return np.array(names_of_classes(model), object)[model.classes_.searchsorted(answers)]  # type: ignore[no-any-return]


@dataclass
class Score:
    """What was found in some rows. Adding two gives that of both."""

    n_rows: int = 0
    notes: tuple[str, ...] = ()
    # By column, the values that were missing, and those of no known category.
    missing: Counter[str] = field(default_factory=Counter)
    unknown: Counter[str] = field(default_factory=Counter)
    outcomes: Outcomes | None = None

    def __add__(self, other: "Score") -> "Score":
        notes = tuple(dict.fromkeys(self.notes + other.notes))[:_MOST_NOTES]
        both = self.outcomes, other.outcomes
        outcomes = Outcomes.total(both) if any(both) else None
        return Score(
            self.n_rows + other.n_rows,
            notes,
            self.missing + other.missing,
            self.unknown + other.unknown,
            outcomes,
        )

    @classmethod
    def total(cls, parts: Iterable["Score"]) -> "Score":
        return sum(parts, cls())

    @classmethod
    def of(cls, model: Any, data: Dataset) -> "Score":
        """Score labelled rows."""
        if not len(data):
            return cls()
        core = classifier_of(model)
        X, score = _prepared(model, data)
        with data.naming_rows():
            queries = core._queries(X)
            answers = spelled(model, core._predict(queries))
        space, kept = core._searcher
        counts = Counter(zip(data.y.tolist(), answers.tolist(), strict=True))
        return replace(score, outcomes=Outcomes(counts, Sighting.of(space, queries, kept)))

    @property
    def accuracy(self) -> float:
        assert self.outcomes
        n_right = sum(n for (label, answer), n in self.outcomes.counts.items() if label == answer)
        return n_right / self.n_rows

    def remarks(self) -> Facts:
        return {
            "notes": list(self.notes),
            "missing": dict(self.missing),
            "unknown": dict(self.unknown),
        }

    def require_known_labels(self, model: Any, file: str) -> Outcomes:
        """Return the outcomes, unless no label is the model's, as in a wrong column."""
        assert self.outcomes
        labels = [label for label, _ in self.outcomes.counts]
        classes = names_of_classes(model)
        if not set(labels) & set(classes):
            raise ValueError(
                f"{file} has labels such as {labels[0]!r}, and none of the model's, such as "
                f"{classes[0]!r}. Name the column of classes with --label."
            )
        return self.outcomes


def why_seen(model: Any, seen: Sighting) -> str | None:
    """Say why rows cannot count as unseen, if there is a reason."""
    if getattr(model, "fit_summary_", {}).get("rows_digest") == seen.digest:
        return "These are the rows that the model was fitted on, so they prove nothing."
    try:
        classifier_of(model)._training_print.refuse_overlap(seen)
    except ValueError:
        return "These rows include ones that the model was fitted on, so they prove nothing."
    return None

"""A model's answers to a batch of rows, and what adds up over batches."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fewpoints.cli.measures import Facts
from fewpoints.compiled.jit import Array
from fewpoints.estimators.outcomes import Outcomes
from fewpoints.estimators.table import TableClassifier, classifier_of
from fewpoints.estimators.training_print import Sighting
from fewpoints.files.dataset import Dataset

_MOST_NOTES = 20


def names_of_classes(model: Any) -> list[str]:
    """Return a model's labels as a file spells them."""
    return [str(label) for label in model.classes_.tolist()]


def _filled(model: Any, data: Dataset) -> tuple[Dataset, Array]:
    """Fill a table's gaps for a model with no preprocessing, and count them.

    The medians are those of the kept rows, so the model still depends on those alone.
    """
    X = data.X.to_numpy() if isinstance(data.X, pl.DataFrame) else data.X
    if data.layout.kind != "table" or sparse.issparse(X) or not (gaps := np.isnan(X)).any():
        return data, np.zeros(0, np.intp)
    X = np.where(gaps, np.median(model.prototypes_, axis=0), X)
    return replace(
        data,
        X=pl.from_numpy(X, data.X.columns, orient="row") if isinstance(data.X, pl.DataFrame) else X,
    ), gaps.sum(axis=0)


def as_seen(model: Any, data: Dataset) -> Any:
    """Return the examples as the model's classifier sees them."""
    with data.naming_rows():
        return (
            model.encode(data.X)
            if isinstance(model, TableClassifier)
            else _filled(model, data)[0].X
        )


def answers_to(model: Any, data: Dataset) -> Array:
    """Return the model's labels, as text."""
    X = as_seen(model, data)
    with data.naming_rows():
        return spelled(model, classifier_of(model).predict(X))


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
        notes, both = (
            tuple(dict.fromkeys(self.notes + other.notes))[:_MOST_NOTES],
            (self.outcomes, other.outcomes),
        )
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
    def unlabelled(cls, model: Any, data: Dataset) -> "Score":
        layout = data.layout
        names = layout.names or [
            f"column {place + 1 + (place >= layout.label_position)}" for place in layout.places
        ]
        with data.naming_rows():
            counts = (
                model.irregular(data.X)
                if isinstance(model, TableClassifier)
                else (_filled(model, data)[1], ())
            )
        missing, unknown = (
            +Counter(dict(zip(names, map(int, each), strict=False))) for each in counts
        )
        return cls(len(data), data.notes, missing, unknown)

    @classmethod
    def of(cls, model: Any, data: Dataset) -> "Score":
        """Score labelled rows."""
        if not len(data):
            return cls()
        core, X = classifier_of(model), as_seen(model, data)
        with data.naming_rows():
            queries = core._queries(X)
            answers = spelled(model, core._predict(queries))
        space, kept = core._searcher
        outcomes = Outcomes(
            Counter(zip(data.y, answers, strict=True)), Sighting.of(space, queries, kept)
        )
        return replace(cls.unlabelled(model, data), outcomes=outcomes)

    @property
    def accuracy(self) -> float:
        assert self.outcomes
        return (
            sum(n for (label, answer), n in self.outcomes.counts.items() if label == answer)
            / self.n_rows
        )

    def remarks(self) -> Facts:
        return {
            "notes": list(self.notes),
            "missing": dict(self.missing),
            "unknown": dict(self.unknown),
        }

    def require_known_labels(self, model: Any, file: str) -> Outcomes:
        """Return the outcomes, unless no label is the model's, as in a wrong column."""
        assert self.outcomes
        labels, classes = [label for label, _ in self.outcomes.counts], names_of_classes(model)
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

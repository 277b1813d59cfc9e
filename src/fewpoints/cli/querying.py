"""The commands that put rows to a saved model: ``predict`` and ``evaluate``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fewpoints.cli import measures
from fewpoints.cli.cluster import connected, on_dask, pieces_of
from fewpoints.cli.measures import Facts
from fewpoints.cli.options import Reading, Running
from fewpoints.cli.outputs import check_labels_output
from fewpoints.cli.scoring import Score, answered, names_of_classes, why_seen
from fewpoints.estimators.base import KeptRowsClassifier
from fewpoints.estimators.table import TableClassifier, classifier_of
from fewpoints.files.answers import Answers
from fewpoints.files.batches import batches
from fewpoints.files.contents import Contents
from fewpoints.files.dataset import Dataset
from fewpoints.files.formats import parquet
from fewpoints.files.layout import Layout
from fewpoints.files.model_file import load
from fewpoints.files.queries import query_data
from fewpoints.files.source import Source
from fewpoints.spaces import make_space
from fewpoints.spaces.parameters import share


def open_model(path: Path, jobs: int | None = None) -> Any:
    """Load a classifier."""
    model = load(path)
    if not isinstance(core := classifier_of(model), KeptRowsClassifier):
        raise ValueError(f"{path} holds a {type(model).__name__}, which gives no labels.")
    core.set_params(n_jobs=jobs)
    return model


def layout_of(model: Any) -> Layout:
    """Return what a model needs of a file. For one from Python, any label is taken to come last."""
    if hasattr(model, "file_layout_"):
        return Layout(**model.file_layout_)
    takes = classifier_of(model)._searcher[0].takes
    if takes in ("matrix", "objects"):
        raise ValueError("A file cannot hold what this model compares. Use it from Python.")
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    kept = model.prototypes_
    width = kept.shape[1] if getattr(kept, "ndim", 0) == 2 else 1
    if takes == "vectors" and sparse.issparse(kept):
        return Layout("sparse", width=width, label_position=width)
    layout = Layout("table", names, range(width), width, [False] * width, label_position=width)
    if takes != "vectors":
        is_text = [True] if takes == "strings" else []
        return layout._replace(kind=takes, is_text=is_text, has_one_length=width > 1)
    if isinstance(model, TableClassifier):
        return layout._replace(is_text=model._encoder.is_text.tolist())
    return layout


@dataclass(frozen=True)
class Queries:
    """A file, to be read as a model needs it."""

    source: Source
    layout: Layout
    classes: Sequence[str]
    as_rows: bool
    labelled: bool

    @classmethod
    def of(
        cls, source: Source, model: Any, layout: Layout, classes: Sequence[str], labelled: bool
    ) -> "Queries":
        """The model need not be fitted."""
        as_rows = make_space(*measures.metric_of(classifier_of(model))).takes == "vectors"
        return cls(source._replace(part="test"), layout, classes, as_rows, labelled)

    def interpret(self, contents: Contents) -> Dataset:
        return query_data(contents, self.layout, self.classes, self.as_rows, self.labelled)

    def each(
        self, function: Callable[[Dataset], Any], is_on_cluster: bool = False
    ) -> Iterator[Any]:
        """Yield a function of each batch of rows, in order."""
        pieces = pieces_of(self.source.name, is_on_cluster)
        if not pieces:
            return map(function, self._batches())

        def of_piece(piece: parquet.Piece) -> Any:
            return function(self.interpret(piece.read(self.source)))

        return on_dask(of_piece, pieces) if is_on_cluster else map(of_piece, pieces)

    def _batches(self) -> Iterator[Dataset]:
        source = self.source
        found = batches(source, self.interpret)
        try:
            first = next(found)
        except ValueError:
            # A plain list of strings has commas and quotation marks anywhere.
            wants_strings = self.layout.kind == "strings" and not self.labelled
            if not wants_strings or source.is_delimited or not Path(source.name).is_file():
                raise
            found = batches(source._replace(by_line=True), self.interpret)
            first = next(found)
            first = replace(first, notes=("Read each line as one string.", *first.notes))
        yield first
        yield from found


def _opened(
    path: Path, file: str, reading: Reading, running: Running, labelled: bool
) -> tuple[Any, Queries]:
    model = open_model(path, 1 if running.scheduler else running.jobs)
    source = Source(file, **reading._asdict())
    return model, Queries.of(source, model, layout_of(model), names_of_classes(model), labelled)


def predict_file(
    path: Path, file: str, reading: Reading, running: Running, output: Path | None, answers: Answers
) -> Facts:
    """Label each row. The labels wait in ``answers``, so that an error leaves none half written."""
    check_labels_output(output, path, file)
    model, queries = _opened(path, file, reading, running, labelled=False)
    score = Score()

    def answer(data: Dataset) -> tuple[Any, ...]:
        labels, remarks = answered(model, data)
        return data.contents.source.name, data.numbers, labels, remarks

    with connected(running.scheduler):
        for name, numbers, labels, part in queries.each(answer, bool(running.scheduler)):
            answers.add(None if Path(name) == Path(file) else name, numbers, labels)
            score += part
    if output is not None:
        answers.write(output)
    return {"n_rows": score.n_rows, **score.remarks(), "written": output and str(output)}


def evaluate_file(
    path: Path, file: str, reading: Reading, running: Running, confidence: float
) -> Facts:
    """Score the model, overall and in each class."""
    share("--confidence", confidence)
    model, queries = _opened(path, file, reading, running, labelled=True)
    facts: Facts = {}
    score = Score()

    def measure(data: Dataset) -> tuple[Facts, Score]:
        return measures.of_data(data), Score.of(model, data)

    with connected(running.scheduler):
        for about, part in queries.each(measure, bool(running.scheduler)):
            facts = facts or about
            score += part
    outcomes = score.require_known_labels(model, file)
    evidence, classes = outcomes.evidence(names_of_classes(model))
    overlap = why_seen(model, outcomes.seen)
    recalls = [1 - wrong / n for n, _, wrong in evidence.by_class if n]
    certificate = None if overlap else measures.of_certificate(evidence.certify(confidence, 1))
    return {
        **facts,
        **score.remarks(),
        "file": file,
        "n_rows": score.n_rows,
        "n_classes": len(recalls),
        "accuracy": score.accuracy,
        "balanced_accuracy": float(np.mean(recalls)),
        "certificate": certificate,
        "no_certificate": overlap,
        "classes": measures.of_classes(evidence, classes, None if overlap else confidence),
        "confusion": measures.of_confusion(outcomes.counts),
    }

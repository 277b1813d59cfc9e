"""The commands that put rows to a saved model: ``predict`` and ``evaluate``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fewpoints.cli import measures
from fewpoints.cli.measures import Facts
from fewpoints.cli.options import Reading
from fewpoints.cli.outputs import check_output
from fewpoints.estimators.base import KeptRowsClassifier
from fewpoints.estimators.certificate import Evidence
from fewpoints.estimators.table import TableClassifier, classifier_of, encoded
from fewpoints.files import formats
from fewpoints.files.atomic import replacing
from fewpoints.files.dataset import Dataset, query_data
from fewpoints.files.layout import Layout
from fewpoints.files.model_file import load
from fewpoints.files.source import Source
from fewpoints.files.spreadsheets import as_csv, as_workbook, guarded
from fewpoints.labels import confusion_counts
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
    takes, kept = classifier_of(model)._searcher[0].takes, model.prototypes_
    if takes in ("matrix", "objects"):
        raise ValueError("A file cannot hold what this model compares. Use it from Python.")
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    width = kept.shape[1] if getattr(kept, "ndim", 0) == 2 else 1
    if takes != "vectors":
        return Layout(takes, names, range(width), width, [True] * (takes == "strings"), width)
    if sparse.issparse(kept):
        return Layout("sparse", width=width, label_position=width)
    is_text = (
        model._encoder.is_text.tolist() if isinstance(model, TableClassifier) else [False] * width
    )
    return Layout("table", names, range(width), width, is_text, width)


def read_queries(
    file: str, reading: Reading, layout: Layout, classes: Sequence[str], model: Any, labelled: bool
) -> Dataset:
    """Read a file as a model needs it, fitted or not."""
    core = classifier_of(model)
    as_rows = (
        getattr(core, "kernel", None) is not None
        or make_space(core.metric, core.metric_params).takes == "vectors"
    )
    contents = formats.read(Source(file, **reading._asdict(), part="test"))
    return query_data(contents, layout, classes, as_rows, labelled)


def _queries(model: Any, file: str, reading: Reading, labelled: bool) -> Dataset:
    classes = model.classes_.astype(str).tolist()
    return read_queries(file, reading, layout_of(model), classes, model, labelled)


def digest_of(model: Any, data: Dataset) -> int:
    """Return a number that is the same for the same examples, in any order or format."""
    with data.naming_rows():
        return int(classifier_of(model)._queries(encoded(model, data.X)).fingerprints(True).sum())


def why_seen(model: Any, data: Dataset) -> str | None:
    """Say why rows cannot count as unseen, if there is a reason."""
    if getattr(model, "fit_summary_", {}).get("rows_digest") == digest_of(model, data):
        return "These are the rows that the model was fitted on, so they prove nothing."
    core = classifier_of(model)
    try:
        core._refuse_training_rows(core._queries(encoded(model, data.X)))
    except ValueError:
        return "These rows include ones that the model was fitted on, so they prove nothing."
    return None


def predict_file(
    path: Path, file: str, reading: Reading, output: Path | None, jobs: int | None
) -> Facts:
    """Label each row."""
    check_output(output, path, file)
    model = open_model(path, jobs)
    data = _queries(model, file, reading, labelled=False)
    answers = measures.answers_to(model, data).tolist()
    facts = {"n_rows": len(data), "notes": list(data.notes)} | measures.irregularities(model, data)
    if output is None:
        return facts | {"predictions": answers}
    suffix, rows = output.suffix.lower(), zip(data.numbers.tolist(), answers, strict=True)
    if suffix == ".xlsx":
        content = as_workbook([("row", "prediction"), *rows])
    elif suffix in (".csv", ".tsv"):
        safe = {label: guarded(label) for label in set(answers)}
        table = [("row", "prediction"), *((number, safe[label]) for number, label in rows)]
        content = as_csv(table, "," if suffix == ".csv" else "\t").encode()
    else:
        content = "".join(f"{label}\n" for label in answers).encode()
    with replacing(output) as written:
        written.write(content)
    return facts | {"written": str(output)}


def evaluate_file(
    path: Path, file: str, reading: Reading, confidence: float, jobs: int | None
) -> Facts:
    """Score the model, overall and in each class."""
    share("--confidence", confidence)
    model = open_model(path, jobs)
    data = _queries(model, file, reading, labelled=True)
    answers, overlap = measures.answers_to(model, data), why_seen(model, data)
    evidence, classes = Evidence.of_unseen(model.classes_.astype(str), data.y, answers)
    names, counts = confusion_counts(data.y, answers)
    return (
        measures.of_data(data)
        | measures.irregularities(model, data)
        | {
            "notes": list(data.notes),
            "accuracy": 1 - evidence.n_errors / len(data),
            "balanced_accuracy": float(
                np.mean([1 - wrong / n for n, _, wrong in evidence.by_class if n])
            ),
            "certificate": None
            if overlap
            else measures.of_certificate(evidence.certify(confidence, 1)),
            "no_certificate": overlap,
            "classes": measures.of_classes(evidence, classes, None if overlap else confidence),
            "confusion": {"labels": names.tolist(), "counts": counts.tolist()},
        }
    )

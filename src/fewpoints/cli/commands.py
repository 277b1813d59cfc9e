"""What the commands do: read, call the library, and return the text to print."""

import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewpoints import diagnosis
from fewpoints.cli.diagnose import describe
from fewpoints.cli.models import kind_of_input, parse_metric
from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.estimators.certificate import Evidence
from fewpoints.estimators.condensed import CondensedClassifier
from fewpoints.files.grid import Grid, Source, read_grid
from fewpoints.files.layout import Layout, query_columns, training_columns
from fewpoints.files.model_file import is_model_file, load, save
from fewpoints.files.table import Table

_NO_BOUND = "none; this model has one only with held-out rows."


def _examples(table: Table, columns: list[int], kind: str, names: Any) -> Any:
    if kind != "strings":
        values = table.numbers(columns)
        return pl.from_numpy(values, names, orient="row") if names and kind == "vectors" else values
    if len(columns) != 1:
        raise ValueError(
            f"The edit distance needs one column of text beside the label, but "
            f"{table.grid.source.name} has {len(columns)}."
        )
    return table.text(columns[0])


@contextmanager
def _naming_rows(table: Table, rows: Array) -> Iterator[None]:
    """Restate an error about one of ``rows`` in terms of the file."""
    try:
        yield
    except RowError as error:
        raise ValueError(f"{table.locate(rows[error.row])} {error.problem}") from None


def _check_output(output: Path) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"Cannot save to {output}: name a file in a folder that exists.")
    if output.is_file() and output.stat().st_size and not is_model_file(output):
        raise ValueError(
            f"Saving would overwrite {output}, which is no model. Choose another name."
        )


def _notes(grid: Grid) -> list[str]:
    return [f"Skipped row {number}, which looks like a title." for number in grid.titles]


def fit(
    model: Any,
    source: Source,
    label: str | None,
    holdout: float,
    output: Path | None,
) -> str:
    """Fit on all but a random share of the rows, and report on that share."""
    if not 0 <= holdout < 1:
        raise ValueError(f"--holdout must be at least 0 and below 1, not {holdout}.")
    if output is not None:
        _check_output(output)
    kind = kind_of_input(model)
    grid = read_grid(source)
    table, column, features, layout = training_columns(grid, label, kind != "strings")
    X, y = _examples(table, features, kind, layout.names), table.labels(column)

    order = np.random.default_rng(model.random_state).permutation(len(y))
    unseen, training = map(np.sort, np.split(order, [int(holdout * len(y))]))
    with _naming_rows(table, training), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model.fit(X[training], y[training])

    def errors_on(rows: Array) -> int:
        with _naming_rows(table, rows):
            return int(np.count_nonzero(model.predict(X[rows]) != y[rows]))

    evidence = [model._evidence] if model._evidence else []
    n_wrong = evidence[0].n_errors if evidence else errors_on(training)
    accuracy = f"{1 - n_wrong / len(training):.2%} on the training rows"
    if len(unseen):
        evidence.append(tested := Evidence("holdout", len(unseen), 0, errors_on(unseen)))
        accuracy = (
            f"{1 - tested.n_errors / len(unseen):.2%} on {len(unseen):,} held-out rows; {accuracy}"
        )
    # The best of the bounds is shown, and that choice is paid for.
    bounds = [each.certify(0.95, len(evidence)) for each in evidence]
    certificate = min(bounds, key=lambda each: each.error_bound, default=_NO_BOUND)

    if output is not None:
        model.table_layout_ = layout._asdict()
        save(model.set_params(verbose=0, n_jobs=None), output)
    kept = len(model.support_)
    notes = _notes(grid)
    if len(features) + 1 < grid.cells.width:
        notes.append("Skipped the unnamed first column, which looks like a row index.")
    report = [
        *(("Note", note) for note in notes),
        *(("Warning", str(each.message)) for each in caught),
        ("Read", f"{len(y):,} rows, {len(features):,} features, {len(set(y)):,} classes"),
        ("Label", table.title(column)),
        ("Rows kept", f"{kept:,} of {len(training):,} ({kept / len(training):.1%})"),
        ("Accuracy", accuracy),
        ("Error bound", str(certificate)),
        ("Model", "not saved; add -o MODEL to keep it" if output is None else f"saved to {output}"),
    ]
    return "\n".join(
        textwrap.fill(text, 88, initial_indent=f"{name + ':':13}", subsequent_indent=" " * 13)
        for name, text in report
    )


def diagnose(source: Source, label: str | None, metrics: list[str], **options: Any) -> str:
    """Return what each distance makes of a labelled table."""
    models = {
        text: CondensedClassifier(metric=name, metric_params=params)
        for text, (name, params) in zip(metrics, map(parse_metric, metrics), strict=True)
    }
    grid, found = read_grid(source), {}
    for text, model in models.items():
        kind = kind_of_input(model)
        table, column, features, layout = training_columns(grid, label, kind != "strings")
        X, y = _examples(table, features, kind, layout.names), table.labels(column)
        with _naming_rows(table, np.arange(len(y))):
            found[text] = diagnosis.diagnose(
                X, y, metric=model.metric, metric_params=model.metric_params, **options
            )
    return describe(found, y, table.locate)


def _layout_of(model: Any, kind: str, names: list[str] | None, grid: Grid) -> Layout:
    if hasattr(model, "table_layout_"):
        return Layout(**model.table_layout_)
    # The model was saved from Python, so any label is taken to come last.
    if kind == "strings":
        count = 1
    elif isinstance(model.prototypes_, list):  # Series of any length.
        count = grid.cells.width
    else:
        count = model.prototypes_.shape[1]
    return Layout(names, count, label_position=count)


def predict(path: Path, source: Source, jobs: int | None) -> str:
    """Return a label for each row, one to a line."""
    model = load(path).set_params(n_jobs=jobs)
    kind = kind_of_input(model)
    grid = read_grid(source)
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    layout = _layout_of(model, kind, names, grid)
    table, columns = query_columns(
        grid, layout, model.classes_.astype(str).tolist(), kind != "strings"
    )
    X = _examples(table, columns, kind, names)
    notes = _notes(grid)
    if (gaps := np.flatnonzero(np.diff(grid.numbers[int(table.has_header) :]) > 1)).size:
        notes.append(f"{table.locate(gaps[0])} is followed by a blank row. Those get no label.")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    with _naming_rows(table, np.arange(len(X))):
        return "\n".join(map(str, model.predict(X).tolist()))

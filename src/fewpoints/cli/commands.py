"""What the commands do: read, call the library, and return the text to print."""

import json
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.estimators.certificate import Certificate, Evidence
from fewpoints.estimators.condensed import CondensedClassifier
from fewpoints.files.grid import read_grid
from fewpoints.files.layout import Layout, query_columns, training_columns
from fewpoints.files.model_file import load, save
from fewpoints.files.table import Table
from fewpoints.spaces import make_space


class Source(NamedTuple):
    """A table to read, and what the user has said about its form."""

    name: str
    header: bool | None
    decimal_comma: bool
    encoding: str


def configure(
    metric: str, params: list[str], method: str, prune: bool, seed: int, jobs: int | None
) -> CondensedClassifier:
    """Return an unfitted model."""
    return CondensedClassifier(
        method.lower(),
        metric=metric.lower(),
        metric_params=dict(map(_parse_param, params)) or None,
        prune=prune,
        random_state=seed,
        n_jobs=jobs,
        verbose=sys.stderr.isatty(),
    )


def _parse_param(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key.strip(), json.loads(value.lower())
    except ValueError:
        raise ValueError(
            f"--param takes KEY=VALUE with a number, true or false, not {text!r}."
        ) from None


def _kind_of_input(model: CondensedClassifier) -> str:
    kind = make_space(model.metric, model.metric_params).takes
    if kind not in ("vectors", "series", "strings"):
        raise ValueError(f"A CSV file cannot hold what {model.metric!r} needs. Use it from Python.")
    return kind


def _examples(table: Table, columns: list[int], kind: str, source: Source, names: Any) -> Any:
    if kind != "strings":
        values = table.numbers(columns, source.decimal_comma)
        return pl.from_numpy(values, names, orient="row") if names and kind == "vectors" else values
    if len(columns) != 1:
        raise ValueError(
            f"The edit distance needs one column of text beside the label, but {source.name} "
            f"has {len(columns)}."
        )
    return table.text(columns[0])


@contextmanager
def _naming_rows(table: Table, rows: Array) -> Iterator[None]:
    """Restate an error about one of ``rows`` in terms of the file."""
    try:
        yield
    except RowError as error:
        raise ValueError(f"{table.locate(rows[error.row])} {error.problem}") from None


def _check_output(output: Path | None, source: Source) -> None:
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"Cannot save to {output}: name a file in a folder that exists.")
    if output.exists() and Path(source.name).exists() and output.samefile(source.name):
        raise ValueError(f"Saving to {output} would overwrite the data. Choose another name.")


def fit(
    model: CondensedClassifier,
    source: Source,
    label: str | None,
    holdout: float,
    output: Path | None,
) -> str:
    """Fit on all but a random share of the rows, and report on that share."""
    if not 0 <= holdout < 1:
        raise ValueError(f"--holdout must be at least 0 and below 1, not {holdout}.")
    _check_output(output, source)
    kind = _kind_of_input(model)
    grid = read_grid(source.name, source.encoding)
    table, column, features, layout = training_columns(
        grid, label, source.header, kind != "strings"
    )
    X, y = _examples(table, features, kind, source, layout.names), table.labels(column)

    order = np.random.default_rng(model.random_state).permutation(len(y))
    unseen, training = map(np.sort, np.split(order, [int(holdout * len(y))]))
    with _naming_rows(table, training):
        model.fit(X[training], y[training])
    certificate = model.certificate(n_settings=2 if len(unseen) else 1)
    accuracy = f"{1 - certificate.n_errors / len(training):.2%} on the training rows"
    if len(unseen):
        with _naming_rows(table, unseen):
            tested = _certify_held_out(model, X[unseen], y[unseen])
        accuracy = (
            f"{1 - tested.n_errors / len(unseen):.2%} on {len(unseen):,} held-out rows; {accuracy}"
        )
        certificate = min(certificate, tested, key=lambda each: each.error_bound)

    if output is not None:
        model.table_layout_ = asdict(layout)
        save(model.set_params(verbose=0, n_jobs=None), output)
    kept = len(model.support_)
    notes = list(grid.notes)
    if len(features) + 1 < grid.cells.width:
        notes.append("Skipped the unnamed first column, which looks like a row index.")
    report = [
        *(("Note", note) for note in notes),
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


def _certify_held_out(model: CondensedClassifier, X: Any, y: Array) -> Certificate:
    # Two settings, because the better of this and the compression bound is shown.
    errors = int(np.count_nonzero(model.predict(X) != y))
    return Evidence("holdout", len(y), 0, errors).certify(0.95, n_settings=2)


def predict(path: Path, source: Source, jobs: int | None) -> str:
    """Return a label for each row, one to a line."""
    model = load(path).set_params(n_jobs=jobs)
    kind = _kind_of_input(model)
    grid = read_grid(source.name, source.encoding)
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    if hasattr(model, "table_layout_"):
        layout = Layout(**model.table_layout_)
    else:  # Saved from Python.
        count = (
            1
            if kind == "strings"
            else getattr(model.prototypes_, "shape", (0, grid.cells.width))[1]
        )
        layout = Layout(names, count, label_position=count)
    table, columns = query_columns(grid, layout, source.header, kind != "strings")
    X = _examples(table, columns, kind, source, names)
    for note in grid.notes:
        print(f"Note: {note}", file=sys.stderr)
    with _naming_rows(table, np.arange(len(X))):
        return "\n".join(map(str, model.predict(X).tolist()))

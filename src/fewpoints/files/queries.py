"""From a file's contents to the examples that a fitted model needs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from fewpoints.files import label_column
from fewpoints.files.conform import conform
from fewpoints.files.contents import Collection, Contents, Grid
from fewpoints.files.dataset import Dataset, examples_of, labels_of
from fewpoints.files.layout import Columns, Layout
from fewpoints.files.matching import query_columns
from fewpoints.files.source import MOST_COLUMNS


def query_data(
    contents: Contents, layout: Layout, classes: Sequence[str], as_rows: bool, labelled: bool
) -> Dataset:
    """Read examples as a model needs them, with their labels if asked."""
    if isinstance(contents, Grid):
        data, labels = _query_table(contents, layout, classes, as_rows, labelled)
    else:
        assert isinstance(contents, Collection)
        data = _query_collection(contents, layout, as_rows)
        labels = labels_of(contents) if labelled else None
    if labels is None:
        return data
    return replace(data, y=label_column.for_testing(labels, data.label_title, data.locate, classes))


def _query_table(
    grid: Grid, layout: Layout, classes: Sequence[str], as_rows: bool, labelled: bool
) -> tuple[Dataset, pl.Series | None]:
    if layout.kind == "sparse" and not layout.places:
        layout = layout._replace(places=range(min(layout.width, MOST_COLUMNS + 1)))
    columns = query_columns(grid, layout, classes)
    data = examples_of(columns, layout, as_rows, list(_notes(columns, layout)))
    if not labelled:
        return data, None
    if columns.label is None:
        wanted = f"called {layout.label_name!r}" if layout.label_name else "of the model's labels"
        raise ValueError(
            f"{grid.source.name} has no column {wanted}. Name the labels with --label."
        )
    return data, columns.table.text(columns.label)


def _query_collection(contents: Collection, layout: Layout, as_rows: bool) -> Dataset:
    X, notes, name = contents.examples, contents.notes, contents.source.name
    if contents.format == "LIBSVM" and layout.width:
        X, remarks = _as_wide_as(contents, layout)
        notes += remarks
    data = Dataset(contents, layout, X, contents.numbers, notes, None, contents.label_title)
    with data.naming_rows():
        X = conform(X, layout.kind, as_rows, name)
    if as_rows and X.shape[1] != (width := len(layout.places) or layout.width):
        raise ValueError(f"{name} has {X.shape[1]:,} features, but the model needs {width:,}.")
    return replace(data, X=X)


def _as_wide_as(contents: Collection, layout: Layout) -> tuple[Any, tuple[str, ...]]:
    """Return the rows of a LIBSVM file, which says neither how wide it is nor where it begins."""
    X, source = contents.examples.copy(), contents.source
    first = layout.first_index if source.first_index is None else source.first_index
    has_zero = X.indices.min(initial=1) == 0
    seems_from_one = not has_zero and X.shape[1] == layout.width + 1
    if (first == 1 and has_zero) or (first == 0 and seems_from_one and source.first_index is None):
        raise ValueError(
            f"{source.name} seems to number its features from {1 - first}, where {first} was "
            f"expected. Pass --first-index {1 - first} if it does."
        )
    X.resize(X.shape[0], max(X.shape[1], first + layout.width))
    known = X[:, first : first + layout.width]
    note = "Left out the values of features that the model has never seen."
    return known, (note,) if known.nnz < X.nnz else ()


def _notes(columns: Columns, layout: Layout) -> Iterator[str]:
    table, width = columns.table, len(columns.features)
    if len(blanks := table.grid.blanks):
        yield f"{table.grid.place(blanks[0])} is blank. Such rows get no label."
    if not layout.names and any(table.names) and width > 1 and layout.kind == "table":
        yield "The model knows no names of columns, so they are matched by position."
    if layout.has_one_length and 1 < width != len(layout.places):
        yield f"These series have {width:,} steps, and the model's have {len(layout.places):,}."

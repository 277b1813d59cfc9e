"""From a file's contents to the examples and labels that a model takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.files import label_column
from fewpoints.files.conform import conform
from fewpoints.files.contents import Collection, Contents, Grid, Kind
from fewpoints.files.layout import (
    Columns,
    Layout,
    find_column,
    is_identifier,
    names_of,
    query_columns,
    training_columns,
)
from fewpoints.files.numerals import hold_numbers
from fewpoints.files.table import Table
from fewpoints.spaces import take


class Choices(NamedTuple):
    """What the user has said of a training file's columns."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore_case: bool | None = None


@dataclass(frozen=True)
class Dataset:
    """Examples, with their labels if those were wanted, and where each came from."""

    contents: Contents
    layout: Layout
    X: Any
    numbers: Array
    notes: tuple[str, ...]
    y: Any = None
    label_title: str = ""
    header_rows: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def locate(self, row: int) -> str:
        """Return how messages refer to an example."""
        return self.contents.place(self.numbers[row])

    def take(self, rows: Array) -> "Dataset":
        """Return some of the examples."""
        y = None if self.y is None else self.y[rows]
        return replace(self, X=take(self.X, rows), y=y, numbers=self.numbers[rows])

    def extract(self) -> bytes:
        """Return a file in the same format, with just these examples."""
        return self.contents.extract(np.union1d(self.numbers, self.header_rows).astype(np.intp))

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Restate an error about one of the examples in terms of the file."""
        try:
            yield
        except RowError as error:
            raise ValueError(f"{self.locate(error.row)} {error.problem}") from None


def training_data(contents: Contents, choices: Choices, wanted: Kind | None) -> Dataset:
    """Read labelled examples, as the kind that a distance wants, or else as what they seem."""
    if isinstance(contents, Grid):
        data, labels = _training_table(contents, choices, wanted)
    else:
        assert isinstance(contents, Collection)
        data, labels = _training_collection(contents, choices, wanted)
    is_named = contents.source.label is not None
    y = label_column.for_training(
        labels, data.label_title, data.locate, is_named, choices.ignore_case
    )
    return replace(data, y=y)


def _kind(natural: Kind, wanted: Kind | None) -> Kind:
    """Return what examples are taken as. Any distance between rows wants a "table"."""
    if wanted is None or (natural == "sparse" and wanted in ("table", "histograms")):
        return natural
    return natural if wanted == "table" and natural in ("series", "histograms") else wanted


def _training_collection(
    contents: Collection, choices: Choices, wanted: Kind | None
) -> tuple[Dataset, pl.Series]:
    if choices.ignore or choices.categorical:
        raise ValueError(f"{contents.source.name} has no columns for --ignore or --categorical.")
    labels, kind = _labels_of(contents), _kind(contents.kind or "table", wanted)
    X, first_index = contents.examples, 0
    if contents.format == "LIBSVM":
        first_index = int(X.indices.min(initial=1) > 0)
        X = X[:, first_index:]
    data = Dataset(contents, Layout(kind), X, contents.numbers, contents.notes)
    with data.naming_rows():
        X = conform(X, kind, wanted in ("table", "histograms"), contents.source.name)
    width = X.shape[1] if getattr(X, "ndim", 0) == 2 else 1
    places = [] if kind == "sparse" else list(range(width))
    layout = Layout(
        kind, None, places, width, [True] * (kind == "strings"), width, None, first_index
    )
    return replace(data, X=X, layout=layout, label_title=contents.label_title), labels


def _labels_of(contents: Collection) -> pl.Series:
    if contents.labels is None:
        raise ValueError(f"{contents.source.name} has no labels in {contents.label_title}.")
    return contents.labels


def _training_table(grid: Grid, choices: Choices, wanted: Kind | None) -> tuple[Dataset, pl.Series]:
    (table, label, others), has_index = training_columns(grid, wanted == "strings")
    assert label is not None
    ignored, categorical = (
        {find_column(table.grid, name)[0] for name in each} for each in choices[:2]
    )
    features = [each for each in others if each not in ignored]
    notes = ["Skipped the unnamed first column, which looks like a row index."] * has_index
    is_text, natural = dict[int, bool](), grid.kind or "table"
    if len(features) == 1 and table.is_nested(features[0]) and wanted != "strings":
        natural = "sets" if (table.names[features[0]] or "").lower() == "points" else "series"
    elif features and _kind(natural, wanted) in ("table", "strings"):
        numeric = dict(zip(features, hold_numbers(table.part(features)), strict=True))
        is_text = {each: each in categorical or not numeric[each] for each in features}
        features, skipped = _informative(table, is_text, categorical, wanted)
        notes += skipped
        if len(features) == 1 and is_text[features[0]] and not categorical and wanted is None:
            natural = "strings"
    if not features:
        raise ValueError(
            " ".join([f"{grid.source.name} has no column left to learn from.", *notes[:3]])
        )
    kind = _kind(natural, wanted)
    layout = Layout(
        kind,
        names_of(table, features),
        np.searchsorted(others, features).tolist(),
        len(others),
        [kind == "strings" or is_text[each] for each in features] if is_text else [],
        sum(each < label for each in others),
        table.names[label],
    )
    data = _examples(
        Columns(table, label, features), layout, wanted in ("table", "histograms"), notes
    )
    return data, table.text(label)


def _informative(
    table: Table, is_text: dict[int, bool], insisted: set[int], wanted: Kind | None
) -> tuple[list[int], list[str]]:
    """Return the columns that are neither empty nor mere names of rows, with notes on the rest."""
    reasons = {}
    for column, text in is_text.items():
        cells = table.body(column)
        if cells.null_count() == len(cells):
            reasons[column] = "it is empty"
        elif column not in insisted and is_identifier(table, column, not text):
            reasons[column] = "its values hardly ever recur" if text else "it numbers the rows"
    texts = [column for column in reasons if is_text[column] and table.body(column).count()]
    # Where all else is of no use, a column of free text is the example itself.
    if texts and (wanted == "strings" or (wanted is None and len(reasons) == len(is_text))):
        del reasons[max(texts, key=lambda column: table.text(column).str.len_bytes().sum())]
    notes = [f"Skipped {table.title(column)}: {reason}." for column, reason in reasons.items()]
    return [column for column in is_text if column not in reasons], notes


def _examples(columns: Columns, layout: Layout, as_rows: bool, notes: Sequence[str]) -> Dataset:
    table, label, features = columns
    grid, name = table.grid, table.grid.source.name
    titles = [f"Skipped row {number}, which looks like a title." for number in grid.titles]
    if layout.kind == "strings":
        if len(features) != 1:
            raise ValueError(
                f"The edit distance needs one column of text beside the label, but {name} has "
                f"{len(features)}. Leave out the others with --ignore."
            )
        X: Any = table.text(features[0]).fill_null("").to_numpy()
    elif len(features) == 1 and not any(layout.is_text) and table.is_nested(features[0]):
        X = table.nested(features[0])
    elif layout.kind == "table" and layout.is_text:
        X = _frame(table, features, layout)
    else:
        X = table.matrix(features)
    title, header = (
        "" if label is None else table.title(label),
        grid.numbers[: int(table.has_header)],
    )
    data = Dataset(
        grid, layout, X, table.numbers, (*grid.notes, *titles, *notes), None, title, tuple(header)
    )
    with data.naming_rows():
        return replace(data, X=conform(X, layout.kind, as_rows, name))


def _frame(table: Table, features: list[int], layout: Layout) -> Any:
    """Return numbers and categories: as a data frame if they have names, else as an array."""
    numeric = [each for each, text in zip(features, layout.is_text, strict=True) if not text]
    matrix = table.matrix(numeric, advises=True) if numeric else np.zeros((0, 0))
    if len(numeric) == len(features):
        return pl.from_numpy(matrix, layout.names, orient="row") if layout.names else matrix
    numbers = iter(matrix.T)
    columns = [
        table.text(each) if text else pl.Series(next(numbers))
        for each, text in zip(features, layout.is_text, strict=True)
    ]
    if layout.names:
        return pl.DataFrame(dict(zip(layout.names, columns, strict=True)))
    return np.column_stack([column.to_numpy().astype(object) for column in columns])


def query_data(
    contents: Contents, layout: Layout, classes: Sequence[str], as_rows: bool, labelled: bool
) -> Dataset:
    """Read examples as a model needs them, with their labels if asked."""
    name = contents.source.name
    if isinstance(contents, Grid):
        if layout.kind == "sparse" and not layout.places:
            layout = layout._replace(places=range(min(layout.width, contents.cells.width)))
        columns = query_columns(contents, layout, classes)
        data = _examples(columns, layout, as_rows, ())
        if labelled and columns.label is None:
            wanted = (
                f"called {layout.label_name!r}" if layout.label_name else "of the model's labels"
            )
            raise ValueError(f"{name} has no column {wanted}. Name the labels with --label.")
        labels = (
            columns.table.text(columns.label) if labelled and columns.label is not None else None
        )
        if contents.names is None and (gaps := np.flatnonzero(np.diff(data.numbers) > 1)).size:
            note = f"{data.locate(gaps[0])} is followed by a blank row. Those get no label."
            data = replace(data, notes=(*data.notes, note))
    else:
        assert isinstance(contents, Collection)
        data = _query_collection(contents, layout, as_rows)
        labels = _labels_of(contents) if labelled else None
    if labels is None:
        return data
    return replace(data, y=label_column.for_testing(labels, data.label_title, data.locate, classes))


def _query_collection(contents: Collection, layout: Layout, as_rows: bool) -> Dataset:
    X, notes, name = contents.examples, contents.notes, contents.source.name
    if contents.format == "LIBSVM" and layout.width:
        # Such a file does not say how wide it is.
        known, total = slice(layout.first_index, layout.first_index + layout.width), X.nnz
        X = X.copy()
        X.resize(X.shape[0], max(X.shape[1], known.stop))
        if n_unknown := total - (X := X[:, known]).nnz:
            notes += (f"Left out {n_unknown:,} values of features that the model has never seen.",)
    data = Dataset(contents, layout, X, contents.numbers, notes, None, contents.label_title)
    with data.naming_rows():
        X = conform(X, layout.kind, as_rows, name)
    if as_rows and X.shape[1] != (width := len(layout.places) or layout.width):
        raise ValueError(f"{name} has {X.shape[1]:,} features, but the model needs {width:,}.")
    if layout.names and layout.kind == "table":
        X = pl.from_numpy(X, layout.names, orient="row")
    return replace(data, X=X)

"""Examples that were read from a file, and building them from its columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.files.conform import conform
from fewpoints.files.contents import Collection, Contents
from fewpoints.files.layout import Columns, Layout
from fewpoints.files.table import Table
from fewpoints.spaces import joined, take

_TEXT_ADVICE = " Mend it, or name the column in --categorical or --ignore."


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

    def detached(self) -> "Dataset":
        """Return the examples without the rest of their file, so that they are light to send."""
        own = self.contents
        bare = Contents(
            source=own.source,
            format=own.format,
            numbers=own.numbers[:0],
            extract=bytes,
            row_noun=own.row_noun,
        )
        return replace(self, contents=bare)

    def joined(self, other: "Dataset") -> "Dataset":
        """Return these labelled examples, and then the others."""
        return replace(
            self,
            X=joined([self.X, other.X]),
            y=np.append(self.y, other.y),
            numbers=np.append(self.numbers, other.numbers),
        )

    def named(self) -> Any:
        """Return ``X``, as a data frame if it is a table with names. That is slow if it is wide."""
        names = self.layout.names
        is_matrix = self.layout.kind == "table" and isinstance(self.X, np.ndarray)
        if is_matrix and names and self.layout.is_text and len(names) == self.X.shape[1]:
            return pl.from_numpy(self.X, names, orient="row")
        return self.X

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


def labels_of(contents: Collection) -> pl.Series:
    """Return a collection's labels, which it must have."""
    if contents.labels is None:
        raise ValueError(f"{contents.source.name} has no labels in {contents.label_title}.")
    return contents.labels


def examples_of(columns: Columns, layout: Layout, as_rows: bool, notes: Sequence[str]) -> Dataset:
    """Return the features as examples of the layout's kind; with ``as_rows``, as a matrix."""
    table, label, features = columns
    grid, name = table.grid, table.grid.source.name
    if layout.kind != "series":  # Only series may end early.
        table.check_reach(features)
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
        X = _numbers_and_categories(table, features, layout)
    else:
        X = table.matrix(features)
    data = Dataset(
        grid,
        layout,
        X,
        table.numbers,
        notes=(*grid.notes, *titles, *notes),
        label_title="" if label is None else table.title(label),
        header_rows=(grid.numbers[0],) if table.has_header else (),
    )
    with data.naming_rows():
        return replace(data, X=conform(X, layout.kind, as_rows, name))


def _numbers_and_categories(table: Table, features: list[int], layout: Layout) -> Any:
    """Return a matrix if all is numbers; else a data frame, or without names an array."""
    categories = list(compress(features, layout.is_text))
    if not categories:
        return table.matrix(features, _TEXT_ADVICE)
    columns: dict[int, pl.Series] = {}
    if numeric := [each for each, text in zip(features, layout.is_text, strict=True) if not text]:
        matrix = table.matrix(numeric, _TEXT_ADVICE)
        columns.update(zip(numeric, map(pl.Series, matrix.T), strict=True))
    columns.update(zip(categories, table.texts(categories), strict=True))
    if layout.names:
        named = zip(features, layout.names, strict=True)
        return pl.DataFrame([columns[each].alias(name) for each, name in named])
    return np.column_stack([columns[each].to_numpy().astype(object) for each in features])

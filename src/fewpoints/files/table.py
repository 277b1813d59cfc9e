"""From a grid of cells to examples, with errors that name the cell."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Grid
from fewpoints.files.numerals import to_floats

_TEXT_ADVICE = " Mend it, or name the column in --categorical or --ignore."


@dataclass(frozen=True)
class Table:
    """A grid whose first row is, or is not, a header."""

    grid: Grid
    has_header: bool

    def __post_init__(self) -> None:
        if len(self.grid.cells) <= self.has_header:
            raise ValueError(f"{self.grid.source.name} has a header but no rows.")
        if self.grid.titles and not self.has_header:
            raise ValueError(
                f"{self.grid.place(self.grid.titles[0])} is neither a header nor a full row. "
                "Remove it, or say what it is with --no-header or --separator."
            )

    @cached_property
    def names(self) -> tuple[str | None, ...]:
        """Each column's heading, if it has one."""
        has_names = self.has_header or self.grid.names is not None
        return self.grid.first if has_names else (None,) * self.grid.cells.width

    @property
    def numbers(self) -> Array:
        """Each row's number in the file."""
        return self.grid.numbers[int(self.has_header) :]

    def title(self, column: int) -> str:
        """Return how messages refer to a column."""
        name = self.names[column]
        return f"column {name!r}" if name else f"column {column + 1}"

    def body(self, column: int) -> pl.Series:
        """Return a column's cells below the header."""
        return self.grid.cells.to_series(column).slice(int(self.has_header))

    def part(self, columns: Sequence[int]) -> pl.DataFrame:
        """Return several columns' cells below the header."""
        return self.grid.cells[int(self.has_header) :, list(columns)]

    def has_index(self) -> bool:
        """Tell whether the first column is the row index that pandas and R write out."""
        if not self.has_header or self.names[0] is not None:
            return False
        cells = self.body(0)
        is_whole = cells.str.contains(r"^\d+$").all()
        return is_whole or (
            cells.is_unique().all() and not cells.str.contains(r"^[+-]?\d*[.,]\d+").any()
        )

    def check_reach(self, columns: Sequence[int]) -> None:
        """Raise for a row that ends before one of the columns."""
        if (last := self.body(max(columns))).has_nulls():
            self.grid.check_width(int(last.name.removeprefix("column_")) + 1)

    def text(self, column: int) -> pl.Series:
        """Return a column as text, with whole numbers written whole."""
        cells = self.body(column)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise ValueError(
                f"In {self.grid.source.name}, {self.title(column)} holds {cells.dtype} values, "
                "which are neither numbers nor text. Leave it out with --ignore."
            )
        return as_text(cells)

    def matrix(self, columns: Sequence[int], advises: bool = False) -> Array:
        """Return columns as numbers, with NaN for gaps."""
        cells = self.part(columns)
        declared = [
            each.name for each in cells if not (each.dtype.is_numeric() or each.dtype == pl.String)
        ]
        if declared:
            cells = cells.with_columns(
                self.text(columns[cells.columns.index(name)]) for name in declared
            )
        values, strays = to_floats(cells, self.grid.source)
        if strays is None:
            return values
        row, place = map(int, np.argwhere(strays)[0])
        raise ValueError(
            f"{self.grid.place(self.numbers[row])} has {cells[row, place]!r} in "
            f"{self.title(columns[place])}, which is not a finite number." + _TEXT_ADVICE * advises
        )

    def is_nested(self, column: int) -> bool:
        """Tell whether each cell of a column holds a whole list of numbers."""
        cells = self.body(column).drop_nulls()
        if cells.dtype != pl.String:
            return cells.dtype in (pl.List, pl.Array)
        return bool(len(cells) and cells.head(100).str.contains(r"^\[[\s\[]*-?[0-9]").mean() > 0.5)  # type: ignore[operator]

    def nested(self, column: int) -> list[Any]:
        """Return a column of lists."""
        cells, examples = self.body(column), []
        for number, cell in zip(self.numbers, cells.to_list(), strict=True):
            try:
                example = np.array(json.loads(cell) if isinstance(cell, str) else cell, np.float64)
                if example.ndim not in (1, 2):
                    raise ValueError
            except (ValueError, TypeError, RecursionError):
                raise ValueError(
                    f"{self.grid.place(number)} has no list of numbers, or of equally long lists "
                    f"such as [[0, 1], [2, 3]], in {self.title(column)}."
                ) from None
            examples.append(example)
        return examples


def as_text(values: pl.Series) -> pl.Series:
    """Return values as text, with null for NaN, and whole numbers written whole."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    # An accent may be typed as a character of its own.
    return values.cast(pl.String).str.replace_all("\u00a0", " ").str.normalize("NFC")

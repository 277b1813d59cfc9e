"""From a grid of cells to features and labels, with errors that name the cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.grid import Grid, is_numeral

_TEXT_ADVICE = " Text can be the label (--label), or the one feature of --metric levenshtein."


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
                f"Row {self.grid.titles[0]} of {self.grid.source.name} is neither a header nor a "
                "full row. Remove it, or say what it is with --no-header or --separator."
            )

    @property
    def names(self) -> tuple[str | None, ...]:
        """Each column's heading, if it has one."""
        return self.grid.cells.row(0) if self.has_header else (None,) * self.grid.cells.width

    def title(self, column: int) -> str:
        """Return how messages refer to a column."""
        name = self.names[column]
        return f"column {name!r}" if name else f"column {column + 1}"

    def locate(self, row: int) -> str:
        """Return how messages refer to a row of the data."""
        return f"Row {self.grid.numbers[row + self.has_header]} of {self.grid.source.name}"

    def body(self, column: int) -> pl.Series:
        """Return a column's cells below the header."""
        return self.grid.cells.to_series(column).slice(int(self.has_header))

    def has_index(self) -> bool:
        """Tell whether the first column is the row index that pandas and R write out."""
        if not self.has_header or self.names[0] not in (None, "Unnamed: 0"):
            return False
        cells = self.body(0)
        return cells.is_unique().all() and not cells.str.contains(r"^[+-]?\d*[.,]\d+").any()

    def text(self, column: int) -> Array:
        """Return a column as strings, of which some may be empty."""
        return self.body(column).fill_null("").to_numpy()

    def labels(self, column: int) -> Array:
        """Return a column as labels: text on one line, and never missing."""
        cells, where = self.body(column).str.replace_all(r"\s+", " "), self.title(column)
        if cells.has_nulls():
            raise ValueError(
                f"{self.locate(cells.is_null().arg_true()[0])} has no label in {where}."
            )
        classes = cells.unique()
        if len(classes) > max(len(cells) // 2, 10) and all(map(is_numeral, classes)):
            raise ValueError(
                f"The labels would be {where}, but that holds {len(classes):,} different numbers "
                f"in {len(cells):,} rows. Name the column of classes with --label."
            )
        if twins := sorted({f"{label}.0" for label in classes} & set(classes)):
            raise ValueError(
                f"{self.locate((cells == twins[0]).arg_true()[0])} has the label {twins[0]!r}, and "
                f"another has {twins[0][:-2]!r}. Labels are text, so spell a class one way."
            )
        return cells.to_numpy()

    def numbers(self, columns: Sequence[int]) -> Array:
        """Return columns as a matrix of finite numbers."""
        cells = self.grid.cells[int(self.has_header) :, list(columns)]
        source = self.grid.source
        values = _to_floats(cells, bool(source.decimal_comma))
        # Semicolons come from places where a point may group the thousands.
        in_doubt = source.separator == ";" or not np.isfinite(values).all()
        if source.decimal_comma is None and in_doubt and self._shows_decimal_comma(cells):
            values = _to_floats(cells, decimal_comma=True)
        if np.isfinite(values).all():
            return values
        row, place = map(int, np.argwhere(~np.isfinite(values))[0])
        cell, where = cells[row, place], self.title(columns[place])
        if cell is None:
            raise ValueError(f"{self.locate(row)} has no value in {where}. Fill or drop it.")
        raise ValueError(
            f"{self.locate(row)} has {cell!r} in {where}, which is not a plain, finite number."
            + (_TEXT_ADVICE if np.isnan(values[:, place]).all() and not is_numeral(cell) else "")
        )

    def _shows_decimal_comma(self, cells: pl.DataFrame) -> bool:
        """Tell whether the decimal mark is plainly a comma, and raise if it is unclear."""
        every = pl.concat(column.drop_nulls().rename("") for column in cells)
        commas, points = (
            every.filter(every.str.contains(rf"^[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?$"))
            for mark in ",."
        )
        marked = pl.concat([commas, points])
        unclear = len(commas) or (len(points) and self.grid.source.separator == ";")
        if unclear and marked.str.contains(r"^[+-]?[1-9]\d{0,2}[,.]\d{3}$").all():
            raise ValueError(
                f"In {self.grid.source.name}, {marked[0]!r} could have decimals or thousands. Pass "
                "--decimal-comma or --decimal-point, or remove the thousands separators."
            )
        return len(commas) > len(points)


def _to_floats(cells: pl.DataFrame, decimal_comma: bool) -> Array:
    text = pl.all()
    if decimal_comma:  # Swapped, so that a point is refused and not misread.
        text = text.str.replace_many([",", "."], [".", ","])
    return cells.select(text.cast(pl.Float64, strict=False)).to_numpy(order="c")

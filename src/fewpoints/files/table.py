"""From a grid of cells to features and labels, with errors that name the cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.grid import Grid, is_numeral

_TEXT_ADVICE = " Text can be the label (--label), or the one feature of --metric levenshtein."


def name_key(name: str | None) -> str:
    """Return a heading without its letter case and spacing."""
    return " ".join((name or "").split()).casefold()


def find_column(header: Sequence[str | None], name: str) -> int | None:
    """Return the position of a name, minding letter case only to choose among several."""
    for matches in (
        [place for place, cell in enumerate(header) if cell == name],
        [place for place, cell in enumerate(header) if name_key(cell) == name_key(name)],
    ):
        if len(matches) > 1:
            raise ValueError(f"Several columns are called {name!r}. Give each its own name.")
        if matches:
            return matches[0]
    return None


@dataclass(frozen=True)
class Table:
    """A grid whose first row is, or is not, a header."""

    grid: Grid
    has_header: bool

    def __post_init__(self) -> None:
        if len(self.grid.cells) <= self.has_header:
            raise ValueError(f"{self.grid.source} has a header but no rows.")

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
        return f"Row {self.grid.numbers[row + self.has_header]} of {self.grid.source}"

    def _body(self, columns: Sequence[int]) -> pl.DataFrame:
        return self.grid.cells[int(self.has_header) :, list(columns)]

    def text(self, column: int) -> Array:
        """Return a column as strings, of which some may be empty."""
        return self._body([column]).to_series().fill_null("").to_numpy()

    def labels(self, column: int) -> Array:
        """Return a column as labels: text on one line, and never missing."""
        cells = self._body([column]).to_series()
        if cells.has_nulls():
            row = int(cells.is_null().arg_true()[0])
            raise ValueError(f"{self.locate(row)} has no label in {self.title(column)}.")
        return cells.str.replace_all(r"\s+", " ").to_numpy()

    def numbers(self, columns: Sequence[int], decimal_comma: bool) -> Array:
        """Return columns as a matrix of finite numbers."""
        cells = self._body(columns)
        values = _to_floats(cells, decimal_comma)
        if not decimal_comma and not np.isfinite(values).all() and self._shows_commas(cells):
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

    def _shows_commas(self, cells: pl.DataFrame) -> bool:
        """Tell whether the decimal mark is plainly a comma, and raise if it is unclear."""
        every = pl.concat(column.drop_nulls().rename("") for column in cells)
        with_comma = every.filter(every.str.contains(r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"))
        if with_comma.is_empty() or every.str.contains(r"^[+-]?\d*\.\d+$").any():
            return False
        if with_comma.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$").all():
            raise ValueError(
                f"In {self.grid.source}, the comma of {with_comma[0]!r} could mark decimals or "
                "thousands. Pass --decimal-comma, or remove the thousands separators."
            )
        return True


def _to_floats(cells: pl.DataFrame, decimal_comma: bool) -> Array:
    text = pl.all()
    if decimal_comma:  # Swapped, so that a point is refused and not misread.
        text = text.str.replace_many([",", "."], [".", ","])
    return cells.select(text.cast(pl.Float64, strict=False)).to_numpy(order="c")


def starts_with_header(grid: Grid, label: int | None, features: Sequence[int]) -> bool:
    """Tell whether the first row is a header, and raise if it could be either.

    ``features`` are the columns that should hold numbers.
    """
    first = grid.cells.row(0)
    numerals = [first[column] for column in features if is_numeral(first[column])]
    if 2 * len(numerals) < len(features):
        return True
    # Data frames without names are saved under 0, 1, 2 and so on.
    counting = len(numerals) > 2 and any(
        numerals == [str(start + step) for step in range(len(numerals))] for start in (0, 1)
    )
    recurs = label is None or (grid.cells[1:, label] == first[label]).any()
    if recurs and len(numerals) == len(features) and not counting:
        return False
    if not recurs and (counting or not features):
        return True
    raise ValueError(
        f"Row {grid.numbers[0]} of {grid.source} could be a header or data. "
        "Pass --header or --no-header."
    )

"""From a grid of cells to examples, with errors that name the cell."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.estimators.table_cells import columns_at
from fewpoints.files.contents import Grid
from fewpoints.files.frames import as_texts
from fewpoints.files.numerals import may_hold_numbers, to_floats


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
        return columns_at(self.grid.cells, columns).slice(int(self.has_header))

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
        return self.texts([column]).to_series()

    def texts(self, columns: Sequence[int]) -> pl.DataFrame:
        """Do that for several columns."""
        cells = self.part(columns)
        for column, dtype in zip(columns, cells.dtypes, strict=True):
            if dtype.is_nested() or isinstance(dtype, pl.Binary | pl.Object | pl.Duration):
                raise ValueError(
                    f"In {self.grid.source.name}, {self.title(column)} holds {dtype} values, "
                    "which are neither numbers nor text. Leave it out with --ignore."
                )
        return as_texts(cells)

    def matrix(self, columns: Sequence[int], advice: str = "") -> Array:
        """Return columns as numbers, with NaN for gaps. The advice ends any error."""
        cells = self.part(columns)
        declared = [
            column
            for column, dtype in zip(columns, cells.dtypes, strict=True)
            if not may_hold_numbers(dtype)
        ]
        if declared:
            cells = cells.with_columns(self.texts(declared))
        values, strays = to_floats(cells, self.grid.source)
        if strays is None:
            return values
        row, place = map(int, np.argwhere(strays)[0])
        raise ValueError(
            f"{self.grid.place(self.numbers[row])} has {cells[row, place]!r} in "
            f"{self.title(columns[place])}, which is not a finite number.{advice}"
        )

    def is_nested(self, column: int) -> bool:
        """Tell whether each cell of a column holds a whole list of numbers."""
        cells = self.body(column).drop_nulls()
        if cells.dtype != pl.String:
            return cells.dtype in (pl.List, pl.Array)
        opens_list = cells.head(100).str.contains(r"^\[[\s\[]*-?[0-9]")
        return 2 * opens_list.sum() > len(opens_list)

    def nested(self, column: int) -> list[Any]:
        """Return a column of lists."""
        examples = []
        for number, cell in zip(self.numbers, self.body(column).to_list(), strict=True):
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

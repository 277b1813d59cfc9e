"""A table's cells, from any container, as numbers and as tallied text.

A call into polars or NumPy costs more than a short column does, so columns are taken together.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.spaces.containers import is_table, refuse_lazy
from fewpoints.spaces.vectors import float_type

GAPS = "", "?", "na", "n/a", "#n/a", "nan", "null"
_NUMBER_TYPES = {int, float, np.int64, np.float32, np.float64, type(None)}
# Up to this many cells, a dict is quicker than starting a query.
_FEW_CELLS = 2000


def is_gap(cells: pl.Expr) -> pl.Expr:
    """Flag text that stands for a missing value."""
    return cells.str.strip_chars().str.to_lowercase().is_in(GAPS).fill_null(True)


def as_cells(X: Any) -> Any:
    """Return a polars frame, or a matrix if all is numbers."""
    refuse_lazy(X)
    if sparse.issparse(X):
        raise TypeError(
            "Sparse rows are not a table to encode: give them to the classifier itself."
        )
    if isinstance(X, pl.DataFrame):
        cells = X
    else:
        cells = _of_pandas(X) if is_table(X) else _of_array(X)
    if not all(cells.shape):
        raise ValueError(
            f"X has {cells.shape[0]} sample(s) and {cells.shape[1]} feature(s) "
            f"(shape={cells.shape}) while a minimum of 1 is required."
        )
    return cells


def _of_array(X: Any) -> Any:
    cells = np.asarray(X)
    if cells.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but has shape {cells.shape}. Reshape your data."
        )
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if cells.dtype.kind in "fiub":
        return cells
    return numbered(map(_numbers_or_text, np.array(X, object).T))


def _of_pandas(X: Any) -> pl.DataFrame:
    """Convert a block of columns at a time: the numbers of each type, and all the rest."""
    dtypes = X.dtypes.tolist()
    blocks: dict[str, list[int]] = {}
    for place, dtype in enumerate(dtypes):
        blocks.setdefault(dtype.str if _is_of_kind(dtype, "fiub") else "rest", []).append(place)
    columns: dict[int, pl.Series] = {}
    if rest := blocks.pop("rest", None):
        block = X.take(rest, axis=1).to_numpy(object, na_value=None)
        for place, cells in zip(rest, block.T, strict=True):
            is_category = dtypes[place].name == "category"
            columns[place] = _text(cells) if is_category else _numbers_or_text(cells)
    for places in blocks.values():
        block = X.take(places, axis=1).to_numpy()
        columns.update(zip(places, map(pl.Series, block.T), strict=True))
    return numbered(columns[place] for place in range(len(columns)))


def _is_of_kind(dtype: Any, kinds: str) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def as_matrix_if_plain(X: Any) -> Any:
    """Return a pandas frame of plain numbers as a matrix, which is far quicker than as cells."""
    if isinstance(X, pl.DataFrame) or not is_table(X):
        return X
    dtypes = set(X.dtypes.tolist())
    if not all(_is_of_kind(each, "fiu") for each in dtypes):
        return X
    return X.to_numpy(np.float32 if dtypes == {np.dtype(np.float32)} else np.float64)


def _numbers_or_text(cells: Array) -> pl.Series:
    types = set(map(type, cells))
    if types <= _NUMBER_TYPES:
        return pl.Series(np.array(cells, np.float64))
    return pl.Series(cells.tolist(), dtype=pl.String) if types == {str} else _text(cells)


def _text(cells: Array) -> pl.Series:
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def numbered(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Return a frame whose columns are named by their places."""
    return pl.DataFrame([each.alias(f"column_{place}") for place, each in enumerate(columns)])


def columns_at(cells: pl.DataFrame, places: Iterable[int]) -> pl.DataFrame:
    """Return some columns. By name, polars finds them without a query."""
    names = cells.columns
    wanted = [names[place] for place in places]
    return cells[wanted] if wanted else pl.DataFrame()  # An empty list would mean no rows.


def as_floats(cells: pl.DataFrame, strict: bool) -> pl.DataFrame:
    """Return floats, which are narrow only if all are. Unless strict, other text becomes null."""
    if set(map(type, cells.dtypes)) in ({pl.Float32}, {pl.Float64}):
        return cells
    return cells.cast(pl.Float64, strict=strict)


def stacked(columns: Iterable[pl.Series]) -> pl.Series:
    """Return columns end to end, as text."""
    return pl.concat([each.cast(pl.String) for each in columns], rechunk=True)


def numbers_in(cells: Any, places: Array) -> Array:
    """Return some columns of what ``as_cells`` gave as floats, with NaN for gaps."""
    if not len(places):
        return np.zeros((len(cells), 0))
    is_all = len(places) == cells.shape[1]
    if isinstance(cells, pl.DataFrame):
        values = _frame_as_numbers(cells if is_all else columns_at(cells, places), places)
    else:
        values = cells if is_all else cells[:, places]
    values = np.asarray(values, float_type(values))
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise RowError(row, f"has an infinite value (inf) in column {places[column]}.")
    return values


def _frame_as_numbers(cells: pl.DataFrame, places: Array) -> Array:
    written = [column for column, dtype in enumerate(cells.dtypes) if isinstance(dtype, pl.String)]
    values = as_floats(cells, strict=not written).to_numpy(order="c", writable=bool(written))
    if not written:
        return values
    text = stacked(columns_at(cells, written))
    numbers = text.str.strip_chars().cast(pl.Float64, strict=False)
    strays = numbers.is_null() & ~text.to_frame().select(is_gap(pl.first())).to_series()
    if strays.any():
        first = strays.arg_true()[0]
        column, row = divmod(first, len(cells))
        place = places[written[column]]
        raise RowError(row, f"has {text[first]!r} in column {place}, which holds numbers.")
    values[:, written] = numbers.to_numpy().reshape(len(written), -1).T
    return values


class Tally:
    """The distinct values of each of some columns, as text. Null is empty text.

    It has an entry for each value of each column, and a column's entries lie together.
    """

    def __init__(self, columns: Sequence[pl.Series]) -> None:
        codes, self.values = _factorised(stacked(columns))
        n_values = len(self.values)
        self._pairs = codes.reshape(len(columns), -1) + n_values * np.arange(len(columns))[:, None]
        self._is_dense = n_values * len(columns) <= 4 * len(codes)
        if self._is_dense:
            counts = np.bincount(self._pairs.ravel())
            self._found = np.flatnonzero(counts)
            self.counts = counts[self._found]
        else:
            self._found, self.counts = np.unique(self._pairs, return_counts=True)
        # Each entry's column, and its place among the values.
        self.columns, self.codes = np.divmod(self._found, n_values)
        # Each column's first entry.
        self.starts = self.columns.searchsorted(np.arange(len(columns)))

    @cached_property
    def entries(self) -> Array:
        """Each cell's entry, of shape (n_rows, n_columns)."""
        if not self._is_dense:
            return self._found.searchsorted(self._pairs).T
        table = np.zeros(self._found[-1] + 1, np.intp)
        table[self._found] = np.arange(len(self._found))
        return table.take(self._pairs).T

    def total(self, by_entry: Array) -> Array:
        """Return each column's sum of something that each entry has."""
        return np.add.reduceat(by_entry, self.starts, dtype=np.intp)


def _factorised(cells: pl.Series) -> tuple[Array, pl.Series]:
    """Return each cell's place among the distinct values, and those."""
    if len(cells) <= _FEW_CELLS:
        places: dict[str, int] = {}
        codes = [places.setdefault(cell or "", len(places)) for cell in cells.to_list()]
        return np.array(codes, np.intp), pl.Series(list(places), dtype=pl.String)
    cells = cells.fill_null("")
    values = cells.unique()
    return cells.cast(pl.Enum(values)).to_physical().to_numpy(), values

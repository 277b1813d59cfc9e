"""Turning a table's columns into numbers of like scale, as learned from the training rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.spaces.base import is_table, refuse_lazy

GAPS = "", "?", "na", "n/a", "#n/a", "nan", "null"
_MOST_CATEGORIES, _MOST_VALUES = 200, 1_000_000_000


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
        cells: Any = X
    elif is_table(X):
        cells = pl.DataFrame([_series(X.iloc[:, place], place) for place in range(X.shape[1])])
    else:
        cells = np.asarray(X)
        if cells.ndim != 2:
            raise ValueError(
                f"X must have rows and columns, but has shape {cells.shape}. Reshape your data."
            )
        if cells.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        if cells.dtype.kind not in "fiub":
            cells = pl.DataFrame(
                [_series(each, place) for place, each in enumerate(np.array(X, object).T)]
            )
    if not all(cells.shape):
        raise ValueError(
            f"X has {cells.shape[0]} sample(s) and {cells.shape[1]} feature(s) "
            f"(shape={cells.shape}) while a minimum of 1 is required."
        )
    return cells


def _series(column: Any, place: int) -> pl.Series:
    """Return a column of pandas or NumPy as numbers, or else as text."""
    name, is_category = f"column_{place}", str(column.dtype) == "category"
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return pl.Series(name, np.asarray(column))
    cells = column.to_numpy(object, na_value=None) if hasattr(column, "isna") else column
    are_numbers = set(map(type, cells)) <= {
        int,
        float,
        np.int64,
        np.float32,
        np.float64,
        type(None),
    }
    if are_numbers and not is_category:
        return pl.Series(name, np.array(cells, np.float64))
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def stacked(columns: Iterable[pl.Series]) -> pl.Series:
    """Return columns end to end, as text. One query on that is far quicker than one on each."""
    return pl.concat([each.cast(pl.String).rename("cell") for each in columns], rechunk=True)


def factorised(columns: Sequence[pl.Series]) -> tuple[Array, pl.Series]:
    """Return a row of codes for each column, and the text of each code. Null is empty text."""
    cells = stacked(columns).fill_null("")
    values = cells.unique()
    return cells.cast(pl.Enum(values)).to_physical().to_numpy().reshape(len(columns), -1), values


class _Text(NamedTuple):
    """A column's distinct values, spelled one way, with a gap as empty text."""

    keys: list[str]
    counts: Array
    # Each row's place among them.
    places: Array


def _texts(cells: Any, is_text: Array) -> Iterator[_Text]:
    if not is_text.any():
        return
    codes, values = factorised(
        [pl.Series(cells[:, int(place)]) for place in np.flatnonzero(is_text)]
    )
    key = (
        pl.first()
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace(r"^(-?[0-9]+),([0-9]+)$", "$1.$2")
    )
    # Neither 2.0 for 2, a full stop after a word, nor midnight after a date makes another category.
    key = key.str.replace(r"^(-?[0-9]+)\.0$|(\p{L}{3})\.$|([0-9]) 00:00:00(\.0+)?$", "$1$2$3")
    keys = (
        values.to_frame()
        .select(pl.when(is_gap(pl.first())).then(pl.lit("")).otherwise(key))
        .to_numpy()[:, 0]
    )
    for column in codes:
        own, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        yield _Text(keys[own].tolist(), counts, places)


class _Categories(NamedTuple):
    """One column's values. A gap is the empty string."""

    known: list[str]
    ignores_case: bool
    # What a gap counts as.
    filling: str

    @classmethod
    def of(cls, column: _Text) -> "_Categories":
        spellings = Counter(map(str.lower, set(column.keys)))
        # Short codes such as "Aa" and "aa" may differ by case alone; words do not.
        ignores_case = not any(
            n > 1 and len(key) < 3 and key != "no" for key, n in spellings.items()
        )
        counts = Counter[str]()
        for key, count in zip(column.keys, column.counts.tolist(), strict=True):
            counts[key.lower() if ignores_case else key] += count
        known = sorted(counts, key=lambda key: (-counts[key], key))[:_MOST_CATEGORIES]
        # That a value is missing may itself be telling, and "NA" may be Namibia.
        return cls(known, ignores_case, "" if "" in known else known[0])

    def codes(self, column: _Text) -> Array:
        """Return each row's place among the known values, or -1."""
        places = {key: place for place, key in enumerate(self.known)}
        places[""] = places[self.filling]
        keys = map(str.lower, column.keys) if self.ignores_case else column.keys
        return np.array([places.get(key, -1) for key in keys])[column.places]


class TableEncoder(NamedTuple):
    """Fills gaps with medians, standardises numbers, and gives each category a 0/1 column."""

    is_text: Array
    medians: Array
    means: Array
    scales: Array
    # The fields of each text column's ``_Categories``.
    categories: list[tuple[list[str], bool, str]]

    @classmethod
    def of(cls, cells: Any, categorical: Sequence[int], scale: bool) -> "TableEncoder":
        """Learn from what ``as_cells`` returned."""
        is_text = np.zeros(cells.shape[1], bool)
        if isinstance(cells, pl.DataFrame):
            is_text[:] = [not (each.is_numeric() or each == pl.Null) for each in cells.dtypes]
        is_text[list(categorical)] = True
        values = _numbers(cells, is_text)
        medians, means, scales = (np.full(values.shape[1], each) for each in (0.0, 0.0, 1.0))
        for place, column in enumerate(values.T):
            gaps, column = np.isnan(column), column.astype(np.float64)
            medians[place] = column[gaps] = np.median(column[~gaps]) if not gaps.all() else 0
            # Measuring from the median, in units of the widest, no square can overflow.
            if scale and (widest := np.abs(offsets := column - medians[place]).max()):
                offsets /= widest
                means[place], scales[place] = (
                    medians[place] + offsets.mean() * widest,
                    offsets.std() * widest,
                )
            elif scale:
                means[place] = medians[place]
        found = map(_Categories.of, _texts(cells, is_text))
        return cls(is_text, medians, means, scales, [(*each,) for each in found])

    def transform(self, cells: Any) -> Array:
        """Return the numeric columns, and then the categories."""
        values, sizes = _numbers(cells, self.is_text), [len(each[0]) for each in self.categories]
        start, width = values.shape[1], values.shape[1] + sum(sizes)
        if sizes and len(values) * width > _MOST_VALUES:
            raise ValueError(
                f"The categories would make {width:,} columns of {len(values):,} rows, past the "
                f"limit of {_MOST_VALUES:,} values. Leave out the columns with most categories."
            )
        encoded = np.zeros((len(values), width), values.dtype)
        for top in range(0, len(values), 4096):  # In float64, but without a whole copy in that.
            part = values[top : top + 4096]
            filled = np.where(np.isnan(part), self.medians, part)
            with np.errstate(over="ignore"):
                encoded[top : top + 4096, :start] = (filled - self.means) / self.scales
        for column, fields, size in zip(
            _texts(cells, self.is_text), self.categories, sizes, strict=True
        ):
            codes = _Categories(*fields).codes(column)
            encoded[np.flatnonzero(codes >= 0), start + codes[codes >= 0]] = 1
            start += size
        return encoded

    def irregular(self, cells: Any) -> tuple[Array, Array]:
        """Count each column's gaps, and its values that are none of the known categories."""
        gaps, unknown = np.zeros((2, len(self.is_text)), np.intp)
        gaps[~self.is_text] = np.isnan(_numbers(cells, self.is_text)).sum(axis=0)
        places, columns = np.flatnonzero(self.is_text), _texts(cells, self.is_text)
        for place, column, fields in zip(places, columns, self.categories, strict=True):
            gaps[place] = column.counts @ [not key for key in column.keys]
            unknown[place] = np.count_nonzero(_Categories(*fields).codes(column) < 0)
        return gaps, unknown


def _numbers(cells: Any, is_text: Array) -> Array:
    """Return the columns that are not text as floats, with NaN for gaps."""
    places = np.flatnonzero(~is_text)
    if not len(places):
        return np.zeros((len(cells), 0))
    values = cells[:, places] if is_text.any() else cells
    if isinstance(values, pl.DataFrame):
        for column, place in zip(values, places, strict=True):
            if column.dtype == pl.String:
                values = values.with_columns(_parsed(column, place))
        is_narrow = set(values.dtypes) == {pl.Float32}
        values = values.cast(pl.Float32 if is_narrow else pl.Float64).to_numpy(order="c")
    values = np.asarray(values, np.float32 if values.dtype == np.float32 else np.float64)
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values))[0]
        raise RowError(row, f"has an infinite value (inf) in column {places[place]}.")
    return values


def _parsed(column: pl.Series, place: int) -> pl.Series:
    numbers = column.str.strip_chars().cast(pl.Float64, strict=False)
    if (
        strays := numbers.is_null() & ~column.to_frame().select(is_gap(pl.first())).to_series()
    ).any():
        row = strays.arg_true()[0]
        raise RowError(row, f"has {column[row]!r} in column {place}, which holds numbers.")
    return numbers

"""Turning a table's columns into numbers of like scale, as learned from the training rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.estimators.table_cells import GAPS, Tally, columns_at, numbers_in
from fewpoints.spaces.base import row_blocks

_MOST_CATEGORIES, _MOST_VALUES = 200, 1_000_000_000
# Values that are worked on at once: in float64, but within the cache.
_BLOCK = 2**16
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
# Neither 2.0 for 2, a full stop after a word, nor midnight after a date makes another category.
_IDLE_ENDING = re.compile(r"^(-?[0-9]+)\.0$|([^\W\d_]{3})\.$|([0-9]) 00:00:00(\.0+)?$")


def _key(value: str) -> str:
    """Spell a category one way. A gap is the empty string."""
    if value.strip().lower() in GAPS:
        return ""
    key = unicodedata.normalize("NFKC", value).strip()
    if _DECIMAL_COMMA.fullmatch(key):
        key = key.replace(",", ".")
    return _IDLE_ENDING.sub(r"\1\2\3", key) if key.endswith((".", ".0", "00")) else key


class Parsed(NamedTuple):
    """A table's cells, read once for learning, encoding and counting."""

    is_text: Array
    # The other columns, with NaN for gaps.
    numbers: Array
    tally: Tally | None
    # For each text column, the keys of its entries in the tally.
    keys: list[list[str]]

    @classmethod
    def of(cls, cells: Any, is_text: Array) -> "Parsed":
        """Read what ``as_cells`` returned."""
        numbers = numbers_in(cells, np.flatnonzero(~is_text))
        if not is_text.any():
            return cls(is_text, numbers, None, [])
        if isinstance(cells, pl.DataFrame):
            tally = Tally(columns_at(cells, np.flatnonzero(is_text)).get_columns())
        else:
            tally = Tally([pl.Series(column) for column in cells.T[is_text]])
        keys = np.array([_key(value) for value in tally.values.to_list()], object)
        return cls(is_text, numbers, tally, _by_column(keys[tally.codes], tally))


def _by_column(by_entry: Array, tally: Tally) -> list[list[Any]]:
    values = by_entry.tolist()
    return [values[start:stop] for start, stop in pairwise([*tally.starts.tolist(), len(values)])]


def text_columns(cells: Any, categorical: Sequence[int]) -> Array:
    """Flag the columns that hold categories: those of text or flags, and those listed."""
    is_text = np.zeros(cells.shape[1], bool)
    if isinstance(cells, pl.DataFrame):
        is_text[:] = [not (each.is_numeric() or each == pl.Null) for each in cells.dtypes]
    is_text[list(categorical)] = True
    return is_text


class _Categories(NamedTuple):
    """One column's values. A gap is the empty string."""

    known: list[str]
    ignores_case: bool
    # What a gap counts as.
    filling: str

    @classmethod
    def of(cls, keys: list[str], counts: list[int]) -> "_Categories":
        spellings = Counter(map(str.lower, set(keys)))
        # Short codes such as "Aa" and "aa" may differ by case alone; words do not.
        ignores_case = not any(
            n > 1 and len(key) < 3 and key != "no" for key, n in spellings.items()
        )
        totals = Counter[str]()
        for key, count in zip(keys, counts, strict=True):
            totals[key.lower() if ignores_case else key] += count
        known = sorted(totals, key=lambda key: (-totals[key], key))[:_MOST_CATEGORIES]
        # That a value is missing may itself be telling, and "NA" may be Namibia.
        return cls(known, ignores_case, "" if "" in known else known[0])

    def codes(self, keys: list[str]) -> list[int]:
        """Return each key's place among the known values, or -1."""
        places = {key: place for place, key in enumerate(self.known)}
        places[""] = places[self.filling]
        return [places.get(key.lower() if self.ignores_case else key, -1) for key in keys]


class TableEncoder(NamedTuple):
    """Fills gaps with medians, standardises numbers, and gives each category a 0/1 column."""

    is_text: Array
    medians: Array
    means: Array
    scales: Array
    # The fields of each text column's ``_Categories``, as a model file can hold them.
    categories: list[tuple[list[str], bool, str]]

    @classmethod
    def of(cls, table: Parsed, scale: bool) -> "TableEncoder":
        """Learn from the training rows."""
        n_rows, width = table.numbers.shape
        medians, means, scales = np.zeros(width), np.zeros(width), np.ones(width)
        for block in row_blocks(width, n_rows, _BLOCK):
            columns = np.ascontiguousarray(table.numbers[:, block].T, np.float64)
            medians[block] = _medians(columns)
            if scale:
                means[block], scales[block] = _moments(columns, medians[block])
        counts = _by_column(table.tally.counts, table.tally) if table.tally else []
        categories = [(*each,) for each in map(_Categories.of, table.keys, counts)]
        return cls(table.is_text, medians, means, scales, categories)

    def transform(self, table: Parsed) -> Array:
        """Return the numeric columns, and then the categories."""
        n_rows, n_numeric = table.numbers.shape
        edges = np.cumsum([n_numeric, *(len(known) for known, _, _ in self.categories)])
        width = int(edges[-1])
        if self.categories and n_rows * width > _MOST_VALUES:
            raise ValueError(
                f"The categories would make {width:,} columns of {n_rows:,} rows, past the "
                f"limit of {_MOST_VALUES:,} values. Leave out the columns with most categories."
            )
        encoded = np.zeros((n_rows, width), table.numbers.dtype)
        for block in row_blocks(n_rows, n_numeric, _BLOCK):
            encoded[block, :n_numeric] = self._standardised(table.numbers[block])
        if tally := table.tally:
            codes = self._codes(table)
            # A value of no known category writes a zero into its column's first.
            targets, marks = edges[tally.columns] + np.maximum(codes, 0), codes >= 0
            for block in row_blocks(n_rows, len(self.categories), _BLOCK):
                entries = tally.entries[block]
                np.put_along_axis(encoded[block], targets[entries], marks[entries], axis=1)
        return encoded

    def irregular(self, table: Parsed) -> tuple[Array, Array]:
        """Count each column's gaps, and its values that are none of the known categories."""
        gaps, unknown = np.zeros((2, len(self.is_text)), np.intp)
        if (is_missing := np.isnan(table.numbers)).any():
            gaps[~self.is_text] = is_missing.sum(axis=0)
        if tally := table.tally:
            is_empty = [not key for keys in table.keys for key in keys]
            gaps[self.is_text] = tally.total(tally.counts * is_empty)
            unknown[self.is_text] = tally.total(tally.counts * (self._codes(table) < 0))
        return gaps, unknown

    def _standardised(self, numbers: Array) -> Array:
        with np.errstate(over="ignore"):
            offsets: Array = numbers - self.means
            np.copyto(offsets, self.medians - self.means, where=np.isnan(numbers))
            offsets /= self.scales
            return offsets.astype(numbers.dtype, copy=False)

    def _codes(self, table: Parsed) -> Array:
        """Return each entry's place among its column's known values, or -1."""
        columns = zip(self.categories, table.keys, strict=True)
        return np.array([code for own, keys in columns for code in _Categories(*own).codes(keys)])


def _medians(columns: Array) -> Array:
    """Return each column's median, or 0 if all is gaps. ``np.nanmedian`` takes one at a time."""
    ordered, counts = np.sort(columns), np.count_nonzero(~np.isnan(columns), axis=1)
    low, high = np.take_along_axis(ordered, np.c_[(counts - 1) // 2, counts // 2], axis=1).T
    return np.where(counts, low / 2 + high / 2, 0.0)


def _moments(columns: Array, medians: Array) -> tuple[Array, Array]:
    """Return the means and standard deviations, with gaps filled. A constant's scale is 1."""
    offsets = columns - medians[:, None]
    offsets[np.isnan(offsets)] = 0
    # Measuring from the median, in units of the widest, no square can overflow.
    widest = np.abs(offsets).max(axis=1)
    offsets /= np.where(widest, widest, 1)[:, None]
    means = medians + offsets.mean(axis=1) * widest
    return means, np.where(widest, offsets.std(axis=1) * widest, 1)

"""Numbers as people write them: with either decimal mark, thousands, currency or percent."""

import re

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.estimators.table_cells import GAPS, Tally, as_floats, columns_at, is_gap, stacked
from fewpoints.files.frames import n_empty
from fewpoints.files.source import Source

_MONEY, _SPACERS = "[$€£¥]", " '\u2019\u00a0\u202f"
_LOOSELY = (
    rf"^[(+\-\u2212]?{_MONEY}?\s?[+\-\u2212]?[.,]?[0-9][0-9.,{_SPACERS}]*([eE][+-]?[0-9]+)?"
    rf"\s?(%|{_MONEY})?\)?$"
)
_DATE = r"^[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{2}([0-9]{2})?$"
_WITH_UNIT = r"^[+-]?[0-9]*[.,]?[0-9]+\s?([^0-9\s.,]{1,5})$"


def is_numeral(cell: str | None) -> bool:
    """Tell whether a cell looks like a number."""
    return bool(cell and re.match(_LOOSELY, cell) and not re.match(_DATE, cell))


def is_word(cell: str | None) -> bool:
    """Tell whether a cell holds neither a number nor a mark for a missing one."""
    return not (is_numeral(cell) or (cell or "").lower() in GAPS)


def may_hold_numbers(dtype: pl.DataType) -> bool:
    """Tell whether a column's type is of numbers or plain text, and not of dates or the like."""
    return isinstance(dtype, pl.String) or dtype.is_numeric()


def hold_numbers(cells: pl.DataFrame) -> list[bool]:
    """Tell which columns are meant as numbers, even if some of their cells are not."""
    verdicts = np.array([may_hold_numbers(dtype) for dtype in cells.dtypes], bool)
    written = _text_places(cells)
    text = columns_at(cells, written)
    odd = written[_have_more_nulls(as_floats(text, strict=False), text)]
    if len(odd):
        verdicts[odd] = _mostly_numerals(Tally(columns_at(cells, odd).get_columns()))
    return verdicts.tolist()  # type: ignore[no-any-return]


def _text_places(cells: pl.DataFrame) -> Array:
    return np.flatnonzero([isinstance(dtype, pl.String) for dtype in cells.dtypes])


def _have_more_nulls(values: pl.DataFrame, cells: pl.DataFrame) -> Array:
    """Flag the columns in which some cell was no plain number."""
    return np.greater(n_empty(values), n_empty(cells))


def _mostly_numerals(tally: Tally) -> Array:
    value = pl.first()
    traits = tally.values.to_frame().select(
        is_there=~is_gap(value),
        is_numeral=value.str.contains(_LOOSELY) & ~value.str.contains(_DATE),
        unit=value.str.extract(_WITH_UNIT).rank("dense").fill_null(0),
    )
    is_there, looks, units = (trait.to_numpy()[tally.codes] for trait in traits)
    n_distinct = tally.total(is_there)
    by_cells = 2 * tally.total(tally.counts * looks) >= tally.total(tally.counts * is_there)
    by_values = tally.total(looks) > np.maximum(n_distinct / 2, 2)
    # Measurements such as "12 kg" would make useless categories.
    last_units = np.maximum.reduceat(units, tally.starts)
    n_with_unit = tally.total((units > 0) & (units == last_units[tally.columns]))
    by_unit: Array = (n_with_unit == n_distinct) & (n_distinct > 3)
    return by_cells | by_values | by_unit


def to_floats(cells: pl.DataFrame, source: Source) -> tuple[Array, Array | None]:
    """Return the numbers, with NaN for gaps, and which cells are neither, if any."""
    values = as_floats(cells, strict=False)
    written = _text_places(cells)
    odd = written[_have_more_nulls(values, cells)[written]]
    comma = source.decimal_comma
    # Semicolons come from places where a point may group the thousands.
    if comma is None and len(written) and (len(odd) or source.separator == ";"):
        comma = _shows_decimal_comma(stacked(columns_at(cells, written)), source)
    if comma:
        odd = written
    matrix = values.to_numpy(order="c", writable=True)
    strays = np.isinf(matrix)
    if len(odd):
        every = stacked(columns_at(cells, odd)).to_frame()
        parsed = every.select(number=_parsed(pl.first(), bool(comma)), gap=is_gap(pl.first()))
        numbers, is_missing = (each.to_numpy().reshape(len(odd), -1).T for each in parsed)
        matrix[:, odd] = numbers
        strays[:, odd] = np.isinf(matrix[:, odd]) | (np.isnan(numbers) & ~is_missing)
    return matrix, strays if strays.any() else None


def _parsed(text: pl.Expr, decimal_comma: bool) -> pl.Expr:
    text = text.str.replace_all("\u2212", "-").str.replace(rf"\s?{_MONEY}\s?", "")
    text = text.str.replace(r"^\((.*)\)$", "-$1").str.replace(r"^([^eE]*[0-9])\s?%$", "${1}e-2")
    if decimal_comma:  # Swapped, so that a stray point is refused and not misread.
        text = text.str.replace_many([",", "."], [".", ","])
    grouped = text.str.contains(
        rf"^[+-]?[1-9][0-9]{{0,2}}([,{_SPACERS}][0-9]{{3}})+(\.[0-9]*)?(e-2)?$"
    )
    ungrouped = pl.when(grouped).then(text.str.replace_all(f"[,{_SPACERS}]", "")).otherwise(text)
    return ungrouped.cast(pl.Float64, strict=False)


def _shows_decimal_comma(every: pl.Series, source: Source) -> bool:
    """Tell whether the decimal mark is plainly a comma, and raise if it is unclear."""
    if source.separator != ";" and not every.str.contains(",", literal=True).any():
        return False
    every = every.filter(every.str.contains("[.,]"))
    every = every.str.replace_all(rf"[()%\u2212]|\s?{_MONEY}\s?", "")
    unclear = every.str.contains(r"^[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}\s?$")
    clear = every.filter(~unclear)
    commas = clear.str.contains(_with_decimal_mark(",", other=".")).sum()
    points = clear.str.contains(_with_decimal_mark(".", other=",")).sum()
    if not commas and not points and unclear.any():
        raise ValueError(
            f"In {source.name}, {every.filter(unclear)[0]!r} could have decimals or thousands. "
            "Pass --decimal-comma or --decimal-point."
        )
    return bool(commas > points)


def _with_decimal_mark(mark: str, other: str) -> str:
    """Return the pattern of numbers in which a mark comes last and once, or the other twice."""
    decimals = rf"[0-9{other}{_SPACERS}]*[{mark}][0-9]+([eE][+-]?[0-9]+)?\s?"
    millions = rf"[0-9]+([{other}][0-9]{{3}}){{2,}}"
    return rf"^[+-]?({decimals}|{millions})$"

"""Numbers as people write them: with either decimal mark, thousands, currency or percent."""

import re

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.estimators.table_encoder import GAPS, is_gap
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


def hold_numbers(cells: pl.DataFrame) -> list[bool]:
    """Tell which columns are meant as numbers, even if some of their cells are not."""
    failures = cells.select(pl.col(pl.String).cast(pl.Float64, strict=False).null_count())
    return [
        column.dtype.is_numeric()
        if column.dtype != pl.String
        else failures[0, column.name] == column.null_count() or _mostly_numerals(column)
        for column in cells
    ]


def _mostly_numerals(column: pl.Series) -> bool:
    values, counts = column.rename("value").drop_nulls().value_counts()
    values, counts = (
        each.filter(~pl.select(is_gap(pl.lit(values))).to_series()) for each in (values, counts)
    )
    units = values.str.extract(_WITH_UNIT)
    if len(values) > 3 and not units.has_nulls() and units.n_unique() == 1:
        return True  # Measurements such as "12 kg" would make useless categories.
    looks = values.str.contains(_LOOSELY) & ~values.str.contains(_DATE)
    by_cells = 2 * counts.filter(looks).sum() >= counts.sum()
    return bool(by_cells or looks.sum() > max(len(values) / 2, 2))


def to_floats(cells: pl.DataFrame, source: Source) -> tuple[Array, Array | None]:
    """Return the numbers, with NaN for gaps, and which cells are neither, if any."""
    text = cells.select(pl.col(pl.String))
    comma = source.decimal_comma
    plain = text.select(pl.all().cast(pl.Float64, strict=False))
    odd = [name for name in text.columns if plain[name].null_count() > text[name].null_count()]
    # Semicolons come from places where a point may group the thousands.
    if comma is None and text.width and (odd or source.separator == ";"):
        comma = _shows_decimal_comma(text, source)
    odd = text.columns if comma else odd
    values = cells.with_columns(plain)
    values = values.with_columns(text.select(_parsed(pl.col(odd), bool(comma)))) if odd else values
    is_narrow = set(values.dtypes) == {pl.Float32}
    matrix = values.cast(pl.Float32 if is_narrow else pl.Float64).to_numpy(order="c")
    if np.isfinite(matrix).all():
        return matrix, None
    strays = np.isinf(matrix)
    for place, name in enumerate(cells.columns):
        if name in odd:
            strays[:, place] |= (
                np.isnan(matrix[:, place]) & ~text.select(is_gap(pl.col(name))).to_numpy()[:, 0]
            )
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


def _shows_decimal_comma(text: pl.DataFrame, source: Source) -> bool:
    """Tell whether the decimal mark is plainly a comma, and raise if it is unclear."""
    every = pl.concat(column.rename("") for column in text)
    if source.separator != ";" and not every.str.contains(",", literal=True).any():
        return False
    every = every.filter(every.str.contains("[.,]")).str.replace_all(
        rf"[()%\u2212]|\s?{_MONEY}\s?", ""
    )
    unclear = every.str.contains(r"^[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}\s?$")
    clear = every.filter(~unclear)
    # The mark comes last and once, or else the other one comes twice.
    commas, points = (
        clear.str.contains(
            rf"^[+-]?([0-9{other}{_SPACERS}]*[{mark}][0-9]+([eE][+-]?[0-9]+)?\s?|[0-9]+([{other}][0-9]{{3}}){{2,}})$"
        ).sum()
        for mark, other in (",.", ".,")
    )
    if not commas and not points and unclear.any():
        raise ValueError(
            f"In {source.name}, {every.filter(unclear)[0]!r} could have decimals or thousands. "
            "Pass --decimal-comma or --decimal-point."
        )
    return bool(commas > points)

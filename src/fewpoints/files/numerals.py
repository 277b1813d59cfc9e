"""Numbers as people write them: with either decimal mark, thousands, currency or percent."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.estimators.table_encoder import GAPS, factorised, is_gap, stacked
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
    odd = [cells[each.name] for each in failures if each[0] > cells[each.name].null_count()]
    verdicts = dict(zip((each.name for each in odd), _mostly_numerals(odd), strict=True))
    return [
        verdicts.get(each.name, each.dtype == pl.String or each.dtype.is_numeric())
        for each in cells
    ]


def _mostly_numerals(columns: list[pl.Series]) -> Iterator[bool]:
    if not columns:
        return
    codes, values = factorised(columns)
    is_there = ~values.to_frame().select(is_gap(pl.first())).to_numpy()[:, 0]
    looks = (values.str.contains(_LOOSELY) & ~values.str.contains(_DATE)).to_numpy()
    units = values.str.extract(_WITH_UNIT).to_numpy()
    for column in codes:
        own, counts = np.unique(column[is_there[column]], return_counts=True)
        # Measurements such as "12 kg" would make useless categories.
        has_unit = (
            len(own) > 3 and units[own[0]] is not None and (units[own] == units[own[0]]).all()
        )
        by_cells = 2 * counts[looks[own]].sum() >= counts.sum()
        yield bool(has_unit or by_cells or looks[own].sum() > max(len(own) / 2, 2))


def to_floats(cells: pl.DataFrame, source: Source) -> tuple[Array, Array | None]:
    """Return the numbers, with NaN for gaps, and which cells are neither, if any."""
    dtype = pl.Float32 if set(cells.dtypes) == {pl.Float32} else pl.Float64
    values, comma = cells.cast(dtype, strict=False), source.decimal_comma
    text = {place: each for place, each in enumerate(cells) if each.dtype == pl.String}
    odd = [
        place
        for place, each in text.items()
        if values.to_series(place).null_count() > each.null_count()
    ]
    # Semicolons come from places where a point may group the thousands.
    if comma is None and text and (odd or source.separator == ";"):
        comma = _shows_decimal_comma(stacked(text.values()), source)
    matrix, odd = values.to_numpy(order="c", writable=True), list(text) if comma else odd
    strays = np.zeros(matrix.shape, bool)
    if odd:
        every = stacked(text[place] for place in odd).to_frame()
        parsed = every.select(number=_parsed(pl.first(), bool(comma)), gap=is_gap(pl.first()))
        matrix[:, odd], is_missing = (each.to_numpy().reshape(len(odd), -1).T for each in parsed)
        strays[:, odd] = np.isnan(matrix[:, odd]) & ~is_missing
    strays |= np.isinf(matrix)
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

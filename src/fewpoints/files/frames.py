"""Working on every cell of a frame, whether it is tall or wide."""

from collections.abc import Callable

import polars as pl

from fewpoints.estimators.table_cells import stacked

# In fewer rows, starting a query on each column costs more than stacking the columns does.
_TALL = 2000


def n_empty(cells: pl.DataFrame) -> tuple[int, ...]:
    """Count each column's nulls."""
    return cells.null_count().row(0) if cells.width else ()


def changed(cells: pl.DataFrame, change: Callable[[pl.Expr], pl.Expr]) -> pl.DataFrame:
    """Apply a change to each cell of a frame of text."""
    height = len(cells)
    if height >= _TALL or not cells.width:
        return cells.select(change(pl.all()))
    every = stacked(cells).to_frame().select(change(pl.first())).to_series()
    return pl.DataFrame(
        [every.slice(n * height, height).alias(name) for n, name in enumerate(cells.columns)]
    )


def trim(text: pl.Expr) -> pl.Expr:
    """Drop the spaces around text, and make what is then empty null."""
    return text.str.strip_chars().replace("", None)


def as_text(values: pl.Series) -> pl.Series:
    """Return values as text, with null for NaN, and whole numbers written whole."""
    return as_texts(values.to_frame()).to_series()


def as_texts(cells: pl.DataFrame) -> pl.DataFrame:
    """Do that for each column."""
    text = pl.DataFrame([_written(column) for column in cells])
    if not stacked(text).str.contains(r"[^\x00-\x7f]").any():
        return text
    # An accent may be typed as a character of its own.
    return changed(text, lambda cell: cell.str.replace_all("\u00a0", " ").str.normalize("NFC"))


def _written(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)

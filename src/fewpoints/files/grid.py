"""A CSV file, or a bundled sample, as a grid of text cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array

SAMPLES = "digits", "iris", "wine", "breast_cancer"

# The comma comes last, since in a file with another separator it may be a decimal mark.
_SEPARATORS = "\t;|,"
_RECORDS_PEEKED = 60


@dataclass(frozen=True)
class Grid:
    """The cells below any title, trimmed, with null for empty. Blank rows are left out."""

    source: str
    cells: pl.DataFrame
    # Each row's number as a spreadsheet shows it.
    numbers: Array
    notes: tuple[str, ...] = ()


def is_numeral(cell: str | None) -> bool:
    """Tell whether a cell holds a number, with either decimal mark."""
    try:
        float((cell or "").replace(",", "."))
    except ValueError:
        return False
    return True


def read_grid(source: str, encoding: str) -> Grid:
    """Read a path, or ``sample:NAME``."""
    if source.startswith("sample:"):
        return _sample(source)
    try:
        text = Path(source).read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{source} is not {encoding} text. Save it as CSV UTF-8, or name its encoding, "
            "as in --encoding cp1252."
        ) from None
    except LookupError:
        raise ValueError(f"There is no text encoding called {encoding!r}.") from None
    try:
        return _parse(source, text)
    except csv.Error as error:
        raise ValueError(f"{source} cannot be read as CSV ({error}).") from None


def _records(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator)


def _layout(head: str) -> tuple[str, int]:
    """Return the separator that cuts the most rows into one number of cells, and that number."""
    best = 0, ",", 1
    for separator in _SEPARATORS:
        records = islice(filter(None, _records(head, separator)), _RECORDS_PEEKED)
        widths = Counter(map(len, records))
        count, width = max(((n, width) for width, n in widths.items() if width > 1), default=(0, 1))
        if count > best[0] and 2 * count >= widths.total():
            best = count, separator, width
    return best[1:]


def _is_title(record: list[str], width: int) -> bool:
    filled = [cell for cell in record if cell.strip()]
    sparse = width > 1 and len(filled) <= width // 2 and not any(map(is_numeral, filled))
    return not filled or (sparse and (len(filled) < 3 or len(record) < width))


def _parse(source: str, text: str) -> Grid:
    head = text[: 2**22]
    separator, width = _layout(head)
    lines = io.StringIO(head)
    start, skipped, notes = 0, 0, []
    for record in csv.reader(iter(lines.readline, ""), delimiter=separator):
        if not _is_title(record, width):
            width = max(width, len(record))
            break
        start, skipped = lines.tell(), skipped + 1
        if "".join(record).strip():
            notes.append(f"Skipped row {skipped}, which looks like a title.")
    else:
        raise ValueError(f"{source} holds no table.")
    text = text[start:]
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema={f"column_{column}": pl.String for column in range(width)},
        )
    except pl.exceptions.PolarsError:
        raise _malformed(source, text, separator, width, skipped) from None
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    used = [column.name for column in cells if column.null_count() < len(column)]
    numbers = np.flatnonzero(filled.to_numpy()) + skipped + 1
    return Grid(source, cells.filter(filled).select(used), numbers, tuple(notes))


def _malformed(source: str, text: str, separator: str, width: int, skipped: int) -> ValueError:
    """Find the row that the fast reader refused without naming."""
    number = skipped
    try:
        for record in csv.reader(io.StringIO(text), delimiter=separator, strict=True):
            number += 1
            if len(record) > width:
                return ValueError(
                    f"Row {number} of {source} has {len(record)} cells, but the table has "
                    f"{width} columns. Put quotes around a cell that holds {separator!r}."
                )
    except csv.Error:
        return ValueError(f"Row {number + 1} of {source} has a quotation mark out of place.")
    return ValueError(f'{source} has a quotation mark out of place. Write one as "" inside quotes.')


def _sample(source: str) -> Grid:
    from sklearn import datasets  # Slow to import, and only samples need it.

    name = source.removeprefix("sample:")
    if name not in SAMPLES:
        raise ValueError(f"There is no sample {name!r}. The samples are {', '.join(SAMPLES)}.")
    bunch = getattr(datasets, f"load_{name}")()
    header = [*bunch.feature_names, "label"]
    body = np.column_stack([bunch.data.astype(str), bunch.target_names[bunch.target].astype(str)])
    cells = pl.DataFrame(np.vstack([header, body]).tolist(), orient="row")
    return Grid(source, cells, np.arange(len(cells)) + 1)

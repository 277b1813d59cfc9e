"""A CSV file, or a bundled sample, as a grid of text cells."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array

SAMPLES = "digits", "iris", "wine", "breast_cancer"

_HEAD_CHARACTERS, _HEAD_RECORDS = 2**22, 60


class Source(NamedTuple):
    """A path or ``sample:NAME``, and what the user has said of its form. None is unsaid."""

    name: str
    header: bool | None = None
    separator: str | None = None
    decimal_comma: bool | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Grid:
    """The cells below any title, trimmed, with null for empty. Blank rows are left out."""

    source: Source
    cells: pl.DataFrame
    # Each row's number as a spreadsheet shows it.
    numbers: Array
    titles: tuple[int, ...] = ()


def is_numeral(cell: str | None) -> bool:
    """Tell whether a cell holds a number, with either decimal mark."""
    try:
        float((cell or "").replace(",", "."))
    except ValueError:
        return False
    return True


def read_grid(source: Source) -> Grid:
    """Read a source."""
    if source.name.startswith("sample:"):
        return _sample(source)
    try:
        text = Path(source.name).read_text(source.encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{source.name} is not {source.encoding} text. Save it as CSV UTF-8, or name its "
            "encoding, as in --encoding cp1252."
        ) from None
    except LookupError:
        raise ValueError(f"There is no text encoding called {source.encoding!r}.") from None
    try:
        return _parse(source._replace(separator=_separator(source, text[:_HEAD_CHARACTERS])), text)
    except csv.Error as error:
        raise ValueError(f"{source.name} cannot be read as CSV ({error}).") from None


def _first_records(head: str, separator: str) -> list[list[str]]:
    records = csv.reader(io.StringIO(head), delimiter=separator)
    return list(islice(filter(None, records), _HEAD_RECORDS))


def _regular_rows(records: list[list[str]]) -> int:
    """Count the rows of the commonest width above one, if they are the greater part."""
    count = max(Counter(len(record) for record in records if len(record) > 1).values(), default=0)
    return count if 2 * count >= len(records) else 0


def _separator(source: Source, head: str) -> str:
    """Return the separator that cuts the rows most evenly, and raise if two do as well."""
    if source.separator is not None:
        separator = "\t" if source.separator in ("tab", r"\t") else source.separator
        if len(separator.encode()) != 1 or separator in '"\n':
            raise ValueError(f"--separator takes one character or 'tab', not {separator!r}.")
        return separator
    scores = {mark: _regular_rows(_first_records(head, mark)) for mark in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if not scores[best]:
        return ";" if source.decimal_comma else ","
    if best in ";|" and scores[best] == scores[","]:
        cells = (cell for record in _first_records(head, best) for cell in record)
        if not all(is_numeral(cell) for cell in cells if "," in cell):
            raise ValueError(
                f"The cells of {source.name} could be separated by {best!r} or by ','. "
                "Say which with --separator."
            )
    return best


def _is_title(record: list[str], width: int) -> bool:
    filled = [cell for cell in record if cell.strip()]
    few = len(filled) <= width // 2 and (len(filled) < 3 or len(record) < width)
    return few and not any(map(is_numeral, filled))


def _parse(source: Source, text: str) -> Grid:
    head, separator = text[:_HEAD_CHARACTERS], source.separator or ","
    records = _first_records(head, separator)
    width = max(Counter(map(len, records)).items(), key=lambda item: item[::-1], default=(1,))[0]
    in_use = {place for record in records for place, cell in enumerate(record[:width]) if cell}
    lines = io.StringIO(head)
    start, skipped, titles = 0, 0, []
    for record in csv.reader(iter(lines.readline, ""), delimiter=separator):
        if "".join(record).strip():
            if source.header is False or not _is_title(record, len(in_use)):
                break
            titles.append(skipped + 1)
        start, skipped = lines.tell(), skipped + 1
    else:
        raise ValueError(f"{source.name} holds no table.")
    if len(record) < width:
        raise _misshapen(source, skipped + 1, len(record), width)
    cells = _cells(source, text[start:], len(record), skipped)
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    used = [column.name for column in cells if column.null_count() < len(column)]
    numbers = np.flatnonzero(filled.to_numpy()) + skipped + 1
    return Grid(source, cells.filter(filled).select(used), numbers, tuple(titles))


def _cells(source: Source, text: str, width: int, skipped: int) -> pl.DataFrame:
    separator = source.separator or ","
    schema = {f"column_{column}": pl.String for column in range(width)}
    # Tab-separated text often has no quoting, and so quotation marks anywhere.
    for quote in ('"', None) if separator == "\t" else ('"',):
        try:
            cells = pl.read_csv(
                text.encode(),
                has_header=False,
                separator=separator,
                quote_char=quote,
                schema=schema,
            )
        except pl.exceptions.PolarsError:
            continue
        if f'{separator} "' in text:
            cells = cells.select(pl.all().str.replace(r'^ +"(.*)" *$', "$1"))
        return cells.select(pl.all().str.strip_chars().replace("", None))
    raise _malformed(source, text, width, skipped)


def _misshapen(source: Source, number: int, found: int, width: int) -> ValueError:
    return ValueError(
        f"Row {number} of {source.name} has {found} cells, but the table has {width} columns. "
        f"Each row needs them all, with quotes around a cell that holds {source.separator!r}."
    )


def _malformed(source: Source, text: str, width: int, number: int) -> ValueError:
    """Find the row that the fast reader refused without naming."""
    separator, lines = source.separator or ",", io.StringIO(text)
    quoted = re.compile(f'(^|{re.escape(separator)})"([^"]|"")*"')
    start = 0
    try:
        for record in csv.reader(iter(lines.readline, ""), delimiter=separator, strict=True):
            if len(record) > width:
                return _misshapen(source, number + 1, len(record), width)
            if '"' in quoted.sub("", text[start : lines.tell()]):
                break
            start, number = lines.tell(), number + 1
        else:
            return ValueError(f"{source.name} cannot be read as CSV.")
    except csv.Error:
        pass  # An opening quote is never closed, or is closed in mid-cell.
    return ValueError(
        f"Row {number + 1} of {source.name} has a quotation mark out of place. "
        'Put quotes around its cell, and write the mark itself as "".'
    )


def _sample(source: Source) -> Grid:
    from sklearn import datasets  # Slow to import, and only samples need it.

    name = source.name.removeprefix("sample:")
    if name not in SAMPLES:
        raise ValueError(f"There is no sample {name!r}. The samples are {', '.join(SAMPLES)}.")
    bunch = getattr(datasets, f"load_{name}")()
    header = [*bunch.feature_names, "label"]
    body = np.column_stack([bunch.data.astype(str), bunch.target_names[bunch.target].astype(str)])
    cells = pl.DataFrame(np.vstack([header, body]).tolist(), orient="row")
    return Grid(source, cells, np.arange(len(cells)) + 1)

"""CSV and TSV as people save them, and the UCR archive's TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Grid
from fewpoints.files.frames import changed, n_empty, trim
from fewpoints.files.numerals import is_numeral, is_word
from fewpoints.files.source import MOST_BYTES, Source, Text, check_shape
from fewpoints.files.spreadsheets import FORMULA, as_csv, guarded

_HEAD_CHARACTERS, _HEAD_RECORDS = 2**22, 60
_UCR_NAME = r"_(TRAIN|TEST)\b"
_QUOTED = r'^"([^"]|"")*"$'


def read(text: Text) -> Grid:
    """Read the cells as text."""
    source, plain = text.source, text.plain()
    if "\0" in plain[:_HEAD_CHARACTERS]:
        raise ValueError(f"{source.name} holds NUL characters. Is its --encoding utf-16?")
    csv.field_size_limit(MOST_BYTES)  # A cell may hold a whole series.
    try:
        source = source._replace(separator=_separator(source, plain[:_HEAD_CHARACTERS]))
        grid = _parse(text._replace(source=source), plain)
    except csv.Error as error:
        raise ValueError(f"{source.name} cannot be read as CSV ({error}).") from None
    return _as_archive(grid) if _is_from_ucr(grid) else grid


def _is_from_ucr(grid: Grid) -> bool:
    """Tell whether each row is a whole number for a label, and then a series."""
    source, cells = grid.source, grid.cells[:_HEAD_RECORDS]
    if source.separator != "\t" or source.header or cells.width < 9:
        return False
    if any(map(is_word, grid.first)):
        return False
    if not cells[:, 0].str.contains(r"^[+-]?[0-9]+(\.0*)?$").fill_null(False).all():
        return False
    if re.search(_UCR_NAME, Path(source.name).name):
        return True
    last = grid.trimmed().cells[:_HEAD_RECORDS, -1]
    measured = last.str.contains(r"(?i)^[+-]?[0-9]*\.[0-9]*[1-9]|^nan$").fill_null(True)
    return bool(2 * measured.sum() > len(last) and grid.cells[:, 0].n_unique() < len(grid.cells))


def _as_archive(grid: Grid) -> Grid:
    is_guess = grid.source.part == "train" and not re.search(_UCR_NAME, Path(grid.source.name).name)
    note = "Taken as the UCR archive's series, label first. If it is a table, give it a header."
    return replace(
        grid,
        notes=(note,) if is_guess else (),
        format="UCR .tsv",
        kind="series",
        label=0,
        names=(None,) * grid.cells.width,
    )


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
    scores = {
        mark: _regular_rows(_first_records(head, mark)) if mark in head else 0 for mark in "\t;|,"
    }
    # A bare quotation mark would swallow the rows after it.
    by_line = [line.split("\t") for line in head.split("\n", _HEAD_RECORDS)[:_HEAD_RECORDS] if line]
    scores["\t"] = max(scores["\t"], _regular_rows(by_line))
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
    return few and not is_numeral(filled[0])


class _Top(NamedTuple):
    """Where a table begins, below any titles and blank rows."""

    offset: int
    n_skipped: int
    titles: tuple[int, ...]
    width: int


def _top(source: Source, head: str) -> _Top:
    separator = source.separator or ","
    records = _first_records(head, separator)
    widths = Counter(map(len, records))
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    n_used = sum(map(any, islice(zip_longest(*records), usual)))
    lines = io.StringIO(head)
    offset, titles = 0, list[int]()
    for n_skipped, record in enumerate(csv.reader(iter(lines.readline, ""), delimiter=separator)):
        if "".join(record).strip():
            if source.header is False or not _is_title(record, n_used):
                if len(record) < usual:
                    raise _misshapen(source, n_skipped + 1, len(record), usual)
                return _Top(offset, n_skipped, tuple(titles), len(record))
            titles.append(n_skipped + 1)
        offset = lines.tell()
    raise ValueError(f"{source.name} holds no table.")


def _parse(text: Text, plain: str) -> Grid:
    source = text.source
    offset, skipped, titles, width = _top(source, plain[:_HEAD_CHARACTERS])
    check_shape(source.name, plain.count("\n"), width)
    body = plain[offset:]
    if not body.endswith("\n") or body.endswith("\n\n"):
        body = body.rstrip("\n") + "\n"
    cells, has_quoting = _cells(source, body, width, skipped)
    # In a single column, "" is how an empty value is told from a blank line.
    is_quoted = cells.to_series().eq_missing("").to_numpy() & (width == 1)
    if _may_need_trimming(body, source.separator):
        cells = changed(cells, trim)
    is_filled = _filled_rows(cells) | is_quoted
    return Grid(
        source=source,
        format="TSV" if source.separator == "\t" else "CSV",
        numbers=np.flatnonzero(is_filled) + skipped + 1,
        extract=partial(_extract, text, has_quoting),
        cells=cells if is_filled.all() else cells.filter(is_filled),
        titles=titles,
        blanks=np.flatnonzero(~is_filled) + skipped + 1,
        check_width=partial(_check_width, text, has_quoting, skipped, width),
    )


def _may_need_trimming(text: str, separator: str | None) -> bool:
    """Searching the text is far quicker than trimming each cell."""
    return not text.isascii() or any(mark in text for mark in ' \t\v\f"' if mark != separator)


def _filled_rows(cells: pl.DataFrame) -> Array:
    if 0 in n_empty(cells):
        return np.ones(len(cells), bool)
    return cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()


def _cells(source: Source, text: str, width: int, skipped: int) -> tuple[pl.DataFrame, bool]:
    """Return the cells, and whether quotation marks enclose cells."""
    separator = source.separator or ","
    schema = {f"column_{column}": pl.String for column in range(width)}
    has_quoting = not (separator == "\t" and _has_bare_quotes(text, width))
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            quote_char='"' if has_quoting else None,
            schema=schema,
        )
    except pl.exceptions.PolarsError:
        raise _malformed(source, text, width, skipped) from None
    # A search for one character is much the quickest, so that comes first.
    if has_quoting and '"' in text and f'{separator} "' in text:
        cells = changed(cells, lambda cell: cell.str.replace(r'^ +"(.*)" *$', "$1"))
    if "'" in text and re.search(r"'[=+\-@]", text):  # As guarded cells are written.
        cells = changed(cells, lambda cell: cell.str.replace(f"(?s)^'({FORMULA})", "$1"))
    return cells, has_quoting


def _has_bare_quotes(text: str, width: int) -> bool:
    """Tell whether each line is a row, and quotation marks are just text, as in much TSV."""
    if '"' not in text:
        return False
    lines = [line.split("\t") for line in text.split("\n") if '"' in line]
    is_regular = all(len(cells) == width for cells in lines)
    marked = (cell.strip() for cells in lines for cell in cells if '"' in cell)
    return is_regular and not all(re.match(_QUOTED, cell) for cell in marked)


def _records(text: Text, has_quoting: bool, lines: Iterable[str]) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=text.source.separator or ",", quoting=quoting)


def _check_width(text: Text, has_quoting: bool, skipped: int, width: int, needed: int) -> None:
    """Raise for a row that ends before a column that is needed: its cells may have shifted."""
    records = _records(text, has_quoting, io.StringIO(text.written, newline=""))
    for number, record in enumerate(records, 1):
        if len(record) < needed and number > skipped and "".join(record).strip():
            raise _misshapen(text.source, number, len(record), width)


def _extract(text: Text, has_quoting: bool, numbers: Array) -> bytes:
    """Copy rows as they were written, apart from cells that a spreadsheet would run."""
    lines = io.StringIO(text.written, newline="").readlines()
    records = _records(text, has_quoting, lines)
    separator = text.source.separator or ","
    wanted = set(numbers.tolist())
    kept = []
    start = 0
    for number, record in enumerate(records, 1):
        if number in wanted:
            written = "".join(lines[start : records.line_num])
            if (safe := list(map(guarded, record))) != record and not text.source.verbatim:
                row = as_csv([safe], separator)[:-1] if has_quoting else separator.join(safe)
                written = row + written[len(written.rstrip("\r\n")) :]
            kept.append(written)
        start = records.line_num
    return text.encoded("".join(kept))


def _misshapen(source: Source, number: int, found: int, width: int) -> ValueError:
    return ValueError(
        f"Row {number} of {source.name} has {found} cells, but the table has {width} columns. "
        f"Each row needs them all, with quotes around a cell that holds {source.separator!r}."
    )


def _malformed(source: Source, text: str, width: int, number: int) -> ValueError:
    """Find the row that the fast reader refused without naming."""
    separator = source.separator or ","
    lines = io.StringIO(text)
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

"""Telling a table's header, label and features apart, and what a model needs of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fewpoints.estimators.table_cells import columns_at
from fewpoints.files.contents import Grid, Kind
from fewpoints.files.frames import as_text
from fewpoints.files.numerals import hold_numbers, is_numeral, is_word
from fewpoints.files.table import Table

# Enough rows to tell a header from data.
_HEAD = 200
_COUNTER_NAMES = (
    r"(?i:(.*[\W_])?id|index|#|(row|serial|sr|s)?[\W_]*(no|nr|num|number)\.?|row)|.*[a-z]I[dD]"
)


class Layout(NamedTuple):
    """What a model needs of a file."""

    kind: Kind
    # The features by name, where they all had one.
    names: list[str] | None = None
    # The features' places among the ``width`` columns other than the label and any index.
    places: Sequence[int] = ()
    width: int = 0
    # Which features are categories or strings.
    is_text: Sequence[bool] = ()
    # How many of those columns come before the label.
    label_position: int = 0
    label_name: str | None = None
    # What a sparse file calls its first column.
    first_index: int = 1
    # Whether all series were equally long.
    has_one_length: bool = False


def _key(name: str | None) -> str:
    return " ".join(unicodedata.normalize("NFKC", name or "").split()).casefold()


def _named_twice(name: str) -> ValueError:
    return ValueError(f"Several columns are called {name!r}. Give each its own name.")


class Headings:
    """Finds columns by name, minding letter case only to choose among several."""

    def __init__(self, headings: Sequence[str | None]) -> None:
        self._headings = headings
        self._places: dict[str, list[int]] = {}
        for place, heading in enumerate(headings):
            self._places.setdefault(_key(heading), []).append(place)

    def find(self, name: str | None) -> int | None:
        places = self._places.get(_key(name), []) if name else []
        places = [place for place in places if self._headings[place] == name] or places
        if len(places) > 1:
            raise _named_twice(name or "")
        return places[0] if places else None


def find_columns(grid: Grid, names: Sequence[str]) -> list[int]:
    """Return the columns that the user names, by heading or by position."""
    headings = Headings(grid.first if names else ())
    return [_find(grid, headings, name)[0] for name in names]


def find_label(grid: Grid) -> int | None:
    """Return the column that the user names as the labels, if they name one."""
    return None if grid.source.label is None else find_columns(grid, [grid.source.label])[0]


def _find(grid: Grid, headings: Headings, name: str) -> tuple[int, bool]:
    """Return a column, and whether it was found by its heading."""
    width, header = grid.cells.width, grid.source.header
    is_position = name.isdecimal() and 1 <= int(name) <= width
    # A number is a position, unless the user has said that the first row is a header.
    may_be_heading = header is not False and (header or not is_position)
    if may_be_heading and (place := headings.find(name)) is not None:
        return place, True
    if is_position:
        return int(name) - 1, False
    advice = f"Give a position from 1 to {width}"
    if known := ", ".join(repr(each[:30]) for each in grid.first[:12] if each):
        advice += f", or a name from its first row: {known}{', ...' if width > 12 else ''}"
    raise ValueError(f"{grid.source.name} has no column {name!r}. {advice}.")


def is_header(grid: Grid, cells: list[str | None], recurs: bool | None) -> bool:
    """Judge the first row by its ``cells`` that should hold numbers, and by its other cells."""
    if grid.names is not None:
        return False
    if grid.source.header is not None:
        return grid.source.header
    numerals = [cell for cell in cells if is_numeral(cell)]
    n_words = sum(map(is_word, cells))
    # Data frames without names are saved under 0, 1, 2 and so on.
    counting = any(
        len(numerals) > 1 + start and numerals == [str(start + n) for n in range(len(numerals))]
        for start in (0, 1)
    )
    if n_words > len(numerals) or (recurs is False and (counting or not cells)):
        return True
    if recurs is not False and not n_words and not counting:
        return False
    raise ValueError(
        f"{grid.place(grid.numbers[0])} could be a header or data. Pass --header or --no-header."
    )


def _judge_header(grid: Grid, label: int, features: list[int], all_text: bool) -> bool:
    if grid.names is not None:
        return False
    first = grid.first
    numeric: list[int] = []
    words = [label]
    flags = hold_numbers(columns_at(grid.cells[1:_HEAD], features))
    for column, holds_numbers in zip(features, flags, strict=True):
        (numeric if holds_numbers and not all_text else words).append(column)
    recurs: bool | None = _recurs(grid, [each for each in words if first[each] is not None])
    if not recurs and first[label] is None:
        recurs = None
    return is_header(grid, [first[each] for each in numeric], recurs)


def _recurs(grid: Grid, columns: list[int]) -> bool:
    """Tell whether a first cell comes again among the labels or categories, as no heading does."""
    below = columns_at(grid.cells, columns).slice(1)
    return any(
        (cells == grid.first[column]).any() for column, cells in zip(columns, below, strict=True)
    )


class Columns(NamedTuple):
    """A table, and which columns hold what."""

    table: Table
    label: int | None
    features: list[int]


def training_columns(grid: Grid, all_text: bool) -> tuple[Columns, bool]:
    """Return every column but any row index, and whether there was one."""
    grid = grid.trimmed()
    if grid.cells.width < 2:
        raise ValueError(
            f"{grid.source.name} has one column, but needs features and a label, separated by "
            "commas, semicolons or tabs, or by the --separator that you name."
        )
    if grid.source.label is not None:
        label, by_heading = _find(grid, Headings(grid.first), grid.source.label)
    else:
        label = grid.cells.width - 1 if grid.label is None else grid.label
        by_heading = False
    features = [other for other in range(grid.cells.width) if other != label]
    is_named = by_heading and grid.names is None
    table = Table(grid, is_named or _judge_header(grid, label, features, all_text))
    has_index = features[0] == 0 and len(features) > 1 and table.has_index()
    return Columns(table, label, features[1:] if has_index else features), has_index


def is_identifier(table: Table, column: int, is_numeric: bool) -> bool:
    """Tell whether a column only names rows. Files are often sorted, so that could leak labels."""
    name = table.names[column] or ""
    is_old_index = re.fullmatch(r"Unnamed: \d+(\.\d+)?", name)  # As pandas reads one back.
    if is_numeric and not (is_old_index or re.fullmatch(_COUNTER_NAMES, name)):
        return False
    cells = table.body(column)
    if is_old_index:
        return cells.cast(pl.String).str.contains(r"^\d+$").all()
    if is_numeric and not as_text(cells).str.contains(r"^\d+$").all():
        return False
    distinct = cells.n_unique()
    return 4 < distinct == len(cells) or (not is_numeric and distinct > max(len(cells) / 2, 20))


def names_of(table: Table, features: list[int]) -> list[str] | None:
    """Return the features' names, if each has one."""
    names = [name for each in features if (name := table.names[each])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise _named_twice(repeated[0])
    if 0 < len(names) < len(features):
        place = next(each for each in features if not table.names[each]) + 1
        raise ValueError(
            f"In {table.grid.source.name}, column {place} has values but no heading. Give it one, "
            f"or leave it out with --ignore {place}."
        )
    return names or None

"""Telling a table's header, label and features apart, for training and for queries."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fewpoints.files.grid import Grid, is_numeral
from fewpoints.files.table import Table

_GAPS = {"", "?", "na", "n/a", "null"}


class Layout(NamedTuple):
    """A model's feature columns by name, where they all had one, and by position."""

    names: list[str] | None
    n_features: int
    # How many of the features come before the label.
    label_position: int


def _key(name: str | None) -> str:
    return " ".join((name or "").split()).casefold()


def _named_twice(name: str) -> ValueError:
    return ValueError(f"Several columns are called {name!r}. Give each its own name.")


def _matches(header: Sequence[str | None], name: str) -> list[int]:
    """Return the positions of a name, minding letter case only to choose among several."""
    exact = [place for place, cell in enumerate(header) if cell == name]
    return exact or [place for place, cell in enumerate(header) if _key(cell) == _key(name)]


def _only(places: list[int], name: str) -> int:
    if len(places) > 1:
        raise _named_twice(name)
    return places[0]


def _is_header(grid: Grid, cells: list[str | None], label_is_class: bool | None) -> bool:
    """Judge the first row by its ``cells`` that should hold numbers, and by its label."""
    if grid.source.header is not None:
        return grid.source.header
    numerals = [cell for cell in cells if is_numeral(cell)]
    n_words = sum(_key(cell) not in _GAPS for cell in cells) - len(numerals)
    # Data frames without names are saved under 0, 1, 2 and so on.
    counting = any(
        len(numerals) > 1 + start and numerals == [str(start + n) for n in range(len(numerals))]
        for start in (0, 1)
    )
    if n_words > len(numerals) or (label_is_class is False and (counting or not cells)):
        return True
    if label_is_class is not False and not n_words and not counting:
        return False
    raise ValueError(
        f"Row {grid.numbers[0]} of {grid.source.name} could be a header or data. "
        "Pass --header or --no-header."
    )


def _find_label(grid: Grid, label: str | None) -> tuple[int, bool]:
    """Return the label's column, and whether it was found by its heading."""
    first, width, header = grid.cells.row(0), grid.cells.width, grid.source.header
    if label is None:
        return width - 1, False
    places = [] if header is False else _matches(first, label)
    # A number is a position, unless the user has said that the first row is a header.
    if label.isdecimal() and 1 <= int(label) <= width and not (header and places):
        return int(label) - 1, False
    if places:
        return _only(places, label), True
    known = ", ".join(map(repr, first[:12])) + (", ..." if width > 12 else "")
    raise ValueError(
        f"{grid.source.name} has no column {label!r}. Give a position from 1 to {width}, "
        f"or a name from its first row: {known}."
    )


def training_columns(
    grid: Grid, label: str | None, numeric: bool
) -> tuple[Table, int, list[int], Layout]:
    """Return the table, its label column, its feature columns, and their layout."""
    if grid.cells.width < 2:
        raise ValueError(
            f"{grid.source.name} has one column, but needs features and a label, separated by "
            "commas, semicolons or tabs."
        )
    first, (column, by_heading) = grid.cells.row(0), _find_label(grid, label)
    features = [other for other in range(grid.cells.width) if other != column]
    recurs = None if first[column] is None else first[column] in grid.cells[1:, column]
    cells = [first[each] for each in features if numeric]
    table = Table(grid, by_heading or _is_header(grid, cells, recurs))
    if features[0] == 0 and len(features) > 1 and table.has_index():
        features = features[1:]
    headings = table.names
    names = [name for each in features if (name := headings[each])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise _named_twice(repeated[0])
    before = sum(each < column for each in features)
    layout = Layout(names if len(names) == len(features) else None, len(features), before)
    return table, column, features, layout


def query_columns(
    grid: Grid, layout: Layout, classes: Collection[str], numeric: bool
) -> tuple[Table, list[int]]:
    """Return the table and the columns that a model needs. The label may be absent."""
    first, source = grid.cells.row(0), grid.source
    if layout.names and source.header is not False:
        places = {name: _matches(first, name) for name in layout.names}
        if all(places.values()):
            return Table(grid, True), [_only(found, name) for name, found in places.items()]
        # Only where numbers cannot be headings is a row of them plainly data.
        all_data = numeric and sum(map(is_numeral, first)) >= layout.n_features
        if source.header or not all_data or any(map(is_numeral, layout.names)):
            missing = next(name for name, found in places.items() if not found)
            raise ValueError(
                f"{source.name} has no column {missing!r}, which the model needs. "
                "If it has no header, pass --no-header."
            )
    return _by_position(grid, layout, classes, numeric)


def _by_position(
    grid: Grid, layout: Layout, classes: Collection[str], numeric: bool
) -> tuple[Table, list[int]]:
    first, features = grid.cells.row(0), list(range(grid.cells.width))
    if len(features) > layout.n_features and first[0] is None and Table(grid, True).has_index():
        features.pop(0)
    label_is_class = None
    if len(features) == layout.n_features + 1:
        # A spare column is passed over only if it really is the label.
        labels = grid.cells.to_series(features[layout.label_position])
        known = labels.is_in(list(classes)).fill_null(True)
        if 2 * known.sum() >= len(known):
            label_is_class = None if labels[0] is None else bool(known[0])
            features.pop(layout.label_position)
    if len(features) != layout.n_features:
        raise ValueError(
            f"{grid.source.name} has {grid.cells.width} columns separated by "
            f"{grid.source.separator or ','!r}, but the model needs {layout.n_features}, "
            "with or without a column of its labels."
        )
    cells = [first[each] for each in features if numeric]
    return Table(grid, _is_header(grid, cells, label_is_class)), features

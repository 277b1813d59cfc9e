"""Which columns of a table a model was trained on, and finding them in another."""

from collections import Counter
from dataclasses import dataclass

from fewpoints.files.grid import Grid, is_numeral
from fewpoints.files.table import Table, find_column, name_key, starts_with_header


@dataclass(frozen=True)
class Layout:
    """The feature columns by name, where they all had one, and by position."""

    names: list[str] | None
    n_features: int
    # How many of the features come before the label.
    label_position: int


def _is_index(table: Table, column: int) -> bool:
    """Tell whether a column is the row index that pandas and R write out."""
    return table.has_header and column == 0 and table.names[0] in (None, "Unnamed: 0")


def training_columns(
    grid: Grid, label: str | None, header: bool | None, numeric: bool
) -> tuple[Table, int, list[int], Layout]:
    """Return the table, its label column, its feature columns, and their layout."""
    first, width = grid.cells.row(0), grid.cells.width
    if width < 2:
        raise ValueError(
            f"{grid.source} has one column, but needs features and a label, separated by "
            "commas, semicolons or tabs."
        )
    column = width - 1 if label is None else None if header is False else find_column(first, label)
    if label is not None and label.isdecimal() and (column is None or not header):
        # A number is a position, unless the user has said that the numbers are headings.
        column = int(label) - 1 if 1 <= int(label) <= width else column
    elif label is not None and column is not None:
        header = True
    if column is None:
        known = ", ".join(repr(name) for name in first[:12]) + (", ..." if width > 12 else "")
        raise ValueError(
            f"{grid.source} has no column {label!r}. Give a position from 1 to {width}, "
            f"or a name from its first row: {known}."
        )
    features = [other for other in range(width) if other != column]
    if header is None:
        header = starts_with_header(grid, column, features if numeric else [])
    table = Table(grid, header)
    features = [each for each in features if not _is_index(table, each)] or features
    names = [name for each in features if (name := table.names[each])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Several columns are called {repeated[0]!r}. Give each its own name.")
    before = sum(each < column for each in features)
    layout = Layout(names if len(names) == len(features) else None, len(features), before)
    return table, column, features, layout


def query_columns(
    grid: Grid, layout: Layout, header: bool | None, numeric: bool
) -> tuple[Table, list[int]]:
    """Return the table and the columns that a model needs. The label may be absent."""
    first, width = grid.cells.row(0), grid.cells.width
    if layout.names and header is not False:
        present = set(map(name_key, first))
        missing = [name for name in layout.names if name_key(name) not in present]
        if not missing:
            return Table(grid, True), [find_column(first, name) or 0 for name in layout.names]
        if header or not numeric or sum(map(is_numeral, first)) < layout.n_features:
            raise ValueError(
                f"{grid.source} has no column {missing[0]!r}, which the "
                "model needs. If it has no header, pass --no-header."
            )
    features = list(range(first[0] is None and header is not False, width))
    label = features.pop(layout.label_position) if len(features) == layout.n_features + 1 else None
    if len(features) != layout.n_features:
        raise ValueError(
            f"{grid.source} has {width} columns, but the model needs {layout.n_features}, "
            "with or without the label."
        )
    if header is None:
        header = starts_with_header(
            grid, label if not numeric else None, features if numeric else []
        )
    return Table(grid, header), features

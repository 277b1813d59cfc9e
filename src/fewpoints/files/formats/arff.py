"""Weka's ARFF, dense or sparse.

SciPy's reader is not used: it fails on string attributes, on sparse rows, on text beyond
ASCII, and on quotes that the first row lacks.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewpoints.files.contents import Collection, Contents, Grid, Kind
from fewpoints.files.formats.lines import Line, split_at_data
from fewpoints.files.frames import changed
from fewpoints.files.source import Text, check_shape

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
# Where no cell holds a comma or an escape, each comma ends a cell.
_PLAIN_CELL = r"""(?:\s*(?:'[^',\\]*'|"[^",\\]*")\s*|[^'",{]*)"""
_PLAIN_ROW = rf"^{_PLAIN_CELL}(?:,{_PLAIN_CELL})*$"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class _Attribute(NamedTuple):
    name: str
    type: str
    # What a sparse row means by leaving it out.
    default: str | None


def _value(cell: str) -> str | None:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
    return None if cell in ("?", "") else cell


def _cells(line: str) -> list[str | None]:
    # A leading comma needs a space before it, or its empty cell would be skipped.
    return list(map(_value, _CELL.findall(f" {line}")))


def _attribute(place: str, line: str) -> _Attribute:
    if not (found := _ATTRIBUTE.match(line)):
        raise ValueError(f"{place} needs a name and a type after @attribute.")
    name, declared = _value(found[1]) or "?", found[2]
    if declared.startswith("{"):
        return _Attribute(name, "nominal", _cells(declared[1:].rpartition("}")[0])[0])
    kind = declared.split()[0].lower()
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric", "0")
    if kind not in ("string", "date", "relational"):
        raise ValueError(f"{place} gives {name!r} the unknown type {kind!r}.")
    return _Attribute(name, kind, None)


def _row(place: str, line: str, attributes: list[_Attribute]) -> list[str | None]:
    if not line.startswith("{"):
        cells = _cells(line)
    else:
        cells = [each.default for each in attributes]
        for index, cell in _SPARSE_CELL.findall(line):
            if int(index) >= len(cells):
                raise ValueError(f"{place} names attribute {index}, of only {len(cells)}.")
            cells[int(index)] = _value(cell)
    if len(cells) != len(attributes):
        raise ValueError(f"{place} has {len(cells)} values, for {len(attributes)} attributes.")
    return cells


def _attributes(name: str, heading: list[Line]) -> list[_Attribute]:
    """Return the attributes, without those inside a relational one."""
    attributes = []
    is_inside = False
    for number, line in heading:
        if line.lower().startswith("@end"):
            is_inside = False
        elif line.lower().startswith("@attribute") and not is_inside:
            attributes.append(_attribute(f"Line {number} of {name}", line))
            is_inside = attributes[-1].type == "relational"
    return attributes


def _table(name: str, rows: list[Line], attributes: list[_Attribute]) -> pl.DataFrame:
    """Return the cells as text: by polars if all rows are plain, and else row by row."""
    schema = {f"column_{place}": pl.String for place in range(len(attributes))}
    lines = pl.Series([line for _, line in rows])
    are_full = (lines.str.count_matches(",", literal=True) == len(attributes) - 1).all()
    if not (are_full and lines.str.contains(_PLAIN_ROW).all()):
        table = [_row(f"Line {number} of {name}", line, attributes) for number, line in rows]
        return pl.DataFrame(table, schema, orient="row")
    text = lines.str.join("\n").item().encode()
    cells = pl.read_csv(text, has_header=False, quote_char=None, null_values="?", schema=schema)
    return changed(cells, _plain_value) if lines.str.contains(r"""[\s'"]""").any() else cells


def _plain_value(cell: pl.Expr) -> pl.Expr:
    """Do as ``_value`` does, where there are no escapes."""
    cell = cell.str.strip_chars().replace(["?", ""], None)
    is_quoted = cell.str.starts_with("'") | cell.str.starts_with('"')
    return pl.when(is_quoted).then(cell.str.slice(1).str.head(-1)).otherwise(cell).name.keep()


def read(text: Text) -> Contents:
    """Read the attributes as columns, or a relational attribute as each series' channels."""
    heading, rows, extract = split_at_data(text, "%")
    name = text.source.name
    attributes = _attributes(name, heading)
    check_shape(name, len(rows), len(attributes))
    cells = _table(name, rows, attributes)
    types = [each.type for each in attributes]
    numbers = np.array([number for number, _ in rows])
    common: dict[str, Any] = {
        "source": text.source,
        "format": "ARFF",
        "numbers": numbers,
        "extract": extract,
        "row_noun": "Line",
    }
    if "relational" in types:
        if types[0] != "relational" or len(types) > 2:
            raise ValueError(f"{name} must have its relational attribute first, then the label.")
        written = zip(numbers, cells.to_series(), strict=True)
        return Collection(
            **common,
            kind="series",
            examples=[_channels(f"Line {number} of {name}", cell) for number, cell in written],
            labels=cells.to_series(1) if len(types) == 2 else None,
            label_title="the last attribute",
        )
    typed = [
        column.cast(pl.Categorical) if kind == "nominal" else column
        for column, kind in zip(cells, types, strict=True)
    ]
    names = tuple(each.name for each in attributes)
    return Grid(**common, kind=_kind(attributes, rows), names=names, cells=pl.DataFrame(typed))


def _kind(attributes: list[_Attribute], rows: list[Line]) -> Kind | None:
    features = attributes[:-1]
    if {each.type for each in features} != {"numeric"}:
        return None
    if all(line[0] == "{" for _, line in rows):
        return "sparse"
    # The UCR archive names a series' steps so.
    is_series = len(features) >= 8 and all(re.fullmatch(r"att\d+", each.name) for each in features)
    return "series" if is_series else None


def _channels(place: str, cell: str | None) -> np.ndarray:
    try:
        lines = (cell or "").replace("?", "nan").split("\n")
        return np.array([line.split(",") for line in lines], np.float64).T
    except ValueError as error:
        raise ValueError(f"{place} is not channels of numbers, equally long ({error}).") from None

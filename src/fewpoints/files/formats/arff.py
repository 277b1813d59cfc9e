"""Weka's ARFF, dense or sparse.

SciPy's reader is not used: it fails on string attributes, on sparse rows, on text beyond
ASCII, and on quotes that the first row lacks.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fewpoints.files.contents import Collection, Contents, Grid, Kind
from fewpoints.files.formats.lines import split_at_data
from fewpoints.files.source import Text, check_shape

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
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


def read(text: Text) -> Contents:
    """Read the attributes as columns, or a relational attribute as each series' channels."""
    heading, rows, extract = split_at_data(text, "%")
    name, attributes, is_inside = text.source.name, list[_Attribute](), False
    for number, line in heading:
        if line.lower().startswith("@attribute") and not is_inside:
            attributes.append(_attribute(f"Line {number} of {name}", line))
            is_inside = attributes[-1].type == "relational"
        is_inside &= not line.lower().startswith("@end")
    check_shape(name, len(rows), len(attributes))
    table = [_row(f"Line {number} of {name}", line, attributes) for number, line in rows]
    schema = {f"column_{place}": pl.String for place in range(len(attributes))}
    cells, types = pl.DataFrame(table, schema, orient="row"), [each.type for each in attributes]
    numbers = np.array([number for number, _ in rows])
    common: dict[str, Any] = {
        "source": text.source,
        "format": "ARFF",
        "numbers": numbers,
        "extract": extract,
    }
    if "relational" in types:
        if types[0] != "relational" or len(types) > 2:
            raise ValueError(f"{name} must have its relational attribute first, then the label.")
        series = [
            _channels(f"Line {n} of {name}", row[0]) for n, row in zip(numbers, table, strict=True)
        ]
        labels = cells.to_series(1) if len(types) == 2 else None
        return Collection(
            **common,
            row_noun="Line",
            kind="series",
            examples=series,
            labels=labels,
            label_title="the last attribute",
        )
    nominal = [column for column, kind in zip(schema, types, strict=True) if kind == "nominal"]
    names = tuple(each.name for each in attributes)
    # The UCR archive names a series' steps so.
    is_series = len(names) > 8 and all(re.fullmatch(r"att\d+", each) for each in names[:-1])
    kind: Kind | None = None
    if set(types[:-1]) == {"numeric"}:
        is_sparse = all(line[0] == "{" for _, line in rows)
        kind = "sparse" if is_sparse else "series" if is_series else None
    return Grid(
        **common,
        row_noun="Line",
        kind=kind,
        names=names,
        cells=cells.cast(dict.fromkeys(nominal, pl.Categorical)),
    )


def _channels(place: str, cell: str | None) -> np.ndarray:
    try:
        lines = (cell or "").replace("?", "nan").split("\n")
        return np.array([line.split(",") for line in lines], np.float64).T
    except ValueError as error:
        raise ValueError(f"{place} is not channels of numbers, equally long ({error}).") from None

"""From a file's contents to labelled examples to fit: which columns, and of what kind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files import label_column
from fewpoints.files.conform import conform
from fewpoints.files.contents import Collection, Contents, Grid, Kind
from fewpoints.files.dataset import Dataset, examples_of, labels_of
from fewpoints.files.frames import n_empty
from fewpoints.files.layout import (
    Columns,
    Layout,
    find_columns,
    is_identifier,
    names_of,
    training_columns,
)
from fewpoints.files.numerals import hold_numbers
from fewpoints.files.table import Table

_FREE_TEXT = "its values hardly ever recur. To learn from such text, pass --metric levenshtein"


class Choices(NamedTuple):
    """What the user has said of a training file's columns."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore_case: bool | None = None


def training_data(contents: Contents, choices: Choices, wanted: Kind | None) -> Dataset:
    """Read labelled examples, as the kind that a distance wants, or else as what they seem."""
    if isinstance(contents, Grid):
        data, labels = _training_table(contents, choices, wanted)
    else:
        assert isinstance(contents, Collection)
        data, labels = _training_collection(contents, choices, wanted)
    is_named = contents.source.label is not None
    y = label_column.for_training(
        labels, data.label_title, data.locate, is_named, choices.ignore_case
    )
    has_one_length = data.layout.kind == "series" and getattr(data.X, "ndim", 0) == 2
    layout = data.layout._replace(has_one_length=has_one_length)
    return replace(data, y=y, layout=layout, notes=(*data.notes, *_lone_label_notes(y)))


def _lone_label_notes(y: Array) -> list[str]:
    singles = [label for label, count in Counter(y.tolist()).items() if count == 1]
    if len(y) <= 20 or not 0 < len(singles) < 3:
        return []
    return [f"Only one row has the label {singles[0]!r}: is it a total or a remark?"]


def _kind(natural: Kind, wanted: Kind | None) -> Kind:
    """Return what examples are taken as. Any distance between rows wants a "table"."""
    if wanted is None or (natural == "sparse" and wanted in ("table", "histograms")):
        return natural
    return natural if wanted == "table" and natural in ("series", "histograms") else wanted


def _training_collection(
    contents: Collection, choices: Choices, wanted: Kind | None
) -> tuple[Dataset, pl.Series]:
    if choices.ignore or choices.categorical:
        raise ValueError(f"{contents.source.name} has no columns for --ignore or --categorical.")
    labels = labels_of(contents)
    kind = _kind(contents.kind or "table", wanted)
    X, first_index = contents.examples, 0
    if contents.format == "LIBSVM":
        starts_at_zero = contents.source.first_index == 0 or X.indices.min(initial=1) == 0
        first_index = 0 if starts_at_zero else 1
        X = X[:, first_index:]
    data = Dataset(contents, Layout(kind), X, contents.numbers, contents.notes)
    with data.naming_rows():
        X = conform(X, kind, wanted in ("table", "histograms"), contents.source.name)
    width = X.shape[1] if getattr(X, "ndim", 0) == 2 else 1
    layout = Layout(
        kind,
        places=[] if kind == "sparse" else list(range(width)),
        width=width,
        is_text=[True] if kind == "strings" else [],
        label_position=width,
        first_index=first_index,
    )
    return replace(data, X=X, layout=layout, label_title=contents.label_title), labels


def _training_table(grid: Grid, choices: Choices, wanted: Kind | None) -> tuple[Dataset, pl.Series]:
    (table, label, others), has_index = training_columns(grid, wanted == "strings")
    assert label is not None
    ignored = set(find_columns(table.grid, choices.ignore))
    categorical = set(find_columns(table.grid, choices.categorical))
    if label in ignored:
        raise ValueError(
            f"--ignore names {table.title(label)}, which holds the labels. Name others with "
            "--label."
        )
    features = [each for each in others if each not in ignored]
    notes = ["Skipped the unnamed first column, which looks like a row index."] if has_index else []
    is_text: dict[int, bool] = {}
    natural = grid.kind or "table"
    if len(features) == 1 and table.is_nested(features[0]) and wanted != "strings":
        natural = "sets" if (table.names[features[0]] or "").lower() == "points" else "series"
    elif features and _kind(natural, wanted) in ("table", "strings"):
        numeric = dict(zip(features, hold_numbers(table.part(features)), strict=True))
        is_text = {each: each in categorical or not numeric[each] for each in features}
        features, skipped = _informative(table, is_text, categorical, wanted)
        notes += skipped
        # Beside free text that was skipped, a lone column of a few values is a category.
        is_alone = len(features) == 1 and (
            sum(is_text.values()) == 1 or is_identifier(table, features[0], False)
        )
        if is_alone and is_text[features[0]] and not categorical and wanted is None:
            natural = "strings"
    if not features:
        raise ValueError(
            " ".join([f"{grid.source.name} has no column left to learn from.", *notes[:3]])
        )
    kind = _kind(natural, wanted)
    layout = Layout(
        kind,
        names=names_of(table, features),
        places=np.searchsorted(others, features).tolist(),
        width=len(others),
        is_text=[kind == "strings" or is_text[each] for each in features] if is_text else [],
        label_position=sum(each < label for each in others),
        label_name=table.names[label],
    )
    as_rows = wanted in ("table", "histograms")
    return examples_of(Columns(table, label, features), layout, as_rows, notes), table.text(label)


def _informative(
    table: Table, is_text: dict[int, bool], insisted: set[int], wanted: Kind | None
) -> tuple[list[int], list[str]]:
    """Return the columns that are neither empty nor mere names of rows, with notes on the rest."""
    reasons = {}
    n_gaps = n_empty(table.part(list(is_text)))
    for (column, text), count in zip(is_text.items(), n_gaps, strict=True):
        if count == len(table.numbers):
            reasons[column] = "it is empty"
        elif column not in insisted and is_identifier(table, column, not text):
            reasons[column] = _FREE_TEXT if text else "it numbers the rows"
    texts = [column for column in reasons if is_text[column] and table.body(column).count()]
    # Where all else is of no use, a column of free text is the example itself.
    if texts and (wanted == "strings" or (wanted is None and len(reasons) == len(is_text))):
        del reasons[max(texts, key=lambda column: table.text(column).str.len_bytes().sum())]
    notes = [f"Skipped {table.title(column)}: {reason}." for column, reason in reasons.items()]
    return [column for column in is_text if column not in reasons], notes

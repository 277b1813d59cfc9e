"""Labels as text: checking those to train on, and matching those to test on."""

import unicodedata
from collections.abc import Callable, Sequence

import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.numerals import is_numeral
from fewpoints.files.source import too_large

MOST_CLASSES = 1000

Locate = Callable[[int], str]


def present(cells: pl.Series, title: str, locate: Locate) -> pl.Series:
    """Return labels on one line each, and raise for one that is missing."""
    if cells.unique().str.contains(r"\s|^$").any():
        cells = cells.str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)
    if cells.has_nulls():
        raise ValueError(f"{locate(cells.is_null().arg_true()[0])} has no label in {title}.")
    return cells


def for_training(
    cells: pl.Series, title: str, locate: Locate, is_named: bool, ignore_case: bool | None
) -> Array:
    """Return the labels, unless they look like something else or spell a class two ways."""
    cells = present(cells, title, locate)
    classes = cells.unique(maintain_order=True).to_list()
    numerals = all(map(is_numeral, classes))
    are_many = len(classes) > max(len(cells) // 2, 10)
    are_measured = numerals and sum("." in each or "," in each for each in classes) > 10
    if (are_many and numerals) or (not is_named and (are_many or are_measured)):
        raise ValueError(
            f"The labels would be {title}, but that holds {len(classes):,} different values in "
            f"{len(cells):,} rows. Name the column of classes with --label, as in --label 1."
        )
    if len(classes) == 1:
        raise ValueError(
            f"Every row has the label {classes[0]!r} in {title}, so there is nothing to learn. "
            "Name the column of classes with --label."
        )
    if len(classes) > MOST_CLASSES:
        raise too_large(title[0].upper() + title[1:], f"{len(classes):,} classes", MOST_CLASSES)
    if twins := sorted({f"{label}.0" for label in classes} & set(classes)):
        raise ValueError(
            f"{locate((cells == twins[0]).arg_true()[0])} has the label {twins[0]!r}, and "
            f"another has {twins[0][:-2]!r}. Labels are text, so spell a class one way."
        )
    firsts: dict[str, str] = {}
    spellings = {label: firsts.setdefault(label.casefold(), label) for label in classes}
    # Single letters in both cases are classes of their own, as in handwriting.
    twins = [label for label, first in spellings.items() if label != first and len(label) > 1]
    if twins and ignore_case is None:
        raise ValueError(
            f"{locate((cells == twins[0]).arg_true()[0])} has the label {twins[0]!r}, and another "
            f"has {spellings[twins[0]]!r}. Pass --ignore-case for one class, or --keep-case for "
            "two."
        )
    return (cells.replace(spellings) if ignore_case else cells).to_numpy()


def _loosely(label: str) -> str | float:
    if label[:1] == "0" and label[1:2].isdigit():
        return label  # A leading zero makes a code of what would be a number.
    try:
        return float(label.replace(",", "."))
    except ValueError:
        return unicodedata.normalize("NFC", label).casefold()


def for_testing(cells: pl.Series, title: str, locate: Locate, classes: Sequence[str]) -> Array:
    """Return the labels, spelled like the classes where only case or a number's form differs."""
    cells = present(cells, title, locate)
    alike: dict[str | float, list[str]] = {}
    for name in classes:
        alike.setdefault(_loosely(name), []).append(name)
    matches = {label: alike.get(_loosely(label), []) for label in cells.unique()}
    spellings = {label: found[0] for label, found in matches.items() if len(found) == 1}
    return cells.replace(spellings).to_numpy()

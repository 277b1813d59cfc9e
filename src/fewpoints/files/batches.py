"""Reading queries a batch at a time, so that a file of any length takes bounded memory."""

import io
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from fewpoints.files import formats
from fewpoints.files.contents import Collection, Contents
from fewpoints.files.dataset import Dataset
from fewpoints.files.formats import arrays
from fewpoints.files.source import MOST_BYTES, Source, Text, decoding, too_large
from fewpoints.spaces import take

BATCH_BYTES = 16_000_000
# Each batch of text is read after the file's first rows, so that all are understood alike.
_HEAD_ROWS, _HEAD_CHARACTERS = 200, 2**20

Interpret = Callable[[Contents], Dataset]


def batches(source: Source, interpret: Interpret) -> Iterator[Dataset]:
    """Yield the rows of any file but Parquet, which has ``pieces``."""
    path = Path(source.name)
    if source.name.startswith("sample:") or (
        path.is_file() and path.stat().st_size <= BATCH_BYTES and not zipfile.is_zipfile(path)
    ):
        yield interpret(formats.read(source))
        return
    with path.open("rb") as file:
        start = file.peek(8)[:8]
        if not formats.is_binary(start):
            with decoding(source), io.TextIOWrapper(file, source.encoding) as text:
                yield from _of_text(source, text, interpret)
        elif not path.is_file():
            yield interpret(formats.of_bytes(source, file.read(MOST_BYTES)))
        elif start.startswith(b"\x93NUMPY"):
            yield from map(interpret, arrays.npy_batches(source, BATCH_BYTES))
        else:
            yield from map(interpret, _of_archive(source))


def _of_archive(source: Source) -> Iterator[Contents]:
    size = arrays.unpacked_size(source.name)
    if size <= BATCH_BYTES:  # As is any workbook, which has a limit of its own.
        yield formats.read(source)
        return
    with tempfile.TemporaryDirectory(prefix="fewpoints-", ignore_cleanup_errors=True) as folder:
        members, start, count = arrays.unpacked(source, Path(folder)), 0, 1
        while start < count:
            # A new map for each batch lets go of the pages that were read.
            whole: Collection = arrays.of_members(source, members)
            count = len(whole.numbers)
            part = slice(start, start := start + max(count * BATCH_BYTES // size, 1))
            labels = None if whole.labels is None else whole.labels[part]
            yield replace(
                whole,
                numbers=whole.numbers[part],
                examples=take(whole.examples, part),
                labels=labels,
            )


def _to_end_of_row(file: TextIO, text: str) -> str:
    """Read on, until a line ends that is neither blank nor within quotation marks."""
    lines, n_marks, size = [text], text.count('"'), 0
    while line := file.readline(MOST_BYTES):
        lines.append(line)
        n_marks, size = n_marks + line.count('"'), size + len(line)
        if size >= MOST_BYTES:
            raise too_large("The file", "a row of more characters than can be read", MOST_BYTES)
        # A mark that is not closed soon is just text.
        if re.match(r"[^#%@\w]*\w", line) and (n_marks % 2 == 0 or size > _HEAD_CHARACTERS):
            break
    return "".join(lines)


def _head(file: TextIO) -> str:
    rows: list[str] = []
    while (
        len(rows) < _HEAD_ROWS
        and sum(map(len, rows[1:])) < _HEAD_CHARACTERS
        and (row := _to_end_of_row(file, ""))
    ):
        rows.append(row)
    return "".join(rows).removeprefix("\ufeff")


def _of_text(source: Source, file: TextIO, interpret: Interpret) -> Iterator[Dataset]:
    head, first = _head(file), _to_end_of_row(file, file.read(BATCH_BYTES))
    contents = formats.of_text(Text(source, head + first, ""))
    yield interpret(contents)
    last, source = int(contents.numbers[-1]), contents.source
    texts = iter(lambda: _to_end_of_row(file, file.read(BATCH_BYTES)), "")
    if not (second := next(texts, "")):
        return
    edge = int(formats.of_text(Text(source, head, "")).numbers[-1])
    for text in chain([second], texts):
        try:
            data = interpret(formats.of_text(Text(source, head + text, "")))
        except ValueError as error:
            raise ValueError(_shifted(str(error), edge, last - edge)) from None
        if (rows := np.flatnonzero(data.numbers > edge)).size:
            notes = tuple(_shifted(note, edge, last - edge) for note in data.notes)
            data = replace(data.take(rows), numbers=data.numbers[rows] + last - edge, notes=notes)
            last = int(data.numbers[-1])
            yield data


def _shifted(message: str, edge: int, shift: int) -> str:
    """Restate a message about a row of a batch by the row's number in the file."""
    found = re.match(r"(Row|Line) (\d+) of ", message)
    if not found or int(found[2]) <= edge:
        return message
    return f"{found[1]} {int(found[2]) + shift} of {message[found.end() :]}"

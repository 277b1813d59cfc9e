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
from fewpoints.files.contents import Contents
from fewpoints.files.dataset import Dataset
from fewpoints.files.formats import npy, npz
from fewpoints.files.source import MOST_BYTES, Source, Text, decoding, too_large

BATCH_BYTES = 16_000_000
# Each batch of text is read after the file's first rows, so that all are understood alike.
_HEAD_ROWS, _HEAD_CHARACTERS = 200, 2**20

Interpret = Callable[[Contents], Dataset]


def batches(source: Source, interpret: Interpret) -> Iterator[Dataset]:
    """Yield the rows of any file but Parquet, which has ``pieces``."""
    path = Path(source.name)
    is_small = path.is_file() and path.stat().st_size <= BATCH_BYTES
    if source.name.startswith("sample:") or (is_small and not zipfile.is_zipfile(path)):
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
            yield from map(interpret, npy.batches(source, BATCH_BYTES))
        else:
            yield from map(interpret, _of_archive(source))


def _of_archive(source: Source) -> Iterator[Contents]:
    size = npz.unpacked_size(source.name)
    if size <= BATCH_BYTES:  # As is any workbook, which has a limit of its own.
        yield formats.read(source)
        return
    with tempfile.TemporaryDirectory(prefix="fewpoints-", ignore_cleanup_errors=True) as folder:
        members = npz.unpacked(source, Path(folder))
        count = npz.n_examples(members)
        step = max(count * BATCH_BYTES // (4 * size), 1)
        for start in range(0, count, step):
            yield npz.of_members(source, members, slice(start, start + step))


class _Resumed:
    """A stream whose opening was read already, as a pipe's cannot be again."""

    def __init__(self, opening: str, rest: TextIO) -> None:
        self._opening = io.StringIO(opening)
        self._rest = rest

    def read(self, size: int) -> str:
        text = self._opening.read(size)
        return text + self._rest.read(size - len(text))

    def readline(self, size: int) -> str:
        return self._opening.readline(size) or self._rest.readline(size)


def _to_end_of_row(file: _Resumed, text: str, comments: str) -> str:
    """Read on, until a line ends that is a row, and not within quotation marks."""
    lines = [text, file.readline(MOST_BYTES) if text else ""]  # The rest of a line that was cut.
    n_marks = sum(line.count('"') for line in lines)
    size = 0
    while line := file.readline(MOST_BYTES):
        lines.append(line)
        n_marks += line.count('"')
        size += len(line)
        if size >= MOST_BYTES:
            raise too_large("The file", "a row of more characters than can be read", MOST_BYTES)
        is_row = line.strip(' \t\n,;|"') and line.lstrip()[0] not in comments
        # A mark that is not closed soon is just text.
        if is_row and (n_marks % 2 == 0 or size > _HEAD_CHARACTERS):
            break
    return "".join(lines)


def _head(file: _Resumed, comments: str) -> str:
    rows = [_to_end_of_row(file, "", comments)]
    size = 0
    while rows[-1] and len(rows) < _HEAD_ROWS and size < _HEAD_CHARACTERS:
        rows.append(_to_end_of_row(file, "", comments))
        size += len(rows[-1])
    return "".join(rows)


def _of_text(source: Source, stream: TextIO, interpret: Interpret) -> Iterator[Dataset]:
    opening = (stream.read(_HEAD_CHARACTERS) + stream.readline(MOST_BYTES)).removeprefix("\ufeff")
    comments = formats.comment_marks(Text(source, opening))
    file = _Resumed(opening, stream)
    head = _head(file, comments)
    texts = iter(lambda: _to_end_of_row(file, file.read(BATCH_BYTES), comments), "")
    contents = formats.of_text(Text(source, head + next(texts, "")))
    yield interpret(contents)
    source = contents.source  # It now has the separator that was found.
    last = int(contents.numbers[-1])
    if not (second := next(texts, "")):
        return
    edge = int(formats.of_text(Text(source, head)).numbers[-1])
    for text in chain([second], texts):
        try:
            data = interpret(formats.of_text(Text(source, head + text)))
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

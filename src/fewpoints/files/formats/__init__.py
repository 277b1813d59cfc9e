"""One reader for each format. A file is known by its content, unless it is named .csv or .tsv."""

import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

from fewpoints.files.contents import Contents
from fewpoints.files.formats import (
    arff,
    delimited,
    libsvm,
    lines,
    npy,
    npz,
    parquet,
    samples,
    ts,
    workbook,
)
from fewpoints.files.source import Source, Text, read_bytes

_MEANINGFUL_LINE = re.compile(r"^[ \t]*([^\s#%].*)", re.MULTILINE)
_OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read(source: Source) -> Contents:
    """Read a file, or a bundled sample."""
    if source.name.startswith("sample:"):
        return of_bytes(source, samples.as_file(source.name))
    if parquet.names_many(source.name):
        raise ValueError(
            f"Only fit, predict and evaluate take a folder or a pattern, such as {source.name}."
        )
    return of_bytes(source, read_bytes(source))


def is_binary(start: bytes) -> bool:
    """Tell by its first eight bytes whether a file is in a format other than text."""
    return start.startswith((b"PAR1\x15", b"\x93NUMPY", b"PK\x03\x04", _OLD_OR_LOCKED_WORKBOOK))


def of_bytes(source: Source, content: bytes) -> Contents:
    """Read what a file holds."""
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:1000]):
        return parquet.read(source, content)
    if content.startswith(b"\x93NUMPY"):
        return npy.read(source, content)
    if content.startswith(b"PK\x03\x04"):
        return _read_archive(source, content)
    if content.startswith(_OLD_OR_LOCKED_WORKBOOK):
        raise ValueError(f"{source.name} is an old or locked workbook. Save it as xlsx or CSV.")
    return of_text(Text.of(source, content))


def of_text(text: Text) -> Contents:
    """Read any of the formats that are text."""
    source = text.source
    if source.sheet is not None:
        raise ValueError(f"{source.name} is no workbook, so --sheet does not apply.")
    return _reader(text)(text)


def comment_marks(text: Text) -> str:
    """Return the characters with which a line that is no row may begin, in such a file."""
    marks: dict[Any, str] = {arff.read: "%@", ts.read: "#%@", libsvm.read: "#"}
    return marks.get(_reader(text), "")


def _reader(text: Text) -> Callable[[Text], Contents]:
    source = text.source
    if source.by_line:
        return lines.read_strings
    if source.is_delimited:
        return delimited.read
    found = _MEANINGFUL_LINE.search(text.written[: 2**20].replace("\r", "\n"))
    line = found[1] if found else ""
    if re.match(r"@(relation|attribute)\s", line, re.IGNORECASE):
        return arff.read
    if re.match(r"@(problemname|timestamps|missing|univariate|data)\b", line, re.IGNORECASE):
        return ts.read
    return libsvm.read if libsvm.recognises(text.written) else delimited.read


def _read_archive(source: Source, content: bytes) -> Contents:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except zipfile.BadZipFile as error:
        raise ValueError(f"{source.name} is damaged or cut short ({error}).") from None
    if all(name.endswith(".npy") for name in archive.namelist()):
        return npz.read(source, content, archive)
    return workbook.read(source, content, archive)

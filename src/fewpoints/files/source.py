"""What the user says of a file, the limits on its size, and getting its bytes and text."""

import codecs
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

MOST_BYTES = 1_000_000_000
MOST_VALUES = 250_000_000
MOST_COLUMNS = 100_000
SEPARATORS = {".csv": ",", ".tsv": "\t"}


class Source(NamedTuple):
    """A path or ``sample:NAME``, and what the user has said of its form. None is unsaid."""

    name: str
    header: bool | None = None
    separator: str | None = None
    decimal_comma: bool | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    label: str | None = None
    first_index: int | None = None
    # Whether each line is one cell, whatever it holds.
    by_line: bool = False
    # Which half to take of an archive that holds both.
    part: str = "train"
    # Whether rows that are copied out keep cells that a spreadsheet would run.
    verbatim: bool = False

    @property
    def is_delimited(self) -> bool:
        """Whether its name or the user says that it is CSV or TSV, whatever it holds."""
        return Path(self.name).suffix.lower() in SEPARATORS or self.separator is not None


def too_large(name: str, found: str, limit: int) -> ValueError:
    """Return the refusal of input that is past a limit."""
    return ValueError(f"{name} has {found}, and the limit is {limit:,}. Use a part of it.")


def check_shape(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large to hold."""
    if n_columns > MOST_COLUMNS:
        raise too_large(name, f"{n_columns:,} columns", MOST_COLUMNS)
    if n_rows * n_columns > MOST_VALUES:
        raise too_large(name, f"{n_rows * n_columns:,} values", MOST_VALUES)


def check_unpacked(name: str, archive: zipfile.ZipFile, limit: int) -> None:
    """Refuse an archive by the sizes that it declares, which unpacking never exceeds."""
    if (size := sum(member.file_size for member in archive.infolist())) > limit:
        raise too_large(name, f"{size:,} bytes when unpacked", limit)


def read_bytes(source: Source) -> bytes:
    """Return the whole of a file or a pipe."""
    with open(source.name, "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > MOST_BYTES:
            raise too_large(source.name, f"{size:,} bytes", MOST_BYTES)
        content = file.read(size + 1 if size else MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise too_large(source.name, "more bytes than can be read", MOST_BYTES)
    return content


@contextmanager
def decoding(source: Source) -> Iterator[None]:
    """Explain a failure to turn bytes into text."""
    try:
        codecs.lookup(source.encoding)
    except LookupError:
        raise ValueError(f"There is no text encoding called {source.encoding!r}.") from None
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{source.name} is not {source.encoding} text. Save it as CSV UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None


class Text(NamedTuple):
    """A file's text as written, without any byte-order mark."""

    source: Source
    written: str
    mark: str = ""

    @classmethod
    def of(cls, source: Source, content: bytes) -> "Text":
        with decoding(source):
            text = content.decode(source.encoding)
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        return cls(source, text.removeprefix(mark), mark)

    def plain(self) -> str:
        """Return the text with one kind of line ending."""
        if "\r" not in self.written:
            return self.written
        return self.written.replace("\r\n", "\n").replace("\r", "\n")

    def encoded(self, text: str) -> bytes:
        """Return other text as this file would hold it."""
        return (self.mark + text).encode(self.source.encoding)

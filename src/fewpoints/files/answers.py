"""Labels as they are predicted: held on disk until all are there, and then written out."""

import json
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Self

from fewpoints.compiled.jit import Array
from fewpoints.files.atomic import replacing
from fewpoints.files.spreadsheets import MOST_ROWS, as_csv, as_workbook, guarded


class Answers:
    """Batches of labels, with their rows' numbers, and their files' names if there are several."""

    def __init__(self) -> None:
        self._spool = tempfile.SpooledTemporaryFile(2**22, "w+", encoding="ascii")
        self._has_files = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, file: str | None, numbers: Array, labels: Array) -> None:
        self._has_files |= file is not None
        print(json.dumps([file, numbers.tolist(), labels.tolist()]), file=self._spool)

    def _batches(self) -> Iterator[list[Any]]:
        self._spool.seek(0)
        return map(json.loads, self._spool)

    def as_lines(self) -> Iterator[str]:
        """Yield text with one label to a line."""
        return ("\n".join(labels) + "\n" for *_, labels in self._batches())

    def as_json(self) -> Iterator[str]:
        """Yield the items of a JSON list."""
        return (
            ", " * bool(n) + json.dumps(batch[2])[1:-1] for n, batch in enumerate(self._batches())
        )

    def _tables(self, for_csv: bool) -> Iterator[list[tuple[Any, ...]]]:
        yield [("file", "row", "prediction")[not self._has_files :]]
        for file, numbers, labels in self._batches():
            cells = {text: guarded(text) if for_csv else text for text in {*labels, file or ""}}
            lead = (cells[file],) if file else ()
            yield [
                (*lead, number, cells[label]) for number, label in zip(numbers, labels, strict=True)
            ]

    def write(self, path: Path) -> None:
        """Write a workbook, a table or plain lines, as the name's ending says."""
        suffix = path.suffix.lower()
        with replacing(path) as file:
            if suffix == ".xlsx":
                rows = (row for table in self._tables(for_csv=False) for row in table)
                file.write(as_workbook(list(islice(rows, MOST_ROWS + 1))))
            elif suffix in (".csv", ".tsv"):
                separator = "," if suffix == ".csv" else "\t"
                file.writelines(
                    as_csv(table, separator).encode() for table in self._tables(for_csv=True)
                )
            else:
                file.writelines(map(str.encode, self.as_lines()))

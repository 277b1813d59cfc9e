"""What the formats with one example on each line share."""

import io
from collections.abc import Callable

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Collection
from fewpoints.files.source import Text

# Its number in the file, and its text.
Line = tuple[int, str]


def meaningful_lines(text: Text, comments: str) -> list[Line]:
    """Return the lines that are neither blank nor comments, with their numbers."""
    lines = enumerate(map(str.strip, text.plain().split("\n")), 1)
    return [(number, line) for number, line in lines if line and line[0] not in comments]


def line_extractor(text: Text, n_heading: int) -> Callable[[Array], bytes]:
    """Return a function that copies the file's first lines, and then the numbered ones."""

    def extract(numbers: Array) -> bytes:
        lines = io.StringIO(text.written, newline="").readlines()
        return text.encoded("".join(lines[:n_heading] + [lines[each - 1] for each in numbers]))

    return extract


def split_at_data(
    text: Text, comments: str
) -> tuple[list[Line], list[Line], Callable[[Array], bytes]]:
    """Return the lines before and after ``@data``, and the extractor."""
    lines = meaningful_lines(text, comments)
    start = next((place for place, (_, line) in enumerate(lines) if line.lower() == "@data"), None)
    if start is None or start == len(lines) - 1:
        raise ValueError(f"{text.source.name} has no rows after a line that says @data.")
    return lines[:start], lines[start + 1 :], line_extractor(text, lines[start][0])


def read_strings(text: Text) -> Collection:
    """Read each line as one string."""
    numbers, strings = zip(*meaningful_lines(text, "") or [(1, "")], strict=True)
    return Collection(
        source=text.source,
        format="text",
        numbers=np.array(numbers),
        extract=line_extractor(text, 0),
        kind="strings",
        row_noun="Line",
        examples=np.array(strings, object),
        labels=None,
        label_title="it",
    )

"""NumPy's .npz, never with pickle."""

import io
import shutil
import zipfile
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Collection, Kind
from fewpoints.files.formats.npy import as_series, kind_of, loading
from fewpoints.files.frames import as_text
from fewpoints.files.source import MOST_VALUES, Source, check_unpacked
from fewpoints.spaces import take

_EXAMPLES: dict[str, Kind | None] = {
    "x": None,
    "series": "series",
    "points": "sets",
    "histograms": "histograms",
    "data": None,
    "arr_0": None,
}
_LABELS = "y", "labels", "label", "target", "arr_1"


class Members:
    """An archive's arrays by name, in any letter case, and with or without _train or _test."""

    def __init__(self, source: Source, names: list[str], load: Callable[[Any], Array]) -> None:
        self._source = source
        self._load = load
        self._names = {name.lower(): name for name in names}
        parts = [
            part
            for part in (source.part, "train", "test")
            if any(name.endswith(f"_{part}") for name in self._names)
        ]
        self.suffix = f"_{parts[0]}" if parts else ""

    def name(self, *wanted: str) -> str | None:
        found = (
            self._names.get(each.lower() + end) for each in wanted for end in (self.suffix, "")
        )
        return next(filter(None, found), None)

    def __getitem__(self, name: str | None) -> Any:
        with loading(self._source):
            return self._load(name)

    def listing(self) -> str:
        return ", ".join(list(self._names.values())[:12])


def read(source: Source, content: bytes, archive: zipfile.ZipFile) -> Collection:
    """Read examples and labels: plain, ragged with offsets, or the parts of a CSR matrix."""
    check_unpacked(source.name, archive, 8 * MOST_VALUES)
    arrays = np.load(io.BytesIO(content), allow_pickle=False)
    return of_members(source, Members(source, arrays.files, cache(arrays.__getitem__)))


def unpacked_size(path: str) -> int:
    """Return the bytes of an .npz file's arrays, or 0 for any other file."""
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    are_arrays = all(each.filename.endswith(".npy") for each in members)
    return sum(each.file_size for each in members) if are_arrays else 0


def unpacked(source: Source, folder: Path) -> Members:
    """Return an .npz file's arrays as maps of files, each unpacked when it is first wanted."""
    with zipfile.ZipFile(source.name) as archive:
        check_unpacked(source.name, archive, shutil.disk_usage(folder).free // 2)
        names = [name.removesuffix(".npy") for name in archive.namelist()]

    def load(name: str) -> Array:
        if not (path := folder / str(names.index(name))).exists():
            with (
                zipfile.ZipFile(source.name) as archive,
                archive.open(f"{name}.npy") as member,
                path.open("wb") as copy,
            ):
                shutil.copyfileobj(member, copy)
        return np.asarray(np.load(path, "r", allow_pickle=False))

    return Members(source, names, load)


def n_examples(members: Members) -> int:
    """Return how many examples an archive holds, and at least 1, so that a bad one is read."""
    if not (main := members.name(*_EXAMPLES)):
        return 1
    if edges := members.name("indptr", "offsets"):
        return max(len(np.atleast_1d(members[edges])) - 1, 1)
    return max(len(np.atleast_1d(members[main])), 1)


def of_members(source: Source, members: Members, rows: slice = slice(0, None)) -> Collection:
    """Read some or all examples, and their labels, from an archive's arrays."""
    main, offsets = members.name(*_EXAMPLES), members.name("offsets")
    label = members.name(*([source.label] if source.label else _LABELS))
    if main is None or (source.label and label is None):
        missing = "X" if main is None else source.label
        raise ValueError(f"{source.name} has no array {missing!r}, only {members.listing()}.")
    X = members[main]
    parts = [members.name(each) for each in ("indices", "indptr", "shape")]
    kind = _EXAMPLES[main.lower().removesuffix(members.suffix)]
    if all(parts):
        X, kind = _csr(source, members, X, parts, rows), "sparse"
    elif offsets:
        X, kind = _ragged(source, X, members[offsets], rows), kind or "series"
    else:
        natural = kind_of(source, X)
        X, kind = X[rows], kind or natural
    count = n_examples(members)
    y = _labels(source, members, label, count) if label else None
    notes = [f"Read the array {main} of {source.name}."] if members.suffix else []
    is_guess = kind == "series" and "series" not in main.lower() and source.part == "train"
    if is_guess and np.ndim(X[0]) == 2:
        notes.append(
            "Taken as series of (steps, channels). For point sets, pass --metric hausdorff."
        )

    def extract(numbers: Array) -> bytes:
        kept = take(X, numbers - 1)
        if all(parts):
            values = kept.data, kept.indices, kept.indptr, kept.shape
            arrays = dict(zip([main, *parts], values, strict=True))
            arrays["format"] = b"csr"
        elif offsets:
            arrays = {main: np.concatenate(kept), offsets: np.cumsum([0, *map(len, kept)])}
        else:
            arrays = {main: kept}
        if y is not None:
            arrays[label] = y[numbers - 1]
        np.savez_compressed(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    return Collection(
        source=source,
        format=".npz",
        numbers=np.arange(*rows.indices(count)) + 1,
        extract=extract,
        kind=kind,
        notes=tuple(notes),
        examples=X,
        labels=None if y is None else as_text(as_series(y[rows].ravel())),
        label_title=f"array {label or 'y'!r}",
    )


def _labels(source: Source, members: Members, name: str, count: int) -> Array:
    y: Array = members[name]
    if y.size != count or len(np.atleast_1d(y)) != count or y.dtype.kind not in "fiubUS":
        raise ValueError(
            f"{source.name} has {count:,} examples, but {name} is {y.dtype} of shape {y.shape}, "
            "not a label for each."
        )
    return y


def _csr(
    source: Source, members: Members, data: Array, parts: list[str | None], rows: slice
) -> Any:
    indices, pointers, shape = map(members.__getitem__, parts)
    stated = members[members.name("format")].item() if members.name("format") else "csr"
    if stated not in ("csr", b"csr"):
        raise ValueError(f"{source.name} holds a sparse matrix in another format than CSR.")
    with loading(source):
        edges = _edges(pointers, rows)
        own = slice(edges[0], edges[-1])
        matrix = sparse.csr_array(
            (data[own], indices[own], edges - edges[0]), shape=(len(edges) - 1, *shape[1:])
        )
        matrix.check_format()
    return matrix


def _ragged(source: Source, values: Array, offsets: Array, rows: slice) -> list[Array]:
    is_whole = offsets.ndim == 1 and len(offsets) > 1 and offsets.dtype.kind in "iu"
    if not (
        is_whole
        and values.ndim
        and offsets[0] == 0
        and offsets[-1] == len(values)
        and ((edges := _edges(offsets, rows))[:-1] <= edges[1:]).all()
    ):
        raise ValueError(
            f"The offsets in {source.name} must rise from 0 to the number of steps in all."
        )
    kind_of(source, values.reshape(len(values), -1))
    return [values[start:stop] for start, stop in pairwise(edges)]


def _edges(offsets: Array, rows: slice) -> Array:
    return offsets[rows.start : None if rows.stop is None else rows.stop + 1]

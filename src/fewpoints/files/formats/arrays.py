"""NumPy's .npy and .npz, never with pickle."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Collection, Contents, Grid, Kind
from fewpoints.files.source import MOST_VALUES, Source, check_shape, check_unpacked
from fewpoints.files.table import as_text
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


@contextmanager
def _loading(source: Source) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, OSError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error) or "Python objects" in str(error):
            raise ValueError(
                f"{source.name} holds Python objects, which are unsafe to load. Save plain "
                "arrays, with offsets for examples of unequal length."
            ) from None
        raise ValueError(f"{source.name} cannot be read as NumPy arrays ({error}).") from None


def _kind_of(source: Source, X: Array) -> Kind:
    if X.size and X.dtype.kind == "U" and X.ndim == 1:
        return "strings"
    if X.size and X.dtype.kind in "fiub" and X.ndim in (2, 3):
        return "table" if X.ndim == 2 else "series"
    raise ValueError(
        f"{source.name} holds {X.dtype} of shape {X.shape}, but examples are numbers in 2 or 3 "
        "dimensions, or a list of strings."
    )


def read_npy(source: Source, content: bytes) -> Contents:
    """Read a matrix or a record array as a table, and any other array as unlabelled examples."""
    with _loading(source):
        array = np.load(io.BytesIO(content), allow_pickle=False)
    return _of_array(source, array, 0)


def npy_batches(source: Source, n_bytes: int) -> Iterator[Contents]:
    """Read an .npy file about that many bytes at a time."""
    start, count = 0, 1
    while start < count:
        with _loading(source):  # A new map for each batch lets go of the pages that were read.
            whole = np.atleast_1d(np.load(source.name, "r", allow_pickle=False))
        count, step = len(whole), max(len(whole) * n_bytes // max(whole.nbytes, 1), 1)
        yield _of_array(source, np.array(whole[start : start + step]), start)
        start += step


def _of_array(source: Source, array: Array, start: int) -> Contents:
    def extract(numbers: Array) -> bytes:
        np.save(file := io.BytesIO(), array[numbers - 1])
        return file.getvalue()

    numbers = start + np.arange(len(np.atleast_1d(array))) + 1
    common: dict[str, Any] = {
        "source": source,
        "format": ".npy",
        "numbers": numbers,
        "extract": extract,
    }
    names = array.dtype.names if array.ndim == 1 else None
    if not names and not (array.ndim == 2 and array.size and array.dtype.kind in "fiubU"):
        title = "it: save an .npz with arrays X and y"
        return Collection(
            **common, kind=_kind_of(source, array), examples=array, labels=None, label_title=title
        )
    columns = [array[name] for name in names] if names else array.T
    check_shape(source.name, len(array), len(columns))
    cells = pl.DataFrame({f"column_{place}": _series(each) for place, each in enumerate(columns)})
    return Grid(**common, cells=cells, names=names or (None,) * len(columns))


def _series(values: Array) -> pl.Series:
    if values.dtype.kind == "S":
        values = np.char.decode(values)
    return pl.Series(values.astype(values.dtype.newbyteorder("=")))


class Members:
    """An archive's arrays by name, in any letter case, and with or without _train or _test."""

    def __init__(self, source: Source, names: list[str], load: Callable[[Any], Array]) -> None:
        self._source, self._load, self._names = source, load, {name.lower(): name for name in names}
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
        with _loading(self._source):
            return self._load(name)

    def listing(self) -> str:
        return ", ".join(list(self._names.values())[:12])


def read_npz(source: Source, content: bytes, archive: zipfile.ZipFile) -> Collection:
    """Read examples and labels: plain, ragged with offsets, or the parts of a CSR matrix."""
    check_unpacked(source.name, archive, 8 * MOST_VALUES)
    arrays = np.load(io.BytesIO(content), allow_pickle=False)
    return of_members(source, Members(source, arrays.files, arrays.__getitem__))


def unpacked_size(path: str) -> int:
    """Return the bytes of an .npz file's arrays, or 0 for any other file."""
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    return sum(each.file_size for each in members) * all(
        each.filename.endswith(".npy") for each in members
    )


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


def of_members(source: Source, members: Members) -> Collection:
    """Read examples and labels from an archive's arrays."""
    main, offsets = members.name(*_EXAMPLES), members.name("offsets")
    label = members.name(*([source.label] if source.label else _LABELS))
    if main is None or (source.label and label is None):
        missing = "X" if main is None else source.label
        raise ValueError(f"{source.name} has no array {missing!r}, only {members.listing()}.")
    X, parts = members[main], [members.name(each) for each in ("indices", "indptr", "shape")]
    kind = _EXAMPLES[main.lower().removesuffix(members.suffix)]
    if all(parts):
        X, kind = _csr(source, members, X, parts), "sparse"
    elif offsets:
        X, kind = _ragged(source, X, members[offsets]), kind or "series"
    else:
        natural = _kind_of(source, X)
        kind = kind or natural
    count, y = len(X) if isinstance(X, list) else X.shape[0], members[label] if label else None
    if y is not None and (
        y.size != count or len(np.atleast_1d(y)) != count or y.dtype.kind not in "fiubUS"
    ):
        raise ValueError(
            f"{source.name} has {count:,} examples, but {label} is {y.dtype} of shape {y.shape}, "
            "not a label for each."
        )

    notes = [f"Read the array {main} of {source.name}."] * bool(members.suffix)
    if (
        kind == "series"
        and source.part == "train"
        and np.ndim(X[0]) == 2
        and "series" not in main.lower()
    ):
        notes.append(
            "Taken as series of (steps, channels). For point sets, pass --metric hausdorff."
        )

    def extract(numbers: Array) -> bytes:
        kept = take(X, numbers - 1)
        if all(parts):
            arrays = dict(
                zip([main, *parts], (kept.data, kept.indices, kept.indptr, kept.shape), strict=True)
            )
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
        numbers=np.arange(count) + 1,
        extract=extract,
        kind=kind,
        notes=tuple(notes),
        examples=X,
        labels=None if y is None else as_text(_series(y.ravel())),
        label_title=f"array {label or 'y'!r}",
    )


def _csr(source: Source, members: Members, data: Array, parts: list[str | None]) -> Any:
    indices, pointers, shape = map(members.__getitem__, parts)
    stated = members[members.name("format")].item() if members.name("format") else "csr"
    if stated not in ("csr", b"csr"):
        raise ValueError(f"{source.name} holds a sparse matrix in another format than CSR.")
    with _loading(source):
        matrix = sparse.csr_array((data, indices, pointers), shape=tuple(shape))
        matrix.check_format()
    return matrix


def _ragged(source: Source, values: Array, offsets: Array) -> list[Array]:
    is_whole = offsets.ndim == 1 and len(offsets) > 1 and offsets.dtype.kind in "iu"
    if not (
        is_whole
        and values.ndim
        and offsets[0] == 0
        and offsets[-1] == len(values)
        and (offsets[:-1] <= offsets[1:]).all()
    ):
        raise ValueError(
            f"The offsets in {source.name} must rise from 0 to the number of steps in all."
        )
    _kind_of(source, values.reshape(len(values), -1))
    return [values[start:stop] for start, stop in pairwise(offsets)]

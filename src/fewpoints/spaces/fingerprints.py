"""64-bit hashes of examples, the same in every process and for every container.

Model files hold sums of these hashes, so a change here needs a new format version.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array, inlined, kernel


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    # Xor-shifts and odd multipliers are one-to-one; the constants are SplitMix64's.
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def hash_numbers(values: Array, starts: Array, lengths: Array, columns: Array | None) -> Array:
    """Hash runs of a flat array. Zeros add nothing, so dense and CSR rows hash alike."""
    salts = np.uint64(0x9E3779B97F4A7C15)
    hashes = np.empty(len(starts), np.uint64)
    for row in range(len(starts)):
        total = np.uint64(0)
        for step in range(lengths[row]):
            value = np.float64(values[starts[row] + step])
            column = step if columns is None else columns[starts[row] + step]
            salted = value.view(np.uint64) + np.uint64(column + 1) * salts
            total += _mix(salted) * np.uint64(value != 0)
        hashes[row] = _mix(total)
    return hashes


def hash_rows(matrix: Array) -> Array:
    """Hash the rows of a C-ordered matrix."""
    n_rows, width = matrix.shape
    return hash_numbers(matrix.ravel(), np.arange(n_rows) * width, np.full(n_rows, width), None)


def hash_objects(examples: Iterable[Any]) -> Array:
    """Hash plain data by its content, and any other object by its identity."""
    digests = (hashlib.blake2b(_content(each), digest_size=8).digest() for each in examples)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def _content(example: Any) -> bytes:
    if isinstance(example, np.generic):
        example = example.item()
    kind = type(example)
    if kind in (str, bytes, int, float, bool, type(None)):
        return ascii(example).encode()
    if isinstance(example, np.ndarray) and not example.dtype.hasobject:
        return f"{example.dtype}{example.shape}".encode() + example.tobytes()
    if kind in (list, tuple):
        parts = list(map(_content, example))
    elif kind in (set, frozenset):
        parts = sorted(map(_content, example))
    elif kind is dict:
        parts = list(map(_content, example.items()))
    else:
        return b"@%d" % id(example)
    return b"(" + b"".join(b"%d:%b" % (len(part), part) for part in parts) + b")"

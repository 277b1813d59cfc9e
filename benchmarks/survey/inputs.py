"""Generated inputs of every kind and size, and the stored sets that have no target."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks import data
from benchmarks.harness import race
from fewpoints import pairwise

_SEED = 2027
_LATENT, _BLOBS = 6, 3


@dataclass(frozen=True)
class Input:
    """Labelled examples, as many queries, and the distance that suits them."""

    title: str
    X: Any
    y: Any
    queries: Any
    query_labels: Any
    metric: str = "euclidean"
    params: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def distance(self) -> dict[str, Any]:
        return {"metric": self.metric, "metric_params": self.params}

    @property
    def budget(self) -> int:
        """How many rows a budgeted learner keeps."""
        return max(min(len(self) // 10, 100), 2 * (int(self.y.max()) + 1))

    @property
    def n_enemy_pairs(self) -> float:
        """How many pairs of rows have different labels."""
        return (len(self) ** 2 - np.square(np.bincount(self.y)).sum()) / 2

    def batches(self) -> Iterator[tuple[str, Any]]:
        """Yield many queries, and then one. Where peers are slow, the many are fewer."""
        count = 200 if self.metric in ("dtw", "hausdorff") else 5000
        count = 1000 if self.metric == "jensenshannon" or self.y.max() > 100 else count
        many = self.queries[:count]
        yield f"predict {many.shape[0] if sparse.issparse(many) else len(many):,}", many
        yield "predict one", many[:1]

    def under(self, metric: str, **params: Any) -> "Input":
        return replace(self, title=f"{self.title}, {metric}", metric=metric, params=params)

    @cached_property
    def block_rate(self) -> float:
        """The seconds for one distance in a large block, on all cores."""
        side = 300 if self.metric in ("dtw", "hausdorff") else 2000
        A, B = self.X[:side], self.queries[:side]
        block = race({"": lambda: pairwise(A, B, **self.distance)}, patience=0.3)[""]
        return block.seconds / block.answer.size


def _latent(n_rows: int, n_classes: int) -> tuple[Any, Any, np.random.Generator]:
    """Return twice that many points from a few blobs for each class, which overlap a little."""
    rng = np.random.default_rng([_SEED, n_classes])
    centres = rng.normal(size=(n_classes * _BLOBS, _LATENT))
    blobs = np.concatenate([rng.permutation(n_rows) for _ in range(2)]) % len(centres)
    spread = 0.75 / n_classes ** (1 / 4)
    points = centres[blobs] + spread * rng.normal(size=(len(blobs), _LATENT))
    return points, blobs % n_classes, rng


def _halved(what: str, examples: Any, labels: Any, metric: str, **params: Any) -> Input:
    count, n_classes = len(labels) // 2, labels.max() + 1
    title = f"{count:,} {what}" + ("" if n_classes == 5 else f", {n_classes} classes")
    return Input(
        title, examples[:count], labels[:count], examples[count:], labels[count:], metric, params
    )


def table(n_rows: int, n_columns: int = 32, n_classes: int = 5, dtype: Any = np.float64) -> Input:
    points, labels, rng = _latent(n_rows, n_classes)
    rows = np.tanh(points @ rng.normal(size=(_LATENT, n_columns)) / 3)
    rows += 0.05 * rng.normal(size=rows.shape)
    what = f"x {n_columns}" + (" float32" if dtype == np.float32 else "")
    return _halved(what, rows.astype(dtype), labels, "euclidean")


def documents(n_rows: int, n_classes: int = 5) -> Input:
    """Return CSR rows of unit length: Zipf's words, a fifth of them from the class's own list."""
    rng, n_words, length = np.random.default_rng(_SEED), 30_000, 80
    labels = np.arange(2 * n_rows) % n_classes
    ranks = (n_words ** rng.random((len(labels), length))).astype(np.int32)
    own_words = (ranks + 97 * (labels[:, None] + 1)) % n_words
    words = np.where(rng.random(ranks.shape) < 0.2, own_words, ranks).ravel()
    pointers = np.arange(len(labels) + 1) * length
    rows = sparse.csr_matrix((np.ones(len(words)), words, pointers), (len(labels), n_words))
    rows.sum_duplicates()
    return _halved("CSR documents", normalize(rows.log1p()), labels, "cosine")


def histograms(n_rows: int) -> Input:
    points, labels, rng = _latent(n_rows, 5)
    counts = rng.poisson(8 * np.exp(points @ rng.normal(size=(_LATENT, 64)) / 4))
    return _halved("histograms", counts.astype(np.float64), labels, "jensenshannon")


def _curves(n_rows: int, lengths: tuple[int, int], channels: int) -> tuple[list[Any], Any]:
    points, labels, rng = _latent(n_rows, 5)
    phases, curves = rng.uniform(0, 6, (channels, 1, _LATENT)), []
    for point in points:
        times = np.linspace(0, 1, rng.integers(*lengths, endpoint=True)) ** rng.uniform(0.9, 1.1)
        waves = np.sin(times[:, None] * np.arange(1, _LATENT + 1) * np.pi + phases) @ point
        curves.append(np.ascontiguousarray(waves.T + 0.2 * rng.normal(size=waves.T.shape)))
    return curves, labels


def series(n_rows: int, is_equal: bool = True) -> Input:
    curves, labels = _curves(n_rows, (100, 100) if is_equal else (40, 160), 1)
    flat = [each[:, 0] for each in curves]
    if is_equal:
        return _halved("series of 100", np.array(flat), labels, "dtw", window=10)
    return _halved("series of 40 to 160", flat, labels, "dtw", window=10)


def point_sets(n_rows: int) -> Input:
    return _halved("point sets", *_curves(n_rows, (20, 60), 2), "hausdorff", reduce="mean")


def strings(n_rows: int) -> Input:
    """Return misspellings of a few words for each class."""
    rng, letters = np.random.default_rng(_SEED), np.array(list("abcdefghijklmnop"))
    stems, words = rng.choice(letters, (50, 20)), []
    for row in range(2 * n_rows):
        word = np.where(rng.random(20) < 0.35, rng.choice(letters, 20), stems[row % 50])
        words.append("".join(word[rng.random(20) < 0.8]))
    return _halved("strings", words, np.arange(len(words)) % 5, "levenshtein")


def stored_table(name: str, most: int | None = None) -> Input:
    X, y, queries, labels = data.vectors(name)
    return Input(
        f"{name}, {len(y[:most]):,} x {X.shape[1]}",
        X[:most],
        y[:most],
        queries[:most],
        labels[:most],
    )


def stored(name: str, metric: str) -> Input:
    X, y, queries, labels = data.stored(name)
    if metric == "levenshtein":
        X, queries = X.tolist(), queries.tolist()
    return Input(f"{name}, {len(y):,}", X, y, queries, labels, metric)


def of_every_kind() -> Iterator[Input]:
    """Yield 100 rows, a usual size and ten times that; then other types, widths and classes."""
    for size in (100, 10_000, 100_000):
        yield table(size)
    yield table(10_000, dtype=np.float32)
    yield table(10_000, 512, dtype=np.float32)
    yield table(10_000, 4, n_classes=2)
    yield table(10_000, n_classes=200)
    yield documents(10_000)
    yield stored_table("cod_rna")
    yield stored_table("covertype_part", 30_000)
    yield histograms(10_000)
    for size in (100, 2000, 20_000):
        yield series(size)
    yield series(2000, is_equal=False)
    yield stored("AllGestureWiimoteX", "dtw")
    yield point_sets(2000)
    yield strings(10_000)
    yield stored("sms_spam_text", "levenshtein")

"""``pairwise`` on one thread, beside the fastest peer for each distance."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from aeon.distances import dtw_pairwise_distance
from dtaidistance import dtw, dtw_ndim
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.harness import Row, against, duration, race, require
from fewpoints import pairwise


class Case(NamedTuple):
    title: str
    A: Any
    B: Any
    metric: str
    params: dict[str, Any]
    peers: dict[str, Callable[[], Any]]
    # The least speed-up wanted for each dtype; None stands for input with no dtype.
    targets: dict[Any, float | None]


def by_dtaidistance(A: Any, B: Any, window: int | None, parallel: bool = False) -> Any:
    module = dtw if A[0].ndim == 1 else dtw_ndim
    series = np.concatenate([A, B]) if isinstance(A, np.ndarray) else A + B
    block = (0, len(A)), (len(A), len(series))
    flat = module.distance_matrix(
        series,
        window=None if window is None else window + 1,
        block=block,
        compact=True,
        use_c=True,
        parallel=parallel,
    )
    return np.reshape(flat, (len(A), len(B)))


def by_aeon(A: Any, B: Any, fraction: float | None) -> Any:
    A, B = ([np.ascontiguousarray(np.atleast_2d(each.T)) for each in part] for part in (A, B))
    if len({each.shape for each in A + B}) == 1:
        A, B = np.array(A), np.array(B)
    return np.sqrt(dtw_pairwise_distance(A, B, window=fraction))


def _dtw_case(title: str, name: str, window: int | None, targets: tuple[float, float]) -> Case:
    split = data.stored(name)
    A, B = (_cast(part[:128], np.float64) for part in (split.X, split.X_test))
    if A[0].shape[1:] == (1,):
        A, B = ([each[:, 0].copy() for each in part] for part in (A, B))
    peers = {"dtaidistance": partial(by_dtaidistance, A, B, window)}
    if window is None or isinstance(A, np.ndarray):  # aeon slants the band for unequal lengths.
        peers["aeon"] = partial(by_aeon, A, B, window and window / len(A[0]))
    by_dtype = dict(zip((np.float64, np.float32), targets, strict=True))
    return Case(title, A, B, "dtw", {"window": window}, peers, by_dtype)


def hausdorff_by_scipy(A: Any, B: Any, statistic: Any) -> Any:
    def one(a: Any, b: Any) -> Any:
        gaps = cdist(a, b)
        return max(statistic(gaps.min(axis=0)), statistic(gaps.min(axis=1)))

    return np.array([[one(a, b) for b in B] for a in A])


def _vector_case(title: str, A: Any, B: Any, metric: str, params: Any, *targets: Any) -> Case:
    peers = {"SciPy": partial(cdist, A, B, metric.replace("manhattan", "cityblock"), **params)}
    if metric in ("euclidean", "manhattan", "cosine"):
        peers["scikit-learn"] = partial(pairwise_distances, A, B, metric=metric)
        singles = A.astype(np.float32), B.astype(np.float32)
        peers["scikit-learn in float32"] = partial(pairwise_distances, *singles, metric=metric)
    by_dtype = dict(zip((np.float64, np.float32), targets or (None, None), strict=True))
    return Case(title, A, B, metric, params, peers, by_dtype)


def _cases() -> Iterator[Case]:
    yield _dtw_case("DTW, length 128, window 12", "SwedishLeaf", 12, (12, 25))
    yield _dtw_case("DTW, length 128, no window", "SwedishLeaf", None, (12, 25))
    yield _dtw_case("DTW, lengths 2-385, no window", "AllGestureWiimoteX", None, (5, 5))
    yield _dtw_case("DTW, lengths 2-385, window 12", "AllGestureWiimoteX", 12, (5, 5))
    yield _dtw_case("DTW, 12 channels, lengths 7-29", "JapaneseVowels", None, (5, 5))

    rng = np.random.default_rng(0)
    A, B = rng.random((2, 400, 256), dtype=np.float32).astype(np.float64)
    yield _vector_case("Jensen-Shannon, 256 bins", A, B, "jensenshannon", {}, 7, 15)
    yield _vector_case("Minkowski, p = 0.5, 256 columns", A, B, "minkowski", {"p": 0.5}, None, 40)
    yield _vector_case("Minkowski, p = 0.3, 256 columns", A, B, "minkowski", {"p": 0.3}, 4, 8)
    for columns in (16, 256):
        A, B = rng.random((2, 2000, columns), dtype=np.float32).astype(np.float64)
        for metric in ("euclidean", "manhattan", "cosine"):
            yield _vector_case(f"{metric.title()}, {columns} columns", A, B, metric, {})

    A, B = (sparse.random_array((2000, 20000), density=0.004, format="csr", rng=rng) for _ in "AB")
    for metric in ("euclidean", "manhattan", "cosine"):
        peers = {"scikit-learn": partial(pairwise_distances, A, B, metric=metric)}
        yield Case(f"{metric.title()}, CSR, 80 of 20,000", A, B, metric, {}, peers, {None: None})

    split = data.stored("usps_points")
    A, B = (_cast(part[:128], np.float64) for part in (split.X, split.X_test))
    for name, statistic in (("max", np.max), ("mean", np.mean), ("median", np.median)):
        peers = {"SciPy": partial(hausdorff_by_scipy, A, B, statistic)}
        targets = {np.float64: 3.0, np.float32: 5.0}
        yield Case(f"Hausdorff, {name}", A, B, "hausdorff", {"reduce": name}, peers, targets)

    for name, count in (("surnames", 3000), ("sms_spam_text", 500)):
        A, B = (part[:count].tolist() for part in data.stored(name)[::2])
        peers = {"RapidFuzz": partial(process.cdist, A, B, scorer=Levenshtein.distance)}
        yield Case(f"Levenshtein, {name}", A, B, "levenshtein", {}, peers, {None: 0.9})


def _cast(examples: Any, dtype: Any) -> Any:
    if dtype is None:
        return examples
    return (
        [each.astype(dtype) for each in examples]
        if isinstance(examples, list)
        else examples.astype(dtype)
    )


def against_peers() -> Iterator[Row]:
    for case in _cases():
        options = {"metric": case.metric, "metric_params": case.params, "n_jobs": 1}
        ours = {
            np.dtype(dtype).name: partial(
                pairwise, _cast(case.A, dtype), _cast(case.B, dtype), **options
            )
            for dtype in case.targets
        }
        with threadpool_limits(1):
            timings = race(ours | case.peers)
        for name, target in zip(ours, case.targets.values(), strict=True):
            seconds, answer = timings[name]
            peers = [peer for peer in case.peers if name == "float32" or "float32" not in peer]
            fastest = min(peers, key=lambda peer: timings[peer].seconds)
            for peer in peers:
                tolerance = 1e-4 if name == "float32" else 1e-9
                agree = np.allclose(answer, timings[peer].answer, rtol=tolerance, atol=0)
                require(agree, f"{case.title} in {name}, against {peer}")
            ratio = timings[fastest].seconds / seconds
            yield {
                "distance": case.title,
                "precision": name,
                "a pair": duration(seconds / answer.size),
                "fastest peer": f"{fastest}, {duration(timings[fastest].seconds / answer.size)}",
                "speed-up": f"{ratio:.3g}x",
            } | against(ratio, target, "{:g}x")

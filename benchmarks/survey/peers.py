"""What users would call instead."""

from functools import partial
from typing import Any

import faiss
import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import distances
from benchmarks.survey.inputs import Input
from benchmarks.survey.measure import Call

_IN_SCIKIT_LEARN = "euclidean", "sqeuclidean", "manhattan", "cosine"


def _in_float64(examples: Any) -> Any:
    if isinstance(examples, np.ndarray):
        return examples.astype(np.float64)
    return [each.astype(np.float64).squeeze() for each in examples]


def matrices(given: Input, A: Any, B: Any) -> dict[str, Call]:
    """Return calls for the distances from A to B."""
    metric, params = given.metric, given.params
    if metric == "dtw":
        A, B, window = _in_float64(A), _in_float64(B), params.get("window")
        found = {"dtaidistance": partial(distances.by_dtaidistance, A, B, window, parallel=True)}
        if isinstance(A, np.ndarray):
            found["aeon"] = partial(distances.by_aeon, A, B, window and window / len(A[0]))
        return found
    if metric == "hausdorff":
        return {"SciPy": partial(distances.hausdorff_by_scipy, A, B, np.mean)}
    if metric == "levenshtein":
        workers = -1 if len(A) * len(B) > 10**5 else 1
        return {
            "RapidFuzz": partial(process.cdist, A, B, scorer=Levenshtein.distance, workers=workers)
        }
    found = {}
    if not sparse.issparse(A):
        found["SciPy"] = partial(cdist, A, B, metric.replace("manhattan", "cityblock"), **params)
    if metric in _IN_SCIKIT_LEARN:
        found["scikit-learn"] = partial(pairwise_distances, A, B, metric=metric)
    return found


def nearest(given: Input, model: Any, queries: Any, count: int = 1) -> dict[str, Call]:
    """Return searches among the model's kept rows."""
    kept, labels = model.prototypes_, model.prototype_labels_
    if given.metric not in _IN_SCIKIT_LEARN:
        return {
            name: lambda matrix=matrix: labels[matrix().argmin(axis=1)]
            for name, matrix in matrices(given, queries, kept).items()
        }
    brute = KNeighborsClassifier(count, algorithm="brute", metric=given.metric).fit(kept, labels)
    found = {"scikit-learn": partial(brute.predict if count == 1 else brute.kneighbors, queries)}
    if given.metric == "euclidean" and not sparse.issparse(kept):
        index = faiss.IndexFlatL2(kept.shape[1])
        index.add(kept)
        found["FAISS"] = lambda: labels[index.search(queries, count)[1][:, 0]]
    return found


def span_scores(given: Input, model: Any, queries: Any) -> dict[str, Call]:
    """Return the model's rule, written with the peers' distances and NumPy."""
    root = given.metric == "euclidean"

    def scores(matrix: Call) -> Any:
        raw = matrix()
        similarities = np.exp(-model.gamma_ * (raw * raw if root else raw))
        return (similarities @ model.dual_coef_.T + model.intercept_).argmax(axis=1)

    found = matrices(given, queries, model.prototypes_)
    return {name: partial(scores, matrix) for name, matrix in found.items()}

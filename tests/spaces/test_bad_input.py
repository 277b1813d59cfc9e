import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fewpoints import CondensedClassifier, batched, geometry, pairwise

NAN = float("nan")
GOOD = [[1.0, 2.0], [3.0, 4.0]]

BAD_ROWS = [
    *(
        (metric, [*GOOD, [5, gap]], cause)
        for metric in ("euclidean", "cosine", "minkowski", "jensenshannon", "dtw", "hausdorff")
        for gap, cause in ((NAN, "NaN"), (None, "NaN"), (np.inf, "inf"), ("five", "five"))
    ),
    ("euclidean", sparse.csr_array([[0, 0], [3, 4], [0, NAN]]), "NaN.* column 1"),
    ("euclidean", pd.DataFrame([*GOOD, [5, None]], dtype="Float64"), "NaN"),
    ("euclidean", pd.DataFrame([*GOOD, [5, "five"]]), "five"),
    ("euclidean", np.ma.masked_equal([*GOOD, [5, -999]], -999), "NaN"),
    ("euclidean", [*GOOD, [5]], "has 1 values"),
    ("jensenshannon", [*GOOD, [0, 0]], "all zeros"),
    ("jensenshannon", sparse.csr_array([*GOOD, [0, 0]]), "all zeros"),
    ("jensenshannon", [*GOOD, [2, -1]], "Negative"),
    ("dtw", [*GOOD, []], "empty series"),
    ("dtw", [*GOOD, None], "not a series"),
    ("dtw", [*GOOD, [1, NAN, 2]], "NaN.* step 1"),
    ("dtw", [*GOOD, [1e200, 1]], "beyond"),
    ("dtw", [*GOOD, np.ones((2, 3))], "3 channels"),
    ("hausdorff", [np.ones((2, 2)), np.ones((3, 2)), np.ones((0, 2))], "empty point set"),
    ("levenshtein", ["a", "b", None], "None"),
    ("levenshtein", pd.Series(["a", "b", None]), "not a string"),
    ("levenshtein", ["a", "b", 7], "not a string"),
    ("levenshtein", [["a"], ["b"], ["c", None]], "token None"),
    ("precomputed", [[0, 1, 1], [1, 0, 1], [1, NAN, 0]], "NaN"),
    ("precomputed", [[0, 1, 1], [1, 0, 1], [1, -1, 0]], "Negative"),
    ("precomputed", [[3, 1, 1], [1, 3, 1], [1, 1, 4]], "similarities"),
]


@pytest.mark.parametrize(("metric", "X", "cause"), BAD_ROWS)
def test_a_bad_row_is_named_with_its_cause(metric, X, cause):
    for call in (
        lambda: pairwise(X, metric=metric),
        lambda: geometry.radius(X, metric=metric),
        lambda: CondensedClassifier(metric=metric).fit(X, [0, 1, 1]),
    ):
        with pytest.raises(ValueError, match=f"Row 2 .*{cause}"):
            call()


def test_a_bad_row_of_the_second_collection_is_named_so():
    with pytest.raises(ValueError, match="Row 1 of Y"):
        pairwise(GOOD, [[0, 0], [NAN, 0]], metric="euclidean")


@pytest.mark.parametrize(
    ("metric", "params", "message"),
    [
        ("euclid", {}, "Unknown metric"),
        ("euclidean", {"p": 2}, "no parameter 'p'"),
        ("minkowski", {"p": 0}, "above 0"),
        ("minkowski", {"p": NAN}, "above 0"),
        ("jensenshannon", {"root": "no"}, "True or False"),
        ("dtw", {"window": 0.1}, "window_fraction"),
        ("dtw", {"window": -1}, "0 or more"),
        ("dtw", {"window_fraction": 10}, "from 0 to 1"),
        ("dtw", {"window": 1, "window_fraction": 0.1}, "not both"),
        ("hausdorff", {"reduce": "min"}, "reduce must be"),
        ("hausdorff", {"rank": 0}, "1 or more"),
        ("hausdorff", {"rank": 3}, "Row 0 has 2 points"),
        ("precomputed", {}, "from itself"),
    ],
)
def test_bad_parameters_are_refused(metric, params, message):
    with pytest.raises(ValueError, match=message):
        pairwise(GOOD, metric=metric, metric_params=params)


@pytest.mark.parametrize(
    ("metric", "X", "Y", "message"),
    [
        ("euclidean", GOOD, [[1, 2, 3]], "numbers of columns"),
        ("dtw", GOOD, np.ones((1, 2, 3)), "channels"),
        ("levenshtein", "word", None, "not one str"),
        ("levenshtein", [], None, "empty"),
        ("levenshtein", [["kitten"]], ["sitting"], "flat list"),
        (
            "precomputed",
            [[0, 0, 0, 1e6], [5, 0, 0, 1e6], [9, 4, 0, 1e6], [1e6] * 3 + [0]],
            None,
            "symmetric",
        ),
        ("precomputed", np.zeros((2, 3)), None, "square"),
        ("precomputed", [[0, 1], [2, 0]], None, "symmetric"),
    ],
)
def test_ill_fitting_collections_are_refused(metric, X, Y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pairwise(X, Y, metric=metric)


@pytest.mark.parametrize("method", ["fcnn", "hart", "net", "hierarchical"])
@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda a, b: NAN if 13 in (a, b) else abs(a - b), r"NaN for .*row 3 \(13\)"),
        (lambda a, b: -1 if 13 in (a, b) else abs(a - b), r"-1 for .*row 3 \(13\)"),
        (lambda a, b: max(a - b, 0), r"not symmetric.* row 0 \(10\).* row 5 \(15\)"),
        (lambda a, b: 1 / (1 + abs(a - b)), "similarity"),
        (lambda a, b: [a, b], "one number"),
        (batched(lambda A, B: np.zeros(len(A))), "one number"),
    ],
)
def test_a_misbehaving_callable_is_caught(method, metric, message):
    with pytest.raises(ValueError, match=message):
        CondensedClassifier(method, metric=metric).fit(list(range(10, 16)), [0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_callables_own_exception_passes_through(n_jobs):
    def metric(a, b):
        return abs(a - b) / (a + b != 1001)

    with pytest.raises(ZeroDivisionError):
        pairwise(range(600), metric=metric, n_jobs=n_jobs)

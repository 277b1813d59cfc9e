"""Input that no model can use gets an error that says where and why."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fewpoints as fp
from tests.cases.grid import MOONS, answers, bell, on_moons, over

NAN = float("nan")
GOOD = [[1.0, 2.0], [3.0, 4.0]]
GAPS = [
    ([*GOOD, [5, gap]], cause)
    for gap, cause in ((NAN, "NaN"), (None, "NaN"), (np.inf, "inf"), ("five", "five"))
]

# For each kind of example: three of them, and what is wrong with the last.
BAD_ROWS = {
    "vectors": [
        *GAPS,
        (sparse.csr_array([[1, 0], [3, 4], [0, NAN]]), "NaN.* column 1"),
        (pd.DataFrame([*GOOD, [5, None]], dtype="Float64"), "NaN"),
        (pd.DataFrame([*GOOD, [5, "five"]]), "five"),
        (np.ma.masked_equal([*GOOD, [5, -999]], -999), "NaN"),
        ([*GOOD, [5]], "has 1 values"),
    ],
    "series": [
        *GAPS,
        ([*GOOD, []], "empty series"),
        ([*GOOD, None], "not a series"),
        ([*GOOD, [1, NAN, 2]], "NaN.* step 1"),
        ([*GOOD, [1e200, 1]], "beyond"),
        ([*GOOD, np.ones((2, 3))], "3 channels"),
    ],
    "sets": [*GAPS, ([np.ones((2, 2)), np.ones((3, 2)), np.ones((0, 2))], "empty point set")],
    "strings": [
        (["a", "b", None], "None"),
        (pd.Series(["a", "b", None]), "not a string"),
        (["a", "b", 7], "not a string"),
        ([["a"], ["b"], ["c", None]], "token None"),
    ],
    "matrix": [([[0, 1, 1], [1, 0, 1], [1, NAN, 0]], "NaN")],
}
NO_HISTOGRAMS = [
    ([*GOOD, [0, 0]], "all zeros"),
    (sparse.csr_array([*GOOD, [0, 0]]), "all zeros"),
    ([*GOOD, [2, -1]], "Negative"),
]
NO_DISTANCES = [
    ([[0, 1, 1], [1, 0, 1], [1, -1, 0]], "Negative"),
    ([[3, 1, 1], [1, 3, 1], [1, 1, 4]], "similarities"),
]


def refuses_gaps(subject):
    """A table fills them, and a callable is the only judge of its objects."""
    return not subject.is_table and subject.measure.takes != "objects"


@over(refuses_gaps)
def test_a_bad_row_is_named_with_its_cause(subject):
    takes = subject.measure.takes
    more = NO_DISTANCES if takes == "matrix" else NO_HISTOGRAMS
    for X, cause in BAD_ROWS[takes] + more * subject.measure.domain.non_negative_input:
        with pytest.raises(ValueError, match=f"Row 2 .*{cause}"):
            subject.outcome(X, [0, 1, 1])


@over(lambda each: each.is_estimator and refuses_gaps(each))
def test_a_gap_in_a_query_is_named(subject):
    X = subject.measure.examples(MOONS[:3], MOONS)
    X[2] = None if subject.measure.takes == "strings" else NAN
    with pytest.raises(ValueError, match=r"Row 2 .*(NaN|None)"):
        answers(on_moons(subject), X)


@over(lambda each: each.measure.name == "dtw")
def test_a_fractional_window_points_to_the_right_parameter(subject):
    with pytest.raises(ValueError, match="window_fraction"):
        subject.outcome(GOOD, [0, 1], metric_params={"window": 0.1})


def test_a_bad_row_of_the_second_collection_is_named_so():
    with pytest.raises(ValueError, match="Row 1 of Y"):
        fp.pairwise(GOOD, [[0, 0], [NAN, 0]], metric="euclidean")
    with pytest.raises(ValueError, match="In Q: Row 1"):
        fp.geometry.polytope_distance(GOOD, [[0, 0], [NAN, 0]])


@over(lambda each: each.measure.keyword == "kernel" and each.measure.takes == "matrix")
def test_an_asymmetric_kernel_matrix_is_refused(subject):
    with pytest.raises(ValueError, match="must be symmetric"):
        subject.outcome(np.triu(bell(GOOD, GOOD)), [0, 1])

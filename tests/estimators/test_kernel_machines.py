"""What holds for both SVMs."""

import copy
import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rapidfuzz import distance, process
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewpoints import SVC, CoresetSVC, kept_columns, load, save
from tests import naive_margins as naive

X, y = make_moons(120, noise=0.15, random_state=0)


@pytest.fixture(params=[SVC(C=10), CoresetSVC(random_state=0)], ids=["SVC", "CoresetSVC"])
def model(request):
    return clone(request.param)


def weight_equivalence(estimator):
    # scikit-learn's own SVC is excused too. A test below covers the property.
    reason = "it holds within tol or epsilon, and the check wants seven digits"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        SVC(),
        SVC(kernel="precomputed"),
        SVC(kernel="linear"),
        CoresetSVC(),
        CoresetSVC(kernel="precomputed"),
    ],
    expected_failed_checks=weight_equivalence,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("exact", [SVC(tol=1e-8, gamma=1), CoresetSVC(1e-7, C=3, gamma=1)])
def test_a_weight_is_as_good_as_copies(exact):
    counts = np.arange(len(y)) % 4
    weighted = clone(exact).fit(X, y, counts).decision_function(X)
    repeated = clone(exact).fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(X)
    assert np.allclose(weighted, repeated, atol=1e-4)


@pytest.mark.parametrize("n_rows", [120, 3000])
def test_label_names_do_not_matter(model, n_rows):
    X, y = make_moons(n_rows, noise=0.15, random_state=0)
    one, other = (clone(model).fit(X, labels) for labels in (y, np.array(["z", "a"])[y]))
    assert set(one.support_) == set(other.support_)
    assert np.allclose(one.decision_function(X), -other.decision_function(X), atol=1e-8)


def test_indices_mean_rows_of_x(model):
    rows = np.array([[50], [0], [51], [1]])
    model.fit(rows, list("baba"))
    assert np.array_equal(rows[model.support_], model.prototypes_)
    assert len(set(model.support_)) == len(model.support_)


def test_conflicting_copies_get_their_majority_label(model):
    model.fit([[0]] * 6 + [[1]] * 6, list("baaaaa" + "abbbbb"))
    assert model.predict([[0], [1]]).tolist() == ["a", "b"]
    assert isinstance(model, SVC) or model.certificate().n_errors == 2


@pytest.mark.parametrize("kernel", naive.KERNELS)
def test_degenerate_samples(model, kernel):
    model.set_params(kernel=kernel, coef0=1, gamma=0.05)
    assert model.fit(np.eye(3), [0, 1, 2]).predict(np.eye(3)).tolist() == [0, 1, 2]
    for constant in (0, 7):
        assert model.fit(np.full((5, 2), constant), list("abbbb")).predict([[constant] * 2]) == "b"
    with pytest.raises(ValueError, match="got 1 class"):
        model.fit([[0], [1]], [5, 5])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize(("n_rows", "width"), [(120, 2), (1500, 60)])
def test_offsets_and_outliers_change_nothing(model, kernel, n_rows, width, form):
    X, y = make_moons(n_rows, noise=0.1, random_state=0)
    X = np.tile(X, width // 2)
    model.set_params(kernel=kernel, gamma=2 / width)
    expected = clone(model).fit(X, y).decision_function(X)
    slack = 0.005 if isinstance(model, SVC) else 0.5
    shifted = clone(model).fit(form(X + 1e8), y)
    assert np.allclose(shifted.decision_function(form(X + 1e8)), expected, atol=slack)
    assert np.array_equal(shifted.predict(form(X + 1e8)), expected > 0)
    # An outlier is a support vector wherever it lies, so compare it with a moderate one.
    near, far = (
        clone(model).fit(form(np.vstack([X, [size] * width])), [*y, 0]) for size in (1e3, 1e12)
    )
    assert np.allclose(far.decision_function(X), near.decision_function(X), atol=0.005)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_linear_kernel_ignores_an_offset(model, n_classes):
    labels = np.arange(60) % n_classes
    rows = np.random.default_rng(0).random((60, 2)).round(2) + 3 * np.eye(3)[labels, :2]
    model.set_params(kernel="linear")
    plain, shifted = (clone(model).fit(rows + offset, labels) for offset in (0, 1e8))
    assert np.allclose(
        shifted.decision_function(rows + 1e8), plain.decision_function(rows), atol=1e-5
    )
    assert np.allclose(shifted.coef_, plain.coef_, atol=1e-5)


def test_narrow_integers_do_not_wrap(model):
    rows = np.array([[0], [10], [200], [250]], np.uint8)
    assert model.set_params(kernel="linear").fit(rows, list("aabb")).predict(rows).tolist() == list(
        "aabb"
    )


def test_gaps_and_overflow_are_named(model):
    with pytest.raises(ValueError, match=r"Row 1 .*missing value"):
        model.fit([[0], [np.nan]], [0, 1])
    with pytest.raises(ValueError, match="overflow"):
        model.fit([[0], [1e200]], [0, 1])
    with pytest.raises(ValueError, match="overflow"):
        clone(model).set_params(kernel="poly", gamma=1).fit([[0], [1e100]], [0, 1])
    with pytest.raises(ValueError, match=r"Row 1 .*overflow"):
        model.set_params(kernel="poly").fit(X, y).predict([[0, 0], [1e200, 1e200]])


def test_containers_give_the_same_result_and_are_left_alone(model, tmp_path):
    expected = clone(model).fit(X, y).decision_function(X)
    np.save(tmp_path / "X.npy", X)
    for given in (
        pd.DataFrame(X, columns=["a", "b"]),
        pl.DataFrame(X),
        X.tolist(),
        sparse.csr_array(X),
        np.asfortranarray(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
    ):
        model.fit(given, y.astype(bool))
        assert np.allclose(model.decision_function(given), expected, atol=1e-6)
        assert model.predict(given).dtype == bool
        assert np.array_equal(given.toarray() if sparse.issparse(given) else given, X)


def test_a_row_of_weight_zero_is_absent(model):
    model.set_params(kernel="linear").fit([[-9], [0], [1], [9]], [0, 0, 1, 1], [0, 1, 1, 1])
    assert model.support_.tolist() == [1, 2]


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("C", [1, 1e4, 1e8])
def test_a_huge_c_makes_no_training_error(model, C, kernel):
    rows = [[0], [1], [3], [4]]
    assert (
        model.set_params(C=C, kernel=kernel).fit(rows, [0, 0, 1, 1]).score(rows, [0, 0, 1, 1]) == 1
    )


def edit_similarity(A, B):
    assert all(isinstance(word, str) for word in (*A, *B))
    return np.exp(-0.02 * process.cdist(A, B, scorer=distance.Levenshtein.distance, dtype=np.int32))


def words(count):
    rng = np.random.default_rng(0)
    labels = np.arange(count) % 2
    return [
        "".join(rng.choice(list(("aab", "abb")[k]), rng.integers(5, 25))) for k in labels
    ], labels


@pytest.mark.parametrize("kernel", ["sigmoid", edit_similarity])
def test_an_indefinite_kernel_trains_and_claims_no_margin(model, kernel):
    rows, labels = words(200) if callable(kernel) else (X, y)
    assert model.set_params(kernel=kernel).fit(rows, labels).score(rows, labels) > 0.55
    assert np.isnan(getattr(model, "margin_", np.nan)).all()


def test_a_precomputed_kernel_gives_the_scores_of_the_raw_input(model):
    gram = naive.KERNELS["rbf"](X[:12], X[:12])
    raw, given = (
        GridSearchCV(clone(model).set_params(**settings), {"C": [1, 100]}, cv=2).fit(rows, y[:12])
        for rows, settings in [(X[:12], {"gamma": naive.GAMMA}), (gram, {"kernel": "precomputed"})]
    )
    assert np.array_equal(raw.cv_results_["mean_test_score"], given.cv_results_["mean_test_score"])
    best = given.best_estimator_
    assert np.allclose(
        best.decision_function(kept_columns(gram[:, best.support_])), raw.decision_function(X[:12])
    )
    with pytest.raises(ValueError, match="must be symmetric"):
        best.fit(np.triu(gram), y[:12])


@pytest.mark.parametrize("cache_size", [200, 0.05])
def test_a_callable_is_asked_once_for_each_query_and_kept_row(model, cache_size):
    pairs = []

    def counting(A, B):
        pairs.append(len(A) * len(B))
        return naive.KERNELS["rbf"](X[A], X[B])

    model.set_params(**{"cache_size": cache_size} if isinstance(model, SVC) else {})
    expected = clone(model).set_params(gamma=naive.GAMMA).fit(X, y).decision_function(X)
    model.set_params(kernel=counting).fit(np.arange(120), y)
    pairs.clear()
    assert np.allclose(model.decision_function(np.arange(120)), expected, atol=1e-3)
    assert sum(pairs) == 120 * len(model.support_)


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (
            lambda A, B: np.where(A > 1.9, np.nan, 1)[:, :1] * (A @ B.T),
            ValueError,
            "returned NaN for row",
        ),
        (lambda A, B: A[:, :1] + 0 * B[:, 0], ValueError, "not symmetric"),
        (lambda A, B: 1.0, ValueError, "one number for each"),
        (lambda A, B: {}["mine"], KeyError, "mine"),
    ],
)
def test_a_callable_that_misbehaves_is_named(model, kernel, error, message):
    with pytest.raises(error, match=message):
        model.set_params(kernel=kernel).fit(X, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sparse", "precomputed", edit_similarity])
def test_every_way_of_saving_keeps_the_scores(model, kernel, tmp_path):
    rows, labels = words(60) if callable(kernel) else (X + 1e7, y + (X[:, 0] > 1))
    if kernel in ("sparse", "precomputed"):
        rows = sparse.csr_matrix(rows) if kernel == "sparse" else naive.KERNELS["rbf"](X, X)
    model.set_params(kernel="rbf" if kernel == "sparse" else kernel).fit(rows, labels)
    expected = model.decision_function(rows)
    save(model.set_params(gamma=123.0), tmp_path / "model")
    loaded = load(tmp_path / "model", kernel=kernel if callable(kernel) else None)
    for twin in (loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert np.array_equal(twin.decision_function(rows), expected)
        assert (twin.get_params(), twin._evidence) == (model.get_params(), model._evidence)
        assert set(vars(twin)) == set(vars(model))
        with pytest.raises(ValueError, match="training rows"):
            twin.certificate(rows, labels)
    with pytest.raises(ValueError, match="kernel=" if callable(kernel) else "has no metric"):
        load(tmp_path / "model", metric=None if callable(kernel) else max)


def test_threads_and_batches_never_change_an_answer(model):
    digits, labels = load_digits(return_X_y=True)
    for targets in (labels, labels % 2, labels % 3):
        one, many = (clone(model).set_params(n_jobs=n).fit(digits, targets) for n in (1, 3))
        expected = one.decision_function(digits)
        with ThreadPoolExecutor(4) as pool:
            parts = list(pool.map(many.decision_function, np.array_split(digits, 7)))
        assert np.array_equal(np.concatenate(parts), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ctrl_c_stops_every_thread_and_leaves_the_model_whole(model, n_classes):
    calls = []

    def slow(A, B):
        calls.append(None)
        if len(calls) == 20 + 3000 // 16 * isinstance(model, CoresetSVC):
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.001)
        return naive.KERNELS["rbf"](A, B)

    before = model.fit(X, y).decision_function(X)
    model.set_params(kernel=slow, n_jobs=2, **{"cache_size": 1} if isinstance(model, SVC) else {})
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows, np.arange(3000) % n_classes)
    count = len(calls)
    time.sleep(0.05)
    assert len(calls) == count < 40 + 3000 // 16 * isinstance(model, CoresetSVC)
    assert np.array_equal(model.decision_function(X), before)


def test_verbose_shows_a_bar_on_standard_error_only(model, capsys):
    model.fit(X, y)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(X, y)
    out, err = capsys.readouterr()
    assert (out, "Fitting 120 rows" in err, "100%" in err) == ("", True, True)

"""What holds for both SVMs."""

import os
import signal
import time

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewpoints import SVC, CoresetSVC, load, save
from tests import naive_margins as naive
from tests.estimators.weights import weight_equivalence

X, y = make_moons(120, noise=0.15, random_state=0)


@pytest.fixture(params=[SVC(C=10), CoresetSVC(random_state=0)], ids=["SVC", "CoresetSVC"])
def model(request):
    return clone(request.param)


@parametrize_with_checks(
    [
        SVC(),
        SVC(kernel="precomputed"),
        SVC(kernel="linear"),
        CoresetSVC(),
        CoresetSVC(kernel="precomputed"),
    ],
    expected_failed_checks=weight_equivalence,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("exact", [SVC(tol=1e-8, gamma=1), CoresetSVC(1e-7, C=3, gamma=1)])
def test_a_weight_is_as_good_as_copies(exact):
    counts = np.arange(len(y)) % 4
    weighted = clone(exact).fit(X, y, counts).decision_function(X)
    repeated = clone(exact).fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(X)
    assert np.allclose(weighted, repeated, atol=1e-4)


def test_overflow_is_named(model):
    with pytest.raises(ValueError, match="overflow"):
        model.fit([[0], [1e200]], [0, 1])
    with pytest.raises(ValueError, match="overflow"):
        clone(model).set_params(kernel="poly", gamma=1).fit([[0], [1e100]], [0, 1])
    with pytest.raises(ValueError, match=r"Row 1 .*overflow"):
        model.set_params(kernel="poly").fit(X, y).predict([[0, 0], [1e200, 1e200]])


@pytest.mark.parametrize("cache_size", [200, 0.05])
def test_a_callable_gives_the_named_kernels_model_whether_or_not_its_matrix_is_held(cache_size):
    expected = SVC(C=10, gamma=naive.GAMMA).fit(X, y).decision_function(X)
    model = SVC(C=10, kernel=naive.KERNELS["rbf"], cache_size=cache_size).fit(X, y)
    assert np.allclose(model.decision_function(X), expected, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "sparse", "precomputed", naive.edit_similarity])
def test_a_file_holds_the_model_as_fitted_and_knows_its_training_rows(model, kernel, tmp_path):
    rows, labels = naive.words(60) if callable(kernel) else (X + 1e7, y + (X[:, 0] > 1))
    if kernel in ("sparse", "precomputed"):
        rows = sparse.csr_matrix(rows) if kernel == "sparse" else naive.KERNELS["rbf"](X, X)
    model.set_params(kernel="rbf" if kernel == "sparse" else kernel).fit(rows, labels)
    expected = model.decision_function(rows)
    save(model.set_params(gamma=123.0), tmp_path / "model")
    loaded = load(tmp_path / "model", kernel=kernel if callable(kernel) else None)
    assert np.array_equal(loaded.decision_function(rows), expected)
    assert (loaded.get_params(), set(vars(loaded))) == (model.get_params(), set(vars(model)))
    with pytest.raises(ValueError, match="training rows"):
        loaded.certificate(rows, labels)
    with pytest.raises(ValueError, match="kernel=" if callable(kernel) else "has no metric"):
        load(tmp_path / "model", metric=None if callable(kernel) else max)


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

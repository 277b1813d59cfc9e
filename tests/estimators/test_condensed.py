import copy
import enum
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_classifiers_train, parametrize_with_checks

import fewpoints
from fewpoints import CondensedClassifier, kept_columns, pairwise
from fewpoints.condensing import METHODS, NOISY_METHODS
from tests import naive

every_method = pytest.mark.parametrize("method", METHODS)
MOONS, SIDES = make_moons(300, noise=0.2, random_state=0)


def column(*values):
    return np.array(values, float)[:, None]


def fit(X, y, method="fcnn", sample_weight=None, random_state=0, **options):
    model = CondensedClassifier(method, random_state=random_state, **options)
    return model.fit(X, y, sample_weight)


# These two give a precomputed metric a kernel matrix or noise, which it must refuse.
PASS_NO_DISTANCES = "check_class_weight_classifiers", "check_classifiers_one_label_sample_weights"


def weight_equivalence(_):
    reason = "A repeated row gets tags of its own, and so other turns than a weighted one."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("default")
@parametrize_with_checks(
    [
        *map(CondensedClassifier, [*METHODS, *NOISY_METHODS]),
        CondensedClassifier(prune=True, metric="manhattan"),
        CondensedClassifier(metric="precomputed"),
    ],
    expected_failed_checks=weight_equivalence,
)
def test_scikit_learns_checks(estimator, check):
    if estimator.metric == "precomputed" and check.func.__name__ in PASS_NO_DISTANCES:
        with pytest.raises((AssertionError, ValueError)) as caught:
            check(estimator)
        assert "similarities" in f"{caught.value} {caught.value.__cause__}"
    else:
        check(estimator)


@pytest.mark.parametrize("kind", [CondensedClassifier, fewpoints.PrototypeClassifier])
def test_the_accuracy_check_passes_without_the_poor_score_tag(kind):
    class Untagged(kind):
        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.classifier_tags.poor_score = False
            return tags

    check_classifiers_train(kind.__name__, Untagged())


@every_method
@pytest.mark.parametrize(("metric", "params"), naive.SETTINGS, ids=str)
def test_no_unforced_error_under_any_metric(method, metric, params):
    rng = np.random.default_rng(0)
    X, y = naive.examples(metric, 90, rng, coarse=True), rng.integers(3, size=90)
    model = fit(X, y, method, metric=metric, metric_params=params)
    D = pairwise(X, metric=metric, metric_params=params)
    errors = model.predict(X) != y
    assert ((D == 0) & (y[:, None] != y)).any(axis=1)[errors].all()
    assert model.certificate().n_errors == errors.sum()
    distances, indices = model.kneighbors(X, 2)
    np.testing.assert_allclose(distances, np.sort(D[:, model.support_])[:, :2], rtol=1e-9)
    assert np.array_equal(model.prototype_labels_[indices[:, 0]], model.predict(X))
    assert np.array_equal(model.prototype_labels_, y[model.support_])


def test_every_class_is_condensed():
    model = fit(column(0, 1, 2, 10, 11, 12, 20, 21, 22), list("aaabbbccc"))
    assert sorted(model.prototype_labels_) == ["a", "b", "c"]


@every_method
def test_indices_mean_rows_of_the_input(method):
    X = column(50, 0, 51, 1)
    model = fit(X, list("baba"), method)
    assert np.array_equal(X[model.support_], model.prototypes_)
    assert len(set(model.support_)) == len(model.support_)


@every_method
@pytest.mark.parametrize("seed", range(6))
def test_conflicting_duplicates_take_the_majority_label(method, seed):
    model = fit(column(*[0] * 6, *[1] * 6), list("baaaaa" + "abbbbb"), method, random_state=seed)
    assert model.predict(column(0, 1)).tolist() == ["a", "b"]
    assert (model.certificate().n_errors, model.certificate().n_counted) == (2, 12)


def test_weights_settle_conflicts():
    X, y = column(0, 0, 0, *[5] * 9), list("aab" + "a" * 9)
    assert fit(X, y).predict([[0]]) == "a"
    assert fit(X, y, sample_weight=[1, 1, 3] + [1] * 9).predict([[0]]) == "b"
    assert fit(X, y, class_weight={"b": 3}).predict([[0]]) == "b"
    assert fit(X, y, class_weight="balanced").predict([[0]]) == "b"


@every_method
def test_a_row_of_weight_zero_is_absent(method):
    weights = np.arange(300) % 3
    present = np.flatnonzero(weights)
    model = fit(MOONS, np.where(weights, SIDES, 2), method, weights)
    assert np.array_equal(
        model.support_, present[fit(MOONS[present], SIDES[present], method).support_]
    )
    assert (model.classes_.tolist(), model.certificate().n_samples) == ([0, 1], 200)


@every_method
@pytest.mark.parametrize("prune", [False, True])
def test_degenerate_samples_give_working_models(method, prune):
    assert fit(column(3), ["a"], method, prune=prune).predict([[9]]) == "a"
    assert len(fit(column(0, 1, 2), list("aaa"), method, prune=prune).support_) == 1
    assert fit(np.ones((5, 2)), list("abbbc"), method, prune=prune).predict([[0, 0]]) == "b"
    certificate = fit(column(0, 1, 2), list("abc"), method, prune=prune).certificate()
    assert certificate.error_bound == 1
    assert "says nothing" in str(certificate)


def test_a_tie_goes_to_the_earliest_prototype_in_any_batch():
    winners = set()
    for seed in range(8):
        model = fit(column(-1, 1), list("ab"), random_state=seed)
        for count in (1, 50_000):
            assert (model.predict(np.zeros((count, 1))) == model.prototype_labels_[0]).all()
        winners.add(model.prototype_labels_[0])
    assert winners == {"a", "b"}


@every_method
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "dtw"])
def test_an_offset_or_an_outlier_changes_nothing(method, metric):
    X = np.round(MOONS * 2**20) / 2**20  # So that adding the offset loses no digit.
    plain, shifted = (fit(each, SIDES, method, metric=metric) for each in (X, X + 1e8))
    assert np.array_equal(plain.support_, shifted.support_)
    X, y = np.vstack([X, [1e12, 1e12]]), np.append(SIDES, 0)
    assert np.array_equal(fit(X, y, method, metric=metric).predict(X), y)


def read_only_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "contain",
    [
        lambda X, _: X.tolist(),
        lambda X, _: X.astype(np.float32),
        lambda X, _: np.asfortranarray(X),
        lambda X, _: sparse.csr_array(X),
        lambda X, _: sparse.csc_matrix(X),
        lambda X, _: pd.DataFrame(X, columns=["u", "v"], index=np.arange(len(X))[::-1]),
        lambda X, _: pl.DataFrame(X, ["u", "v"]),
        read_only_map,
    ],
)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_container_does_not_matter(contain, metric, tmp_path):
    X = np.round(MOONS * 64) / 64
    original, expected = X.copy(), fit(X, SIDES, metric=metric)
    model = fit(contain(X, tmp_path), SIDES, metric=metric)
    assert np.array_equal(model.support_, expected.support_)
    assert np.array_equal(model.predict(contain(X, tmp_path)), expected.predict(X))
    assert np.array_equal(X, original)


@pytest.mark.parametrize("names", [[True, False], ["z", "007"], [7, -2], [1.0, 0.0]])
@pytest.mark.parametrize("contain", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_labels_come_back_as_given(names, contain):
    y = [names[side] for side in SIDES]
    model = fit(MOONS, contain(y))
    assert list(map(repr, model.predict(MOONS).tolist())) == list(map(repr, y))
    assert np.array_equal(model.support_, fit(MOONS, SIDES).support_)


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", None],
        ["a", "b", float("nan")],
        ["a", "b", 1],
        [0, 1, None],
        [0, 1, float("nan")],
        pd.Series(["a", "b", None], dtype="string"),
        pl.Series(["a", "b", None]),
    ],
)
def test_a_missing_label_is_named(y):
    with pytest.raises(ValueError, match=r"Row 2 .*label"):
        fit(column(0, 1, 2), y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cnn"}, "Unknown method"),
        ({"prune": "no"}, "prune must be"),
        ({"sample_weight": [1, -1]}, "Row 1 has the weight"),
        ({"sample_weight": [0, 0]}, "weight of zero"),
        ({"class_weight": {"A": 2}}, "class_weight names"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(column(0, 1), list("ab"), **options)


def test_a_failed_fit_or_a_changed_setting_leaves_the_model_as_it_was():
    model = fit(MOONS, SIDES)
    with pytest.raises(ValueError, match="overflows"):
        model.set_params(metric="sqeuclidean").fit(column(0, 1e200), ["a", "a"])
    assert np.array_equal(model.set_params(metric="cosine").predict(MOONS), SIDES)


def test_a_model_shares_no_memory_with_its_training_data():
    whole = np.random.default_rng(0).random(60)
    model = fit(np.split(whole, [5, 20, 32]), [0, 1, 0, 1], metric="dtw")
    assert not any(np.shares_memory(whole, series) for series in model.prototypes_)
    big = fit(*make_moons(20_000, noise=0.05, random_state=0))
    big.predict(MOONS)
    assert len(pickle.dumps(big)) < 8000


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
def test_columns_in_another_order_are_refused(metric):
    frame = pd.DataFrame(MOONS, columns=["u", "v"])
    with pytest.raises(ValueError, match="order"):
        fit(frame, SIDES, metric=metric).predict(frame[["v", "u"]])
    with pytest.raises(ValueError, match="order"):
        pairwise(frame, frame[["v", "u"]], metric=metric)


def test_a_precomputed_matrix_scores_like_the_raw_rows():
    X, y = MOONS[:12], np.arange(12) % 2

    def scores(X, metric, n_jobs=None):
        model = CondensedClassifier(metric=metric, random_state=0)
        search = GridSearchCV(
            model, {"method": [*METHODS, *NOISY_METHODS]}, cv=3, n_jobs=n_jobs
        ).fit(X, y)
        return search.cv_results_["mean_test_score"].tolist()

    assert scores(pairwise(X, metric="euclidean"), "precomputed") == scores(X, "euclidean", 2)


def test_only_the_kept_columns_need_be_passed():
    D = pairwise(MOONS, MOONS[:200], metric="euclidean")
    model = fit(D[:200], SIDES[:200], metric="precomputed")
    assert np.array_equal(model.predict(kept_columns(D[:, model.support_])), model.predict(D))
    with pytest.raises(ValueError, match="kept_columns"):
        model.predict(D[:, model.support_])


def test_copies_and_concurrent_calls_give_the_same_answers():
    model = fit(MOONS + 1e7, SIDES)
    queries = np.random.default_rng(0).normal(size=(100_000, 2)) + 1e7
    expected = model.predict(queries)
    twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))] * 4
    with ThreadPoolExecutor(4) as pool:
        assert all(
            np.array_equal(each, expected) for each in pool.map(lambda m: m.predict(queries), twins)
        )


@pytest.mark.parametrize(
    "options", [*({"method": name} for name in METHODS), {"prune": True}], ids=str
)
def test_memory_does_not_grow_with_rows_times_kept(options):
    rng = np.random.default_rng(0)
    X, y = rng.random((12_000, 4)), rng.integers(2, size=12_000)
    fit(X[:500], y[:500], **options)
    tracemalloc.start()
    model = fit(X, y, n_jobs=2, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * len(model.support_)  # An eighth of a matrix of float64.


def test_verbose_writes_to_standard_error_only(capsys):
    fit(MOONS, SIDES, verbose=1)
    out, err = capsys.readouterr()
    assert not out
    assert "300 rows" in err


def test_a_fit_works_with_nowhere_to_cache(tmp_path):
    # Files stand where the folders would go, which stops even a privileged user.
    package = tmp_path / "fewpoints"
    shutil.copytree(
        Path(fewpoints.__file__).parent, package, ignore=shutil.ignore_patterns("__*che__")
    )
    for marker in package.rglob("__init__.py"):
        (marker.parent / "__pycache__").touch()
    home = str(package / "__pycache__")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    script = (
        "import fewpoints as f; model = f.CondensedClassifier(metric='levenshtein');"
        "print(f.__file__, model.fit(['a', 'xyz'], [0, 1]).predict(['xy']))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.stdout.strip() == f"{package / '__init__.py'} [1]", run.stderr


@every_method
@pytest.mark.parametrize("seed", range(4))
def test_asymmetry_from_rounding_causes_no_error(method, seed):
    D = np.array([[0, 1], [1 + 2e-16, 0]])
    assert fit(D, [0, 1], method, metric="precomputed", random_state=seed).score(D, [0, 1]) == 1


def test_labels_that_numpy_would_mangle():
    Colour = enum.Enum("Colour", {"RED": "red", "BLUE": "blue"}, type=str)
    for y in ([Colour.RED, Colour.BLUE], np.array(["red", "blue"], dtype="T")):
        assert fit(column(0, 1), y).predict(column(0, 1)).tolist() == ["red", "blue"]


def test_pruning_also_works_where_most_rows_lie_deep_inside_their_class():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=60_000)
    X = rng.normal(scale=0.55, size=(len(y), 16)) + rng.normal(size=(10, 16))[y]
    assert len(fit(X, y, prune=True).support_) < 0.8 * len(fit(X, y).support_)


def test_a_query_too_far_to_measure_is_named():
    model = fit(column(0, 1), list("ab"), metric="sqeuclidean")
    for ask in (model.predict, model.kneighbors):
        with pytest.raises(ValueError, match=r"Row 1 .* overflows"):
            ask(column(0, 1e200))

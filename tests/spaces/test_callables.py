import threading
from collections import Counter

import numba
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fewpoints import CondensedClassifier, batched, pairwise

POINTS = np.random.default_rng(0).random((300, 2))
LABELS = (POINTS[:, 0] > POINTS[:, 1] ** 2).astype(int)
SQUARED = cdist(POINTS, POINTS, "sqeuclidean")


def squared(a, b, scale=1.0):
    return scale * ((a - b) ** 2).sum()


@pytest.mark.parametrize(
    "metric",
    [squared, numba.njit(squared), batched(lambda A, B, scale: scale * cdist(A, B, "sqeuclidean"))],
)
def test_each_form_of_callable_gets_its_keywords(metric):
    found = pairwise(POINTS[:50], metric=metric, metric_params={"scale": 3.0})
    np.testing.assert_allclose(found, 3 * SQUARED[:50, :50])


@pytest.mark.parametrize("method", ["fcnn", "hart", "net", "hierarchical"])
@pytest.mark.parametrize("prune", [False, True])
def test_only_real_examples_are_seen_and_brute_force_agrees(method, prune):
    def by_id(a, b):
        assert type(a) is type(b) is int
        assert threading.current_thread() is threading.main_thread()
        return SQUARED[a, b]

    model = CondensedClassifier(method, metric=by_id, prune=prune, random_state=0)
    model.fit(list(range(200)), LABELS[:200])
    expected = LABELS[model.support_][SQUARED[:, model.support_].argmin(axis=1)]
    assert np.array_equal(model.predict(list(range(300))), expected)
    assert np.array_equal(expected[:200], LABELS[:200])


def test_objects_are_handed_over_untouched():
    things = [{"x": x} for x in (0, 1, 10, 11)]

    def metric(a, b):
        assert all(any(each is thing for thing in things) for each in (a, b))
        return abs(a["x"] - b["x"])

    model = CondensedClassifier(metric=metric).fit(things, list("aabb"))
    assert model.predict(things).tolist() == list("aabb")


@pytest.mark.parametrize("method", ["fcnn", "hart"])
def test_no_call_is_wasted(method):
    calls = Counter()

    def counting(a, b):
        calls[a, b] += 1
        return SQUARED[a, b]

    model = CondensedClassifier(method, metric=counting, random_state=0).fit(range(300), LABELS)
    assert max(calls.values()) == 1
    assert calls.total() <= 300 * len(model.support_) + 9
    calls.clear()
    model.predict([5, 6, 7])
    assert calls == Counter((query, kept) for query in (5, 6, 7) for kept in model.support_)


def test_conflicting_copies_cost_no_extra_calls():
    rng, calls = np.random.default_rng(0), []
    X, y = rng.integers(20, size=400).tolist(), rng.integers(3, size=400)
    model = CondensedClassifier(metric=lambda a, b: calls.append(0) or abs(a - b), random_state=0)
    model.fit(X, y)
    assert len(calls) <= 400 * len(model.support_) + 9

import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fewpoints import CondensedClassifier, load, pairwise, save
from tests import naive

RNG = np.random.default_rng(0)
X, Y = RNG.random((60, 3)) + 1e7, RNG.choice(["007", "NA", "é"], 60)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def assert_same(model, loaded, X):
    assert loaded.get_params() == model.get_params()
    assert loaded.certificate() == model.certificate()
    assert np.array_equal(loaded.kneighbors(X), model.kneighbors(X))
    assert set(vars(loaded)) == set(vars(model))
    for name in ("classes_", "support_", "prototype_labels_"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    with pytest.raises(ValueError, match="training rows"):
        loaded.certificate(X, model.predict(X))


@pytest.mark.parametrize(("metric", "params"), naive.SETTINGS, ids=str)
def test_a_model_comes_back_whole_under_every_metric(metric, params, path):
    X = naive.examples(metric, 60, np.random.default_rng(0))
    model = CondensedClassifier(metric=metric, metric_params=params, random_state=0).fit(X, Y)
    save(model, path)
    assert_same(model, load(path), X)


@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        (X, Y.astype(object), {"prune": True}),
        (np.float32(X - 1e7), Y == "NA", {"class_weight": {np.True_: 2.5}}),
        (sparse.csr_array(X), np.arange(60, dtype=np.uint8) % 3, {"method": "hart"}),
        (pd.DataFrame(X, columns=list("abc")), Y, {}),
        (pairwise(X, metric="euclidean"), Y, {"metric": "precomputed"}),
        (["a\0", "a", "\ud800", ["to", "ken"], [1, 2]], list("abcde"), {"metric": "levenshtein"}),
    ],
)
def test_every_kind_of_input_survives(X, y, options, path):
    model = CondensedClassifier(**options).fit(X, y)
    save(model, path)
    assert_same(model, load(path), X)


def test_a_callable_is_passed_again(path):
    def metric(a, b, scale):
        return scale * len(a ^ b)

    X = [{1}, {1, 2}, {7, (8, "x")}]
    model = CondensedClassifier(metric=metric, metric_params={"scale": 2}).fit(X, [0, 0, 1])
    save(model, path)
    with pytest.raises(ValueError, match="metric="):
        load(path)
    assert_same(model, load(path, metric=metric), X)


def test_objects_that_a_file_cannot_hold_are_passed_again(path):
    def metric(a, b):
        return abs(a - b)

    X = [Decimal(value) for value in (0, 1, 9)]
    model = CondensedClassifier(metric=metric).fit(X, [0, 0, 1])
    save(model, path)
    with pytest.raises(ValueError, match="prototypes="):
        load(path, metric=metric)
    with pytest.raises(ValueError, match="keeps 2 examples, not 3"):
        load(path, metric=metric, prototypes=X)
    assert_same(model, load(path, metric=metric, prototypes=model.prototypes_), X)


def test_a_stored_metric_cannot_be_swapped(path):
    save(CondensedClassifier().fit(X, Y), path)
    with pytest.raises(ValueError, match="does not apply"):
        load(path, metric=lambda a, b: 0)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fail(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    path.write_text("old")
    with pytest.raises(NotFittedError):
        save(CondensedClassifier(), path)
    monkeypatch.setattr(np, "savez_compressed", fail)
    with pytest.raises(OSError, match="No space"):
        save(CondensedClassifier().fit(X, Y), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def archive(**members):
    buffer = io.BytesIO()
    np.savez(buffer, **members)
    return buffer.getvalue()


def test_damaged_foreign_and_newer_files_are_refused(path):
    save(CondensedClassifier(random_state=0).fit(X, Y), path)
    good, members = path.read_bytes(), dict(np.load(io.BytesIO(path.read_bytes())))
    flipped = good[:100] + bytes([good[100] ^ 255]) + good[101:]
    pickled = archive(**members | {"array_0": np.array([print], object)})
    for content in (b"", b"a,b\n", good[: len(good) // 2], flipped, archive(x=X), pickled):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a fewpoints model file, or is damaged"):
            load(path)
    header = json.loads(members["header"].tobytes()) | {"version": 999}
    path.write_bytes(archive(header=np.frombuffer(json.dumps(header).encode(), np.uint8)))
    with pytest.raises(ValueError, match="Upgrade"):
        load(path)


def test_a_file_of_format_1_opens_whole():
    model = load(Path(__file__).parent / "formats" / "1-condensed.npz")
    X = pd.DataFrame({"u": [0, 1, 10, 11, 11, 11], "v": [0, 0.5, 2, 3, 3, 3]})
    assert (model.metric, model.metric_params) == ("minkowski", {"p": 0.5})
    assert model.predict(X).tolist() == list("aabbbb")
    assert np.array_equal(model.prototypes_, X.to_numpy()[model.support_])
    assert (model.certificate().n_samples, model.certificate().n_errors) == (6, 1)
    with pytest.raises(ValueError, match="These are the training rows"):
        model.certificate(X, list("aabbba"))


@pytest.mark.parametrize("name", ["svc", "coreset"])
def test_an_svm_of_format_1_opens_whole(name):
    model = load(Path(__file__).parent / "formats" / f"1-{name}.npz")
    X, y = np.array([[0, 0], [1, 0.5], [10, 2], [11, 3], [5, 9], [6, 9]]), list("aabbcc")
    assert (model.kernel, model.degree, model.predict(X).tolist()) == ("poly", 2, y)
    assert np.array_equal(model.prototypes_, X[model.support_])
    assert np.allclose(
        model.decision_function(X), clone(model).fit(X, y).decision_function(X), atol=0.05
    )
    with pytest.raises(ValueError, match="These are the training rows"):
        model.certificate(X, y)


@pytest.mark.parametrize("name", ["span", "prototype"])
def test_a_budgeted_model_of_format_1_opens_whole(name):
    model = load(Path(__file__).parent / "formats" / f"1-{name}.npz")
    words, labels = ["cat", "cart", "card", "lemon", "melon", "lemons"], list("cccfff")
    assert (model.metric, model.path_["size"][-1], model.predict(words).tolist()) == (
        "levenshtein",
        3,
        labels,
    )
    assert model.prototypes_ == [words[row] for row in model.support_]
    assert name == "prototype" or model.predict_proba(["cat"])[0, 0] > 0.6

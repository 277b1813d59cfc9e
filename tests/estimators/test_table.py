from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewpoints import SVC, CondensedClassifier, TableClassifier

COLUMNS = {
    "mass": [1.0, None, 3.0, 100.0, 5.0, 6.0],
    "colour": ["red", "Red ", "NA", "green", None, "green"],
    "gene": ["Aa", "aa", "Aa", "aa", "aa", "aa"],
}
Y = list("aabbcc")


def fit(X, y=Y, sample_weight=None, **options):
    return TableClassifier(CondensedClassifier(random_state=0), **options).fit(X, y, sample_weight)


def known_differences(_):
    reason = "Weights say how much a row counts, not how often it occurs in a mean."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([TableClassifier(SVC())], expected_failed_checks=known_differences)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_numbers_are_filled_and_scaled_and_categories_get_columns():
    encoded = fit(pl.DataFrame(COLUMNS)).encode(pl.DataFrame(COLUMNS))
    expected = StandardScaler().fit_transform([[1], [5], [3], [100], [5], [6]])
    np.testing.assert_allclose(encoded[:, :1], expected)
    assert encoded[:, 1:4].argmax(axis=1).tolist() == [2, 2, 0, 1, 0, 1]
    assert encoded[:, 4:].argmax(axis=1).tolist() == [1, 0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes().astype({"gene": "category"}),
        pd.DataFrame(COLUMNS).to_numpy(),
        [list(row) for row in zip(*COLUMNS.values(), strict=True)],
    ],
)
def test_containers_do_not_matter(X):
    model, frame = fit(pl.DataFrame(COLUMNS)), pl.DataFrame(COLUMNS)
    assert np.array_equal(fit(X).encode(X), model.encode(frame))
    assert np.array_equal(
        model.encode(X), model.encode(frame.select("gene", pl.lit(1), "mass", "colour"))
    )


def test_dates_and_numbers_are_one_category_however_they_are_spelled():
    model = fit([["2024-01-02", "1,5"], ["2024-01-03", "2"]], ["a", "b"])
    typed = pl.DataFrame({"day": [datetime(2024, 1, 2), datetime(2024, 1, 3)], "size": [1.5, 2.0]})
    assert not model.irregular(typed)[1].any()


def test_new_gaps_and_new_categories_are_counted():
    model = fit(pl.DataFrame(COLUMNS))
    new = [["NA", "blue", None]]
    assert np.array_equal(model.irregular(new), [[1, 0, 1], [0, 1, 0]])
    assert model.encode(new)[0, 1:].tolist() == [0, 0, 0, 1, 0]
    with pytest.raises(ValueError, match="Row 0 has 'heavy' in column 0"):
        model.predict([["heavy", "red", "aa"]])
    with pytest.raises(ValueError, match="no column 'gene'"):
        model.predict(pl.DataFrame(COLUMNS).drop("gene"))


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e12)])
def test_units_do_not_matter(scale, offset):
    X = np.arange(12.0).reshape(6, 2) ** 2
    moved = X * scale + offset
    np.testing.assert_allclose(fit(moved).encode(moved), fit(X).encode(X), atol=1e-5)


def test_a_row_of_weight_zero_leaves_no_trace():
    X = np.array([[0.0], [1], [2], [3], [4], [1e9]])
    assert np.array_equal(fit(X, Y, [1, 1, 1, 1, 1, 0]).encode(X), fit(X[:5], Y[:5]).encode(X))


def test_no_compression_bound_is_given_by_the_model_or_by_its_classifier():
    model = fit(pl.DataFrame(COLUMNS))
    for call in (model.certificate, model.class_certificates, model.estimator_.certificate):
        with pytest.raises(ValueError, match="No compression bound"):
            call()


def test_a_missing_date_is_a_gap():
    X = pd.DataFrame({"day": pd.to_datetime(["2024-01-02", None, "2024-01-03"] * 2)})
    assert fit(X).irregular(X)[0].tolist() == [2]


@pytest.mark.parametrize("n_values", [5, 2000])
def test_a_row_is_encoded_alike_alone_and_among_many(n_values):
    codes = np.random.default_rng(0).integers(n_values, size=(400, 30))
    X = np.char.add("v", codes.astype(str))
    model = fit(X[:6])
    alone = np.concatenate([model.encode(row[None]) for row in X])
    assert np.array_equal(model.encode(X), alone)
    assert model.irregular(X)[1].sum() == X.size - alone.sum()

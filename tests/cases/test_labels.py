"""Labels are names: they come back as given, and decide nothing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fewpoints as fp
from tests.cases.grid import (
    MOONS,
    QUERIES,
    SIDES,
    assert_same,
    column,
    kept,
    moons,
    on_moons,
    outcome_on_moons,
    over,
)


def follows_libsvm(subject):
    """Among several local optima, the order of the classes picks one, as in scikit-learn."""
    return subject.kind is fp.SVC and subject.measure.is_indefinite


@over(lambda each: each.reads_labels and not follows_libsvm(each))
def test_swapping_the_names_of_two_classes_changes_nothing(subject):
    found = subject.outcome(subject.measure.examples(MOONS), np.array(["z", "a"])[SIDES])
    if subject.is_margin_rule:
        found["answers"] *= -1
    expected = dict(outcome_on_moons(subject))
    if subject.kind is fp.SpanProjection:  # The span is the same, in another basis.
        for each in (found, expected):
            each["answers"] = each["answers"] @ each["answers"].T
    assert_same(found, expected, 1e-8)


@over(lambda each: each.is_classifier and each.has_first_measure)
def test_renaming_many_classes_changes_nothing(subject):
    points, sides = moons(100)
    y, names = sides + 2 * (points[:, 0] > 0.5), np.array(list("qwer"))
    plain, renamed = (subject.fit(points, labels) for labels in (y, names[y]))
    assert set(kept(plain)) == set(kept(renamed))
    expected = names[subject.predict(plain, points, points)].tolist()
    assert subject.predict(renamed, points, points) == expected


@pytest.mark.parametrize("model", [fp.SVC(C=10), fp.CoresetSVC(random_state=0)], ids=str)
def test_names_do_not_matter_to_a_solver_that_works_in_stages(model):
    points, sides = moons(3000)
    points += np.random.default_rng(0).random(points.shape) / 8
    expected, support = model.fit(points, sides).decision_function(points), set(model.support_)
    assert set(model.fit(points, np.array(["z", "a"])[sides]).support_) == support
    assert np.allclose(model.decision_function(points), -expected, atol=1e-8)


@over(lambda each: each.is_classifier and each.is_plain)
@pytest.mark.parametrize(
    ("names", "contain"),
    [
        ([False, True], list),
        ([False, True], pd.Series),
        ([False, True], pl.Series),
        (["007", "z"], list),
        (["007", "z"], np.array),
        (["007", "z"], pd.Series),
        (["007", "z"], pd.Categorical),
        (["007", "z"], pl.Series),
        ([-2, 7], pd.Categorical),
        ([-2, 7], pl.Series),
        ([0.0, 1.0], list),
    ],
)
def test_labels_come_back_as_given(subject, names, contain):
    model = subject.fit(MOONS, contain([names[side] for side in SIDES]))
    expected = [names[side] for side in subject.predict(on_moons(subject), QUERIES, MOONS)]
    assert repr(subject.predict(model, QUERIES, MOONS)) == repr(expected)


@over(lambda each: each.reads_labels and each.has_first_measure)
def test_a_missing_label_is_named(subject):
    for y in (
        ["a", "b", None],
        ["a", "b", float("nan")],
        ["a", "b", 1],
        [0, 1, None],
        [0, 1, float("nan")],
        pd.Series(["a", "b", None], dtype="string"),
        pl.Series(["a", "b", None]),
    ):
        with pytest.raises(ValueError, match=r"Row 2 .*label"):
            subject.outcome(column(0, 1, 2), y)


@over(lambda each: hasattr(each.kind, "predict_proba"), crossed=True)
def test_the_likeliest_class_is_the_one_predicted(subject):
    # The far query is similar to no kept row, so the intercepts alone decide.
    model, X = on_moons(subject), subject.measure.examples([*QUERIES, [40, 40]], MOONS)
    chances = model.predict_proba(X)
    assert np.array_equal(model.classes_[chances.argmax(axis=1)], model.predict(X))
    assert np.allclose(chances.sum(axis=1), 1)

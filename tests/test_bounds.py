import pytest
from scipy import stats

from fewpoints import bounds

# n, kept, errors, 1 - confidence; then the classical, stable and hold-out bounds.
REFERENCE = [
    (100, 0, 0, 0.05, 0.03621669, 0.04386478, 0.02951305),
    (100, 5, 0, 0.05, 0.2303288, 0.134245, 0.02951305),
    (1000, 10, 0, 0.05, 0.06052196, 0.02166254, 0.00299125),
    (1000, 50, 0, 0.05, 0.195403, 0.07323196, 0.00299125),
    (1000, 50, 20, 0.05, 0.2550897, 0.09699786, 0.02893012),
    (2000, 88, 0, 0.05, 0.1758374, 0.05939438, 0.001496745),
    (10000, 10, 1000, 0.05, 0.1427714, 0.1114649, 0.1050711),
    (10000, 100, 0, 0.05, 0.05585749, 0.01335413, 0.0002995284),
    (10000, 100, 100, 0.05, 0.08582565, 0.02472549, 0.01179723),
    (10000, 478, 0, 0.05, 0.1835721, 0.05508748, 0.0002995284),
    (10000, 478, 0, 1e-06, 0.1844992, 0.06094989, 0.001380597),
    (60000, 5000, 0, 0.01, 0.2689052, 0.087933, 7.674989e-05),
    (1000000, 1000, 1000, 0.05, 0.01129687, 0.002158156, 0.001053575),
    (50, 49, 0, 0.05, 0.9999996, 0.99998, 0.05815508),
]


@pytest.mark.parametrize("row", REFERENCE)
def test_reference_values(row):
    n, kept, errors, risk, *expected = row
    found = [
        bounds.compression(n, kept, errors, confidence=1 - risk),
        bounds.stable_compression(n, kept + errors, confidence=1 - risk),
        bounds.holdout(n, errors, confidence=1 - risk),
    ]
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("n", "errors"), [(1, 0), (7, 6), (500, 250), (10**6, 10**5)])
def test_the_holdout_bound_is_clopper_pearsons(n, errors):
    assert bounds.holdout(n, errors) == pytest.approx(stats.beta.isf(0.05, errors + 1, n - errors))


def test_choices_are_paid_for():
    paid = [bounds.stable_compression(10000, 500, n_settings=n) for n in (1, 20, 1000, 10000)]
    assert paid == pytest.approx([0.0575, 0.0594, 0.0616, 0.0627], abs=5e-5)
    assert bounds.compression(900, 9, 3, 5) == pytest.approx(
        bounds.compression(900, 9, 3, n_settings=32)
    )


def test_a_vacuous_bound_is_one():
    assert bounds.holdout(5, 5) == bounds.stable_compression(5, 5) == 1
    assert bounds.compression(5, 5, 0) == bounds.compression(5, 3, 2) == 1


def test_counting_more_rows_never_lowers_the_stable_bound():
    values = [bounds.stable_compression(60, counted) for counted in range(61)]
    assert values == sorted(values)


@pytest.mark.parametrize(
    "call",
    [
        lambda: bounds.holdout(0, 0),
        lambda: bounds.holdout(5, 6),
        lambda: bounds.holdout(5, 0.5),
        lambda: bounds.holdout(5, 0, confidence=95),
        lambda: bounds.holdout(5, 0, n_settings=0),
        lambda: bounds.compression(5, 1, 0, bits=-1),
        lambda: bounds.stable_compression(5, -1),
    ],
)
def test_impossible_counts_are_refused(call):
    with pytest.raises(ValueError, match="must"):
        call()

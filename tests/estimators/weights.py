"""Which estimators fail scikit-learn's check that a weight equals so many copies of a row."""

from fewpoints import SVC, CondensedClassifier, CoresetSVC, SpanClassifier


def _reason(estimator):
    match estimator:
        case SVC(kernel="rbf") | CoresetSVC(kernel="rbf"):
            # scikit-learn's own SVC is excused too. test_kernel_machines.py covers the property.
            return "gamma='scale' ignores weights, and the check wants seven digits."
        case (
            SpanClassifier()
            | CondensedClassifier(method="fcnn" | "hart" | "srm" | "optinet", prune=False)
        ):
            return "A repeated row gets tags of its own, and so other turns than a weighted one."
    return None


def weight_equivalence(estimator):
    """Return the checks that must fail."""
    reason, kinds = _reason(estimator), ("dense", "sparse")
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in kinds]
    return dict.fromkeys(checks, reason) if reason else {}

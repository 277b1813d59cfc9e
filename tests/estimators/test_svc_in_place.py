"""The tests of ``SVC`` that ship with scikit-learn, run against ours."""

import re
import subprocess
import sys
from pathlib import Path

# docs/svm.md explains each kind of difference.
DIFFERENCES = {
    "probabilities": "probab|predict_proba|probA|unsorted_indices|test_sparse_svc_clone",
    "private attributes": "tweak_params|gamma_scale|internal_representation",
    "CSR queries are accepted by a dense model": r"test_bad_input|test_svc\[",
    "a callable sees only the kept rows": "custom_kernel_not_array_input",
    "the wording of an overflow": "nonfinite_params",
}


def test_only_the_documented_differences_fail():
    modules = "sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"
    options = "-p", "tests.estimators.svc_in_place", "-p", "no:cacheprovider", "-c", "/dev/null"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--tb=no", "-rfp", "--pyargs", *modules],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    passed, failed = (
        re.findall(rf"^{word} \S*::(\S+)", run.stdout, re.M) for word in ("PASSED", "FAILED")
    )
    assert {
        "test_precomputed",
        "test_libsvm_parameters",
        "test_decision_function_shape[42-SVC]",
    } <= set(passed)
    assert [name for name in failed if not re.search("|".join(DIFFERENCES.values()), name)] == []
    # This shows that ours was in place.
    assert "test_gamma_scale" in failed

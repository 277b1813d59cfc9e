import numba
import numpy as np
import pytest

from fewpoints.compiled.elementary import log2, power
from fewpoints.compiled.lanes import load, store


@numba.njit
def logs_and_powers(x, p):
    logs, powers = np.empty_like(x), np.empty_like(x)
    for slot in range(x.nbytes // 128):
        store(logs, slot, log2(load(x, slot)))
        store(powers, slot, power(load(x, slot), p))
    return logs, powers


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [0.0625, 0.75])
def test_lanes_stay_within_the_error_that_estimates_assume(dtype, p):
    limits = np.finfo(dtype)
    exponents = np.random.default_rng(0).uniform(limits.minexp - 20, limits.maxexp - 1, 4096)
    x = np.append(np.exp2(exponents), np.linspace(0.5, 2, 4096)).astype(dtype)
    logs, powers = logs_and_powers(x, p)
    exact, normal = x.astype(np.longdouble), x >= limits.tiny
    error = np.abs(logs - np.log2(exact)) / np.maximum(np.abs(logs), 1)
    assert error[normal].max() < 2 * limits.eps
    assert np.abs(powers / exact**p - 1).max() < limits.maxexp * limits.eps


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_saturate_at_both_ends(dtype):
    x = np.resize(np.array([0, 1e-3, 1, 1e3, np.inf], dtype), 32)
    logs, powers = logs_and_powers(x, 200.0)
    assert powers[:5].tolist() == [0, 0, 1, np.inf, np.inf]
    assert np.isfinite(logs[0])

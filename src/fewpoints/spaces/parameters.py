"""Checks on the entries of ``metric_params``."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np


def flag(name: str, value: Any) -> bool:
    """Return a parameter that must be true or false."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_number(value: Any) -> bool:
    """Tell whether a value is a finite real number, and not a flag."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_whole(value: Any) -> bool:
    """Tell whether a value is an integer, and not a flag."""
    return isinstance(value, Integral) and not isinstance(value, bool)

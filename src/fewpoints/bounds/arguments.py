"""Checks on the counts and confidences that bounds take."""

import math
from typing import Any

from fewpoints.spaces.parameters import is_whole, share


def log_risk_of(confidence: float, n_settings: int) -> float:
    """Return the logarithm of the chance of failure that each setting may take."""
    share("confidence", confidence)
    n_settings = check_count("n_settings", n_settings, lowest=1)
    return math.log1p(-confidence) - math.log(n_settings)


def check_count(name: str, value: Any, lowest: int = 0, highest: float = math.inf) -> int:
    """Return a whole number that must lie in that range, as an int, which cannot overflow."""
    if not (is_whole(value) and lowest <= int(value) <= highest):
        reach = f"{lowest} or more" if highest == math.inf else f"from {lowest} to n={highest}"
        raise ValueError(f"{name} must be a whole number, {reach}, not {value!r}.")
    return int(value)

"""The check on the sizes that datasets take."""

from typing import Any

from fewpoints.spaces.parameters import is_whole


def check_size(name: str, value: Any, lowest: int) -> int:
    """Return a whole number that must be at least that."""
    if not (is_whole(value) and value >= lowest):
        raise ValueError(f"{name} must be a whole number, {lowest} or more, not {value!r}.")
    return int(value)

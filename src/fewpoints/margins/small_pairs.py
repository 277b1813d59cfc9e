"""Many small problems in one compiled call, where Python would take longer than they do."""

from typing import NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array, kernel
from fewpoints.compiled.lanes import lane_count
from fewpoints.margins.block import NO_CAP, Block, duality_gap, noise_of, survey
from fewpoints.margins.newton_steps import newton_steps
from fewpoints.margins.pair_steps import first_allowance, pair_steps

_FEW_FREE = 48
_WIDTH = lane_count(np.float64)


class Attempts(NamedTuple):
    """For each problem: the weights of its rows, and so on. -1 steps marks a hard one."""

    weights: Array
    intercepts: Array
    gaps: Array
    n_steps: Array


@kernel
def attempt(
    gram: Array, errors: Array, caps: Array, spans: Array, tolerance: float, max_steps: int
) -> Attempts:
    """Give each problem a few pair steps for each of its rows.

    A row of ``spans`` holds the start and stop of the positive rows, then of the negative.
    """
    count, longest = len(spans), 0
    for problem in range(count):
        first, last, other_first, other_last = spans[problem]
        longest = max(longest, last - first + other_last - other_first)
    found = Attempts(
        np.zeros((count, longest)), np.zeros(count), np.zeros(count), np.zeros(count, np.intp)
    )
    for problem in range(count):
        first, last, other_first, other_last = spans[problem]
        n_positive = last - first
        size = n_positive + other_last - other_first
        own = gram if size == len(gram) else np.zeros((size, size + -size % _WIDTH))
        residuals, low, high = np.empty(size), np.zeros(size), np.zeros(size)
        own_errors = np.empty(size)
        for place in range(size):
            if place < n_positive:
                row = first + place
                residuals[place], high[place] = 1.0, caps[row]
            else:
                row = other_first + place - n_positive
                residuals[place], low[place] = -1.0, -caps[row]
            # The trace added makes a weight that has run to NO_CAP count as noise.
            own_errors[place] = abs(gram[row, row]) * errors[row] + 1e6 / NO_CAP
            if size < len(gram):
                _copy(gram[row, first:last], own[place])
                _copy(gram[row, other_first:other_last], own[place, n_positive:])
        weights = found.weights[problem, :size]
        block = Block(own, residuals, weights, low, high)
        n_steps = pair_steps(block, tolerance, min(first_allowance(size), max_steps))
        n_free = 0
        for place in range(size):
            n_free += low[place] < weights[place] < high[place]
        if n_free <= _FEW_FREE:
            # Finishing exactly costs next to nothing, and leaves no trace of the path taken.
            budget = size * (2000.0 + 4 * n_steps)
            n_steps += newton_steps(
                block, max(tolerance * 1e-6, 1e-12), budget, max_steps - n_steps
            )
        violation, level = survey(residuals, weights, low, high)
        noise = noise_of(weights, own_errors)
        is_solved = violation <= tolerance and noise <= tolerance
        found.intercepts[problem], found.n_steps[problem] = level, n_steps if is_solved else -1
        found.gaps[problem] = duality_gap(residuals, weights, low, high, level, noise)
    return found


@kernel
def _copy(source: Array, target: Array) -> None:
    for place in range(len(source)):
        target[place] = source[place]

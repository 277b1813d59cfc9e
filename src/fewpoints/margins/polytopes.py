"""The distance between two convex hulls in feature space, from few of their points.

The search holds a point ``x = sum(w phi(row))``, whose weights add up to 1 on the positive
rows and to -1 on the negative. Its length bounds the distance from above. The gap that
the two sets leave along it bounds the distance from below. Each round picks the rows that
narrow that gap most, and moves ``x`` towards them.

Every choice is the best row under a score that only picked rows determine, so deleting
rows that were never nominated changes nothing. The stable compression bound needs that.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.margins.block import Block
from fewpoints.margins.effort import Effort
from fewpoints.margins.pair_steps import pair_steps
from fewpoints.margins.working_set import Problem, Solver
from fewpoints.scans.products import kernel_block, require_finite
from fewpoints.scans.projections import Projected, Projections, shortlist
from fewpoints.scans.sample import Rows, Shards
from fewpoints.scans.workers import Workers
from fewpoints.spaces.kernels import Arithmetic
from fewpoints.spaces.parameters import share

VARIANTS = "gilbert", "pairwise", "corrective"
_EPSILON = float(np.finfo(np.float64).eps)
_BLOCK_BYTES = 2**27
G = dict(per=8, inner=0.25, cut=1.0)


class Hulls(NamedTuple):
    """Two sets of rows, and the means to compute on them."""

    shards: Shards[Projections]
    # Returns rows in tag order, encoded for the arithmetic.
    fetch: Callable[[Array], Rows]
    arithmetic: Arithmetic
    # The bound on the error of one kernel value, for rows of unit length.
    rounding: float
    workers: Workers


class Aim(NamedTuple):
    """Stop when ``lower >= (1 - epsilon) upper``, on the kernel plus I / (C weights)."""

    epsilon: float
    variant: str
    C: float = math.inf
    # Hulls nearer than this are taken to touch.
    atol: float = 0.0

    @classmethod
    def checked(cls, epsilon: Any, variant: Any, C: float = math.inf, atol: float = 0.0) -> "Aim":
        """Return the aim for a user's parameters."""
        if not isinstance(variant, str) or variant not in VARIANTS:
            raise ValueError(f"Unknown variant {variant!r}. Use {', '.join(VARIANTS)}.")
        return cls(share("epsilon", epsilon), variant, C, atol)


def _merged(lists: list[Projected], error: float, count: int) -> Projected:
    return lists[0] if len(lists) == 1 else shortlist(Projected.joined(lists), error, count)


class Search:
    """One search. Call ``step`` with its ``nominees``, or some of them, until ``is_over``."""

    # The tags of the rows that the search wants next, the most wanted first.
    nominees: Array
    lower: float
    upper: float

    def __init__(self, hulls: Hulls, aim: Aim) -> None:
        """Start from the first row of each side."""
        self._hulls, self._aim = hulls, aim
        seeds = _merged(hulls.shards.scan(Projections.first_rows), 0.0, 1)
        # The tags of all rows that have had any effect.
        self.counted: set[int] = set(seeds.tags.tolist())
        # The picked rows in tag order, with their products.
        self._own = seeds.take(seeds.tags.argsort())
        self.picked, self.weights = hulls.fetch(seeds.tags), self._own.signs
        self.n_steps, self.is_stuck, self.is_indefinite = 0, False, False
        # Added to the diagonal of a kernel that proves indefinite, to give it a margin again.
        self._shift = 0.0
        self._recompute()

    @property
    def touches(self) -> bool:
        """Whether the hulls are within ``atol``, or within rounding, of each other."""
        return self.lower == 0 and (self.upper <= self._aim.atol or self._is_lost)

    @property
    def is_accurate(self) -> bool:
        return self.lower > 0 and self.lower >= (1 - self._aim.epsilon) * self.upper

    @property
    def is_over(self) -> bool:
        return self.is_accurate or self.touches or self.is_stuck

    def rule(self) -> tuple[Array, float]:
        """Return the weights and the intercept of the plane between the hulls."""
        if self.lower > 0:
            level = (self._least[0] - self._least[1]) / 2
        else:
            level = float(np.abs(self.weights) @ self._own.products) / 2
        scale = 0.0 if self._is_lost else 2 / self._squared
        return scale * self.weights, -scale * level

    def step(self, tags: Array) -> None:
        """Pick some of the nominees, and move."""
        before = self._squared
        if len(tags):
            new = self._waiting.take(
                slice(len(tags)) if tags is self.nominees else np.isin(self.nominees, tags)
            )
            own = Projected.joined([self._own, new])
            order = own.tags.argsort()
            self._own, self.picked = own.take(order), self._hulls.fetch(own.tags)
            self.weights = np.concatenate([self.weights, np.zeros(len(tags))])[order]
        self.n_steps += 1
        shift = self._shift
        if self._aim.variant == "corrective":
            self._correct()
        else:
            self._walk()
        if not (len(tags) or self._squared < before or self._shift > shift):
            self.is_stuck = True
        if self.is_over:
            self.settle()

    def settle(self) -> None:
        """Clear the rounding that small moves have piled up, so that the bounds are proven."""
        if self._has_drifted:
            self._recompute()

    def _ridge(self) -> Array:
        return 1 / (self._aim.C * self.picked.weights) + self._shift  # type: ignore[no-any-return]

    def _correct(self) -> None:
        """Find the nearest points of the picked rows' hulls, as a hard-margin SVM."""
        hulls, own, scale = self._hulls, self._own, 2 / self._squared
        problem = Problem(
            self.picked.examples, own.signs, np.full(len(own.tags), np.inf), self._ridge()
        )
        tolerance = min(self._aim.epsilon * G["inner"], 0.1)
        effort = Effort(10**7, lambda _: None)
        solver = Solver(problem, hulls.arithmetic, tolerance, effort, _BLOCK_BYTES, hulls.workers)
        solver.weights, solver.residuals = scale * self.weights, own.signs - scale * own.products
        solution, shift = solver.solve(), self._shift
        self.weights = solution.weights
        self._recompute()
        self.is_stuck = solution.ending != "converged" and self._shift == shift

    def _walk(self) -> None:
        """Take one step along a line, at the cost of two kernel columns."""
        own, weights, hulls = self._own, self.weights, self._hulls
        margins, sides = own.signs * own.products, (own.signs > 0, own.signs < 0)
        moves = [np.where(side, margins, np.inf).argmin() for side in sides]
        if self._aim.variant == "pairwise":
            # Weight goes from the farthest row to the nearest, on the side where they differ most.
            away = [np.where(side & (weights != 0), margins, -np.inf).argmax() for side in sides]
            side = np.argmax(margins[away] - margins[moves])
            moves = [moves[side], away[side]]
        places = np.unique(moves)
        rows = self.picked.take(places)
        gram = kernel_block(hulls.arithmetic, rows.examples, rows.examples, hulls.workers)
        gram[:, : len(places)] += np.diag(self._ridge()[places])
        signs, products = own.signs[places], own.products[places]
        if self._aim.variant == "pairwise":
            keep, moved = 1.0, weights[places]
            limits = np.minimum(signs, 0), np.maximum(signs, 0)
            pair_steps(Block(gram, -products, moved, *limits), 0.0, 1)
            changes = moved - weights[places]
        else:
            # Gilbert: the point nearest the origin between x and the best vertex v.
            overlap = signs @ products
            apart = self._squared - 2 * overlap + signs @ gram[:, :2] @ signs
            gain = max(self._squared - overlap, 0)
            stride = gain / apart if gain < apart else float(gain > 0)
            keep, changes = 1 - stride, stride * signs
        self.weights = keep * weights
        self.weights[places] += changes
        self._has_drifted = True
        self._scan(keep, rows, changes)

    def _recompute(self) -> None:
        sizes, is_positive = np.abs(self.weights), self._own.signs > 0
        totals = np.where(is_positive, sizes[is_positive].sum(), sizes[~is_positive].sum())
        self.weights, self._has_drifted = self.weights / totals, False
        self._scan(0.0, self.picked, self.weights)

    def _scan(self, keep: float, references: Rows, changes: Array) -> None:
        """Bring all products up to date, and from them the bounds and the nominees."""
        weights, n_support = self.weights, np.count_nonzero(self.weights)
        reach = float(np.abs(weights) @ self._own.lengths)
        error = reach * (self._hulls.rounding + 2 * (n_support + 8) * _EPSILON)
        count = 1 + n_support // G["per"] if self._aim.variant == "corrective" else 1
        parts = self._hulls.shards.scan(
            Projections.move, keep, references, changes, self.picked.tags, error, count
        )
        listed = _merged(parts, error, count)
        require_finite(listed.products)
        places = listed.is_picked.nonzero()[0]
        products = listed.products[places[listed.tags[places].argsort()]]
        self._note_if_indefinite(float(weights @ products), reach, error)
        self._own = self._own._replace(products=products + self._ridge() * weights)
        self._measure(listed.take(slice(len(places), None)), reach, error)

    def _note_if_indefinite(self, squared: float, reach: float, error: float) -> None:
        # With no ridge, a trace below zero may only be a kernel that was computed in float32.
        if squared < -reach * (4 * error if self._aim.C < math.inf else 4 * error + 1e-6 * reach):
            self.is_indefinite = True
            deficit = -squared / float(self.weights @ self.weights)
            if self._ridge().min() < 2 * deficit:
                self._shift = 4 * deficit

    def _measure(self, others: Projected, reach: float, error: float) -> None:
        own = self._own
        self._squared = float(self.weights @ own.products)
        slack = 2 * error * reach + (len(own.tags) + 8) * _EPSILON * abs(self._squared)
        self._is_lost = self._squared <= 4 * slack
        self.upper = math.sqrt(max(self._squared, 0) + slack)
        own_margins, margins = own.assured(error), others.assured(error)
        bars = [own_margins[own.signs == sign].min() for sign in (1, -1)]
        sides = others.signs > 0, others.signs < 0
        self._least = [
            margins[side].min(initial=bar) for side, bar in zip(sides, bars, strict=True)
        ]
        gap = float(sum(self._least))
        self.lower = min(gap / self.upper, self.upper) if gap > 0 and not self._is_lost else 0.0

        # Each side's nearest row sets the lower bound, so it is nominated even at the end.
        shortfalls = np.where(sides[0], *bars) - margins
        is_nearest = np.ones(len(margins), bool)
        is_nearest[1:] = others.signs[1:] != others.signs[:-1]
        is_wanted = is_nearest & (shortfalls > 0)
        if not self.is_accurate:
            is_wanted |= shortfalls > G["cut"] * self._aim.epsilon * self._squared / 2
        wanted = is_wanted.nonzero()[0]
        self._waiting = others.take(wanted[np.lexsort((others.tags[wanted], -shortfalls[wanted]))])
        self.nominees = self._waiting.tags
        self.counted.update(self.nominees.tolist())

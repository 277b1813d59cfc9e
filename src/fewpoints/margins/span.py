"""Choosing a few rows, and a margin rule over the similarities to them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewpoints import budgets
from fewpoints.budgets import Budget, Split, Trial
from fewpoints.compiled.jit import Array
from fewpoints.margins.calibration import calibrate
from fewpoints.margins.span_basis import Basis, Setting, least_missed, most_useful
from fewpoints.margins.span_rule import Examples, H, Rule
from fewpoints.scans.raw_values import RawValues
from fewpoints.scans.sample import Rows
from fewpoints.scans.workers import Workers
from fewpoints.spaces.similarity import Similarity

H.update(
    rows=6000,
    per=16,
    short=4,
    cands=12,
    grow=1.35,
    swaps=4,
    swap=0.15,
    steps=2,
    act=0.5,
    g0=1.0,
    C0=10.0,
    tune=2.2,
    gstep=1.7,
    cstep=5,
    tsteps=3,
    final=2e-3,
)


class SpanModel(NamedTuple):
    """Scores are ``similarities(raw / unit, gamma) @ coefficients.T + intercepts``."""

    kept: Rows
    coefficients: Array
    intercepts: Array
    unit: float
    setting: Setting
    sharpness: float
    trials: list[Trial]


class _Stage(NamedTuple):
    kept: Array
    coefficients: Array
    setting: Setting
    sharpness: float


class _Learner:
    """A basis and its rule, fitted to the rows that have weight."""

    def __init__(self, basis: Basis, weights: Array, setting: Setting, is_greedy: bool) -> None:
        self.basis, self.weights, self.is_greedy = basis, weights, is_greedy
        self._random = np.random.default_rng(basis.rows.tag_order[:8])
        self.restart(setting, np.zeros((basis.rows.labels.max() + 1, 1)))
        self.rule.improve(2, 1e-2)

    def restart(self, setting: Setting, coefficients: Array) -> None:
        """Go on from other weights, for another setting or basis."""
        basis, self.setting = self.basis, setting
        basis.use(setting.gamma)
        examples = Examples(basis.features, basis.rows.labels, setting.C * self.weights)
        self.rule = Rule(examples, basis.penalty(), coefficients, basis.values.workers)

    def _candidates(self, count: int) -> Array:
        """Draw rows that are not kept: by weight, and half of them from inside the margin."""
        chances = self.weights / self.weights.sum()
        inside = self.rule.terms().rows
        if self.is_greedy and len(inside):
            chances[inside] += H["act"] / (1 - H["act"]) * chances[inside] / chances[inside].sum()
        # Rows without weight come last, for a budget that needs them.
        keys = self._random.exponential(size=len(chances)) / (chances + 1e-200)
        keys[self.basis.kept] = np.inf
        count = min(count, len(keys) - len(self.basis.kept))
        return keys.argpartition(count - 1)[:count]

    def grow(self, count: int) -> None:
        """Keep that many more rows."""
        if self.is_greedy:
            wanted = min(
                H["cands"] * count,
                max(np.count_nonzero(self.weights) - len(self.basis.kept), count),
            )
            new = most_useful(self.basis, self.rule, self._candidates(wanted), count)
        else:
            new = self._candidates(count)
        self.basis.add(new)
        self.restart(self.setting, np.pad(self.rule.coefficients, ((0, 0), (0, count))))
        self.rule.improve(H["steps"], 1e-2)

    def shrink(self, count: int) -> None:
        """Drop the rows that are least missed."""
        stays, coefficients = least_missed(self.rule, count)
        places = self.basis.retain(stays)
        self.restart(self.setting, coefficients[:, np.append(0, 1 + places)])
        self.rule.improve(H["steps"], 1e-2)

    def judge(self, split: Split) -> tuple[Trial, float]:
        """Return how the rule does on the held-out rows, and its sharpness."""
        scores = self.rule.scores[split.judges]
        sharpness, chances = calibrate(scores, split.labels, split.shares)
        own = chances[np.arange(len(chances)), split.labels]
        # One less half the Brier score, whose changes are about as large as the accuracy's.
        confidences = 0.5 + own - np.einsum("ij,ij->i", chances, chances) / 2
        return split.trial(
            len(self.basis.kept), scores.argmax(axis=1) == split.labels, confidences
        ), sharpness

    def tune(self, split: Split, steps: list[Setting]) -> None:
        """Multiply the setting by each step, or divide it, for as long as that helps."""
        self.rule.improve(H["tsteps"], 3e-3)
        best = self.judge(split)[0].confidence, self.setting, self.rule.coefficients
        for step in steps:
            for power in (1, -1):
                start = best
                for _ in range(3):
                    gamma, C = best[1]
                    self.restart(Setting(gamma * step.gamma**power, C * step.C**power), best[2])
                    self.rule.improve(2 * H["tsteps"], 1e-2)
                    confidence = self.judge(split)[0].confidence
                    if not confidence > best[0] + 5e-5:
                        break
                    best = confidence, self.setting, self.rule.coefficients
                if best is not start:
                    break
        self.restart(*best[1:])


def _first_gamma(similarity: Similarity, values: RawValues) -> float:
    if not similarity.is_decay:
        return float(1 / np.quantile(values.typical, 0.9))
    near, middle = np.quantile(values.typical, [0.02, 0.5])
    # Where all distances are alike, only their differences matter.
    return float(H["g0"] / max(middle - near, middle / 20))


def fit_span(
    rows: Rows,
    similarity: Similarity,
    budget: Budget,
    given: tuple[float | None, float | None],
    is_greedy: bool,
    workers: Workers,
    progress: Callable[[float], None],
) -> SpanModel:
    """Grow a basis, judging sizes and settings on held-out rows; then finish on all rows.

    ``given`` holds gamma and C, or None for each that is to be chosen.
    """
    capacity = math.ceil(budget.size * (1 + H["swap"]))
    rows = budgets.working_sample(
        rows, max(budget.n_bytes / (10 * capacity + 24 * (rows.labels.max() + 1)), 4 * capacity)
    )
    values, split = RawValues(similarity.raw, rows.examples, rows.tag_order, workers), Split(rows)
    gamma, C = given
    steps = [Setting(H["gstep"], 1)] * (gamma is None and similarity.has_gamma) + [
        Setting(1, H["cstep"])
    ] * (C is None)
    setting = Setting(
        _first_gamma(similarity, values) if gamma is None else gamma * values.unit,
        H["C0"] / rows.weights.mean() if C is None else C,
    )
    basis = Basis(rows, similarity, values, capacity)
    learner = _Learner(basis, split.training_weights, setting, is_greedy)
    stages, trials = [], []
    tuned_at = 8 / H["tune"]
    for size in budgets.sizes_up_to(min(4, budget.size), budget.size, H["grow"]):
        learner.grow(size - len(basis.kept))
        if steps and (size == budget.size or tuned_at * H["tune"] <= size <= budget.size / 1.5):
            learner.tune(split, steps)
            tuned_at = size
        trial, sharpness = learner.judge(split)
        trials.append(trial)
        stages.append(_Stage(basis.kept, learner.rule.coefficients, learner.setting, sharpness))
        progress(0.6 * size / budget.size)
        if budget.is_automatic and budgets.has_levelled_off(trials):
            break

    stage = stages[budgets.best_size(trials) if budget.is_automatic else -1]
    basis.retain(np.arange(len(basis.kept)) < len(stage.kept))
    learner.weights = rows.weights
    learner.restart(stage.setting, stage.coefficients)
    learner.rule.improve(H["steps"], 1e-2)
    spare = min(
        math.ceil(len(stage.kept) * H["swap"]),
        len(rows) - len(stage.kept),
        capacity - len(stage.kept),
    )
    for turn in range(H["swaps"] if is_greedy and spare else 0):
        learner.grow(spare)
        learner.shrink(spare)
        progress(0.6 + 0.4 * (turn + 1) / H["swaps"])
    learner.rule.improve(20, H["final"])
    coefficients = learner.rule.coefficients
    intercepts = coefficients[:, 0] - coefficients[:, 1:] @ basis.means
    return SpanModel(
        rows.take(basis.kept),
        coefficients[:, 1:],
        intercepts,
        values.unit,
        stage.setting,
        stage.sharpness,
        trials,
    )

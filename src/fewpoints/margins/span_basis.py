"""The kept rows of a span rule: their stored features, and which to add or drop."""

from typing import NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array, kernel
from fewpoints.margins.span_rule import JITTER, WIDTH, Examples, H, Rule, inverse, products
from fewpoints.scans.raw_values import RawValues
from fewpoints.scans.sample import Rows
from fewpoints.scans.tiles import cut_rows
from fewpoints.spaces.similarity import Similarity


class Setting(NamedTuple):
    # For raw values in their unit.
    gamma: float
    C: float


class Basis:
    """All rows' similarities to the kept rows, less each column's mean, after a constant."""

    def __init__(
        self, rows: Rows, similarity: Similarity, values: RawValues, capacity: int
    ) -> None:
        self.rows, self.similarity, self.values = rows, similarity, values
        shape = len(rows), capacity + 1 + -(capacity + 1) % WIDTH
        self._raw, self.features = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self.features[:, 0] = 1
        self.kept, self.means, self._gamma = np.zeros(0, np.intp), np.zeros(0), np.nan
        self._probes = slice(None, None, len(rows) // 256 + 1)

    @property
    def _used(self) -> slice:
        return slice(1, 1 + len(self.kept))

    def add(self, new: Array) -> None:
        """Keep further rows."""
        columns, examples = (
            slice(1 + len(self.kept), 1 + len(self.kept) + len(new)),
            self.rows.examples,
        )
        self.values.of(examples, examples.take(new), self._raw[:, columns])
        self.kept, self.means = (
            np.append(self.kept, new),
            np.append(self.means, self._shape(columns)),
        )

    def retain(self, stays: Array) -> Array:
        """Drop the rows that are not flagged, and return the old places of the others."""
        places = np.arange(np.count_nonzero(stays))
        holes = (~stays[: len(places)]).nonzero()[0]
        places[holes] = len(places) + stays[len(places) :].nonzero()[0]
        for matrix in (self._raw, self.features):
            _move_columns(matrix, 1 + places[holes], 1 + holes)
        self.kept, self.means = self.kept[places], self.means[places]
        return places

    def use(self, gamma: float) -> None:
        """Shape the features for a gamma."""
        if gamma != self._gamma:
            self._gamma = gamma
            self.means = self._shape(self._used) if len(self.kept) else self.means

    def shaped(self, raw: Array) -> Array:
        return self.similarity.shaped(np.array(raw, order="C"), self._gamma)

    def _shape(self, columns: slice) -> Array:
        means = self.shaped(self._raw[self._probes, columns]).mean(axis=0)

        def fill(tile: slice) -> None:
            np.subtract(
                self.shaped(self._raw[tile, columns]), means, out=self.features[tile, columns]
            )

        self.values.workers.map(fill, cut_rows(len(self.rows), len(means), 8.0))
        return means  # type: ignore[no-any-return]

    def overlaps(self, rows: Array) -> Array:
        """Return the penalty between rows' features and the kept ones', the constant first."""
        overlaps = np.zeros((len(rows), 1 + len(self.kept)))
        if self.similarity.is_definite:
            overlaps[:, 1:] = self.shaped(self._raw[rows, self._used])
        return overlaps

    def penalty(self) -> Array:
        """Return R: the norm of feature space where there is one, and else a plain ridge."""
        overlaps = self.overlaps(self.kept)[:, 1:]
        penalty = np.zeros((1 + len(self.kept),) * 2)
        penalty[1:, 1:] = (overlaps + overlaps.T) / 2
        diagonal = penalty.ravel()[:: len(penalty) + 1]
        diagonal += 1e-5 * diagonal + (0 if self.similarity.is_definite else 1)
        diagonal[0] = 1e-3
        return penalty


@kernel
def _move_columns(matrix: Array, sources: Array, targets: Array) -> None:
    for row in range(len(matrix)):
        for place in range(len(sources)):
            matrix[row, targets[place]] = matrix[row, sources[place]]


def most_useful(basis: Basis, rule: Rule, candidates: Array, count: int) -> Array:
    """Return candidates, each in turn the one that would lower the objective most."""
    terms, size, workers = rule.terms(), len(rule.penalty), basis.values.workers
    rows, curvatures = rule.curvatures(terms, max(H["rows"], H["per"] * size))
    if not len(rows):
        return candidates[:count]
    examples, roots = basis.rows.examples, np.sqrt(curvatures, dtype=np.float32)[:, None]
    new = basis.shaped(basis.values.of(examples.take(rows), examples.take(candidates)))
    new -= new[:: len(new) // 256 + 1].mean(axis=0)
    new *= roots
    old = basis.features[rows, :size] * roots
    pulls = (
        _pulls(rule.scores, rule.examples, rows)
        * np.float32((len(terms.rows) / len(rows)) / 1)
        / roots
    )
    overlaps, inverted = basis.overlaps(candidates), inverse(rule.hessian(old))
    cross = products(new, old, workers) + overlaps
    mixtures = cross @ inverted
    # What the kept rows can already do for these rows is taken out of both.
    old_slopes = products(old, pulls, workers) - rule.penalty @ rule.coefficients.T
    slopes = products(new, pulls, workers) - overlaps @ rule.coefficients.T - mixtures @ old_slopes
    bends = np.einsum("ij,ij->j", new, new).astype(np.float64)
    floors = 4 * JITTER * bends + 1e-5
    rest = np.maximum(bends + 1 - np.einsum("ij,ij->i", mixtures, cross), 0) + floors

    short = np.argsort(-np.square(slopes).sum(axis=1) / rest, kind="stable")[
        : H["short"] * count + 16
    ]
    new, among = new[:, short], np.eye(len(short))
    if basis.similarity.is_definite:
        chosen = examples.take(candidates[short])
        among = basis.shaped(basis.values.of(chosen, chosen))
    schur = products(new, new, workers) + among - mixtures[short] @ cross[short].T
    return candidates[short[_forward(schur, floors[short], slopes[short], min(count, len(short)))]]


@kernel
def _pulls(scores: Array, examples: Examples, rows: Array) -> Array:
    """Return half the loss's negative gradient with respect to each row's scores."""
    _, labels, weights = examples
    pulls = np.zeros((len(rows), scores.shape[1]), np.float32)
    for place, row in enumerate(rows):
        own = labels[row]
        for rival in range(scores.shape[1]):
            if rival != own:
                hinge = weights[row] * max(scores[row, rival] - scores[row, own] + 1, 0)
                pulls[place, rival] = -hinge
                pulls[place, own] += hinge
    return pulls


@kernel
def _forward(schur: Array, floors: Array, slopes: Array, count: int) -> Array:
    """Pick by a Cholesky factorisation, whose pivot is the greatest gain."""
    size = len(schur)
    factor, picks = np.empty((count, size)), np.empty(count, np.intp)
    rest, is_free = np.empty(size), np.ones(size, np.bool_)
    for each in range(size):
        rest[each] = schur[each, each]
    for turn in range(count):
        best, most = -1, -1.0
        for each in range(size):
            gain = 0.0
            for label in range(slopes.shape[1]):
                gain += slopes[each, label] ** 2
            gain /= max(rest[each], 0) + floors[each]
            if is_free[each] and (best < 0 or gain > most):
                best, most = each, gain
        picks[turn], is_free[best] = best, False
        root, row = np.sqrt(max(rest[best], 0) + floors[best]), factor[turn]
        for each in range(size):
            row[each] = schur[best, each] / root
        for earlier in range(turn):
            share = factor[earlier, best] / root
            for each in range(size):
                row[each] -= share * factor[earlier, each]
        for each in range(size):
            if is_free[each]:
                rest[each] -= row[each] ** 2
                for label in range(slopes.shape[1]):
                    slopes[each, label] -= row[each] * slopes[best, label] / root
    return picks


def least_missed(rule: Rule, count: int) -> tuple[Array, Array]:
    """Flag all but that many kept rows, and return the weights that make up for those."""
    coefficients = np.ascontiguousarray(rule.coefficients.T)
    stays = _backward(np.ascontiguousarray(rule.inverse_hessian(rule.terms())), coefficients, count)
    return stays[1:], coefficients.T


@kernel
def _backward(inverted: Array, coefficients: Array, count: int) -> Array:
    size = len(inverted)
    stays, column = np.ones(size, np.bool_), np.empty(size)
    for _ in range(count):
        worst, least = -1, np.inf
        for each in range(1, size):
            loss = 0.0
            for label in range(coefficients.shape[1]):
                loss += coefficients[each, label] ** 2
            loss /= abs(inverted[each, each])
            if stays[each] and (worst < 0 or loss < least):
                worst, least = each, loss
        stays[worst] = False
        for each in range(size):
            column[each] = inverted[worst, each]
        for each in range(size):
            if stays[each]:
                share = column[each] / column[worst]
                for label in range(coefficients.shape[1]):
                    coefficients[each, label] -= share * coefficients[worst, label]
                for other in range(size):
                    inverted[each, other] -= share * column[other]
    return stays

"""Turning scores into probabilities with one temperature, which keeps their order."""

import numpy as np
from scipy import special

from fewpoints.compiled.jit import Array


def probabilities(scores: Array, sharpness: float) -> Array:
    """Return the softmax of the scores times the sharpness."""
    return special.softmax(sharpness * scores, axis=1)  # type: ignore[no-any-return]


def calibrate(scores: Array, labels: Array, shares: Array) -> tuple[float, Array]:
    """Return the sharpness of least log loss, and the probabilities that it gives.

    One further row is taken to be wrong, so that separable rows give a finite answer.
    """
    scores = scores - scores.max(axis=1, keepdims=True)
    doubt = 1 / (len(labels) + 2)
    runners_up = np.partition(scores, -2, axis=1)[:, -2]
    wanted = shares @ ((1 - doubt) * scores[np.arange(len(labels)), labels] + doubt * runners_up)
    sharpness = 2.0
    for _ in range(30):
        chances = np.exp(np.float32(sharpness) * scores)
        chances /= chances.sum(axis=1, keepdims=True)
        weighted = chances * scores
        means = weighted.sum(axis=1)
        bend = shares @ (np.einsum("ij,ij->i", weighted, scores) - means * means)
        step = (wanted - shares @ means) / max(bend, 1e-30)
        if abs(step) < 0.01 * sharpness or not 1e-3 < sharpness < 1e4:
            break
        sharpness = float(np.clip(sharpness + step, sharpness / 3, sharpness * 3))
    return sharpness, chances

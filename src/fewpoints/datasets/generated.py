"""Samples of series, point sets, histograms and strings. Each returns n independent X and y."""

from string import ascii_lowercase
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fewpoints.spaces.parameters import is_whole

Labelled = tuple[Any, NDArray[Any]]

_MONTHS = "january february march april june july august september october november december"
_CORNERS = {"triangle": 3, "square": 4, "ring": 24}


def _classes(n: int, count: int, random_state: Any) -> tuple[NDArray[Any], np.random.RandomState]:
    if not (is_whole(n) and n > 0):
        raise ValueError(f"n must be a whole number above 0, not {n!r}.")
    random = check_random_state(random_state)
    return random.randint(count, size=n), random


def shaped_series(n: int = 1500, random_state: Any = None) -> Labelled:
    """Return noisy series of 96 steps, each with a plateau, a rise or a fall at a random time.

    Examples
    --------
    >>> X, y = shaped_series(50, random_state=0)
    >>> X.shape, sorted(set(y.tolist()))
    ((50, 96), ['fall', 'plateau', 'rise'])
    """
    codes, random = _classes(n, 3, random_state)
    progress = (np.arange(96) - random.uniform(5, 35, (n, 1))) / random.uniform(20, 55, (n, 1))
    shapes = np.choose(codes[:, None], [np.ones_like(progress), progress, 1 - progress])
    heights = random.normal(5, 1, (n, 1)) * (abs(progress - 0.5) < 0.5)
    X = shapes * heights + random.normal(size=progress.shape)
    return X, np.array(["plateau", "rise", "fall"])[codes]


def outline_points(n: int = 1500, random_state: Any = None) -> Labelled:
    """Return sets of 20 to 50 points in the plane, scattered along a triangle, square or ring.

    Examples
    --------
    >>> X, y = outline_points(50, random_state=0)
    >>> len(X), X[0].shape[1]
    (50, 2)
    """
    codes, random = _classes(n, 3, random_state)
    labels, sets = np.array(list(_CORNERS))[codes], []
    for label in labels:
        count, turn = _CORNERS[label], random.uniform(0, 2 * np.pi)
        corners = np.exp(1j * (turn + 2 * np.pi * np.arange(count + 1) / count))
        places = random.uniform(0, count, random.randint(20, 51))
        points = np.interp(places, np.arange(count + 1), corners) * random.uniform(0.8, 1.2)
        sets.append(random.normal(np.column_stack([points.real, points.imag]), 0.05))
    return sets, labels


def topic_histograms(n: int = 1500, random_state: Any = None) -> Labelled:
    """Return counts in 64 bins. Each of four topics favours a few ranges, and totals vary widely.

    Examples
    --------
    >>> topic_histograms(50, random_state=0)[0].shape
    (50, 64)
    """
    codes, random = _classes(n, 4, random_state)
    phases = random.normal(0, 0.5, (n, 1))
    rates = np.exp(np.sin((codes[:, None] + 2) * np.linspace(0, np.pi, 64) + phases))
    counts = random.poisson(rates * np.exp(random.uniform(-1, 2, (n, 1))))
    counts[np.arange(n), rates.argmax(axis=1)] += 1  # No histogram may be empty.
    return counts, np.array([f"topic {letter}" for letter in "ABCD"])[codes]


def misspelt_words(n: int = 1500, random_state: Any = None) -> Labelled:
    """Return the names of months with one to three typing errors, and the names meant.

    Examples
    --------
    >>> X, y = misspelt_words(50, random_state=0)
    >>> len(X), isinstance(X[0], str)
    (50, True)
    """
    codes, random = _classes(n, len(_MONTHS.split()), random_state)
    labels, words = np.array(_MONTHS.split())[codes], []
    for word in labels.tolist():
        for _ in range(random.randint(1, 4)):
            place, letter = random.randint(len(word)), ascii_lowercase[random.randint(26)]
            typed = ("", letter, letter + word[place])[random.randint(3)]
            word = word[:place] + typed + word[place + 1 :]
        words.append(word)
    return words, labels

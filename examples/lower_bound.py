"""No learner's error can fall faster than the density constant over the number of rows.

For each sample size, the hard distribution is built anew to defeat that size. The labels have
no noise and the classes have a margin, yet error x n / mu stays level. Under one fixed
distribution, by contrast, the error soon vanishes.
"""

import numpy as np

from fewpoints import SVC, CondensedClassifier, bounds, datasets, geometry

TRIALS = 8


def errors(learner, mu, built_for, n):
    found = []
    for seed in range(TRIALS):
        hard = datasets.hard_distribution(mu, built_for, random_state=seed)
        found.append(hard.error(learner.fit(*hard.sample(n, random_state=seed))))
    return np.array(found)


nearest, svm = CondensedClassifier(random_state=0), SVC(kernel="linear", C=10)
print("  mu       n     floor  nearest rule       SVM  x n / mu  above floor  fixed distribution")
for mu in (70, 210):
    points = datasets.hard_distribution(mu, mu).points
    assert len(geometry.density_dimension(points).packing) == mu
    for n in (2 * mu, 8 * mu, 32 * mu):
        floor = bounds.error_floor(n, mu).error
        by_nearest, by_svm = errors(nearest, mu, n, n), errors(svm, mu, n, n)
        best = np.minimum(by_nearest, by_svm)
        assert best.mean() > floor
        print(
            f"{mu:4} {n:7} {floor:9.5f} {by_nearest.mean():13.5f} {by_svm.mean():9.5f} "
            f"{best.mean() * n / mu:9.3f} {np.mean(best > floor):12.0%} "
            f"{errors(nearest, mu, mu, n).mean():19.5f}"
        )

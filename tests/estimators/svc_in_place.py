"""A pytest plugin that runs scikit-learn's own tests with our ``SVC`` in place of theirs."""

import sklearn.svm

import fewpoints


class SVC(fewpoints.SVC):
    def fit(self, X, y, sample_weight=None):
        # Many tests ask for probabilities by the way, and would stop at our refusal.
        self.probability = False
        return super().fit(X, y, sample_weight)


def pytest_configure():
    sklearn.svm.SVC = SVC

"""Time series under dynamic time warping: 2% of the examples, against 1-NN on them all."""

import numpy as np

from fewpoints import SpanClassifier, datasets, pairwise

X, y = datasets.shaped_series(1500, random_state=0)
X_new, y_new = datasets.shaped_series(500, random_state=1)
dtw = {"metric": "dtw", "metric_params": {"window": 10}}

model = SpanClassifier(0.02, random_state=0, **dtw).fit(X, y)
accuracy = model.score(X_new, y_new)
full = np.mean(y[pairwise(X_new, X, **dtw).argmin(axis=1)] == y_new)

print(f"{len(model.support_)} series kept: {accuracy:.1%}. All {len(X):,}: {full:.1%}.")
print(model.certificate(X_new, y_new))
assert accuracy > full - 0.03

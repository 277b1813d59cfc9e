"""Histograms of very different totals: find the distance that suits them, and then fit."""

from fewpoints import SpanClassifier, datasets, diagnose

X, y = datasets.topic_histograms(1500, random_state=0)
X_new, y_new = datasets.topic_histograms(500, random_state=1)

accuracies = {name: diagnose(X, y, metric=name).accuracy for name in ("euclidean", "jensenshannon")}
for name, accuracy in accuracies.items():
    print(f"Under {name}, the nearest other row is right on {accuracy:.1%}.")

best = max(accuracies, key=accuracies.get)
model = SpanClassifier(20, metric=best, random_state=0).fit(X, y)
print(model.certificate(X_new, y_new))  # Unseen rows need not pay for the choice of distance.
assert model.score(X_new, y_new) > 0.9

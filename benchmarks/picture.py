"""Draw the README's picture: ``python -m benchmarks.picture docs/picture.png``."""

import sys

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from fewpoints import SpanClassifier, plot


def main() -> None:
    X, X_new, y, y_new = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = SpanClassifier(40, random_state=0).fit(X, y)
    figure = Figure((10, 3.8), layout="constrained")
    left, right = figure.subfigures(1, 2)
    baseline = KNeighborsClassifier(1).fit(X, y).score(X_new, y_new)
    plot.accuracy_by_size(
        model, left.subplots(), accuracy=model.score(X_new, y_new), baseline=baseline
    )
    left.suptitle(f"Handwritten digits: {len(X):,} to learn from")
    right.suptitle(f"The {len(model.support_)} that the model keeps")
    kept = model.prototypes_[model.prototype_labels_.argsort()]
    for ax, digit in zip(right.subplots(5, 8).flat, kept, strict=True):
        ax.imshow(digit.reshape(8, 8), cmap="gray_r")
        ax.set_axis_off()
    figure.savefig(sys.argv[1], dpi=90)


if __name__ == "__main__":
    main()

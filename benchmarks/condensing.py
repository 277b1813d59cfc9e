"""``CondensedClassifier`` on real tables. Sizes and accuracies are means over seeds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from imblearn.under_sampling import CondensedNearestNeighbour
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import data
from benchmarks.harness import Row, against, duration, geometric_mean, race, require
from fewpoints import CondensedClassifier, batched, pairwise

_PEER = "imbalanced-learn"
SEEDS = range(10)
# What a plain FCNN keeps; the target is at most 5% more.
TRIAL_KEPT = {
    "letter": 2858,
    "usps": 889,
    "shuttle": 118,
    "ijcnn1": 3608,
    "mnist": 6404,
    "skin": 298,
}
CERTIFICATES = {"pendigits": 0.06, "usps": 0.15, "ijcnn1": 0.09, "shuttle": 0.005}


def _forced_errors(X: Any, y: Any) -> int:
    """Count the rows that equal rows with a more common label."""
    _, groups = np.unique(X, axis=0, return_inverse=True)
    votes = np.zeros((groups.max() + 1, y.max() + 1), int)
    np.add.at(votes, (groups, y), 1)
    return int(len(y) - votes.max(axis=1).sum())


def _summary(
    name: str, split: data.Split, seeds: range = SEEDS, **options: Any
) -> dict[str, float]:
    X, y, X_test, y_test = split
    models = [CondensedClassifier(random_state=seed, **options) for seed in seeds]
    seconds = [race({"": lambda m=model: m.fit(X, y)}, rounds=1)[""].seconds for model in models]
    forced = _forced_errors(X, y)
    for model in models:
        require(np.count_nonzero(model.predict(X) != y) == forced, f"training errors on {name}")
    return {
        "kept": np.mean([len(model.support_) for model in models]),
        "seconds": np.median(seconds),
        "accuracy": np.mean([model.score(X_test, y_test) for model in models]),
        "bound": np.mean([model.certificate().error_bound for model in models]),
    }


def _distances_per_pair(X: Any, y: Any) -> float:
    """Count the distances of one fit, as a multiple of rows x kept."""
    sizes = []

    def counting(A: Any, B: Any) -> Any:
        sizes.append(len(A) * len(B))
        return pairwise(A, B, metric="euclidean", n_jobs=1)

    model = CondensedClassifier(metric=batched(counting), random_state=0).fit(X, y)
    return sum(sizes) / (len(X) * len(model.support_))


def _warm_up(split: data.Split, **options: Any) -> None:
    CondensedClassifier(random_state=0, **options).fit(split.X[::20], split.y[::20])


def default_fit() -> Iterator[Row]:
    for name in [*TRIAL_KEPT, "pendigits", "a9a"]:
        split = data.vectors(name)
        _warm_up(split)
        found = _summary(name, split, range(3) if name == "mnist" else SEEDS)
        full = KNeighborsClassifier(1).fit(split.X, split.y).score(split.X_test, split.y_test)
        most = int(1.05 * TRIAL_KEPT[name]) if name in TRIAL_KEPT else None
        step = len(split.X) // 8000 + 1  # Counting is slow, so it uses a part of the rows.
        distances = _distances_per_pair(split.X[::step], split.y[::step])
        yield {
            "set": name,
            "rows": f"{len(split.X):,}",
            "kept": f"{found['kept']:,.0f}",
            "kept, target": against(found["kept"], most, "{:,}", at_most=True)["target"],
            "fit": duration(found["seconds"]),
            "accuracy": f"{found['accuracy']:.3f}",
            "full 1-NN": f"{full:.3f}",
            "distances / (rows x kept)": f"{distances:.3f}",
            "certificate": f"{found['bound']:.4f}",
        } | against(found["bound"], CERTIFICATES.get(name), "{:g}", at_most=True)


def _kept_rows(method: str, X: Any, y: Any) -> Any:
    if method != _PEER:
        return CondensedClassifier(method, random_state=0).fit(X, y).support_
    sampler = CondensedNearestNeighbour(random_state=0)
    sampler.fit_resample(X, y)
    return sampler.sample_indices_


def against_peer() -> Iterator[Row]:
    ratios = []
    for name, size in (("banana", None), ("magic", 4000)):
        X, y = (part[:size] for part in data.vectors(name)[:2])
        timings = race(
            {method: partial(_kept_rows, method, X, y) for method in ("fcnn", "hart", _PEER)}
        )
        row: Row = {"set": name, "rows": f"{len(X):,}"}
        for method, (seconds, kept) in timings.items():
            errors = np.count_nonzero(y[kept][cdist(X, X[kept]).argmin(axis=1)] != y)
            require(method == _PEER or errors == _forced_errors(X, y), f"{method}, {name}")
            row[f"{method}: time, kept, errors"] = f"{duration(seconds)}, {len(kept):,}, {errors}"
        ratios.append(timings[_PEER].seconds / timings["fcnn"].seconds)
        yield row | {"speed-up": f"{ratios[-1]:,.0f}x", "target": ""}
    mean = geometric_mean(ratios)
    yield {"set": "geometric mean", "speed-up": f"{mean:,.0f}x"} | against(mean, 200, "{:g}x")


def pruning() -> Iterator[Row]:
    shares = []
    for name in ("letter", "usps", "shuttle", "ijcnn1", "pendigits", "skin"):
        split = data.vectors(name)
        _warm_up(split, prune=True)
        plain, pruned = (_summary(name, split, range(3), prune=prune) for prune in (False, True))
        shares.append(pruned["kept"] / plain["kept"])
        loss = plain["accuracy"] - pruned["accuracy"]
        yield {
            "set": name,
            "kept": f"{plain['kept']:,.0f}",
            "pruned": f"{pruned['kept']:,.0f}",
            "fewer": f"{1 - shares[-1]:.0%}",
            "fit": duration(pruned["seconds"]),
            "certificate": f"{pruned['bound']:.3f}",
            "accuracy": f"{pruned['accuracy']:.3f}",
            "accuracy lost": f"{loss:.3f}",
        } | against(loss, 0.02, "{:g} lost", at_most=True)
    fewer = 1 - geometric_mean(shares)
    yield {"set": "geometric mean", "fewer": f"{fewer:.0%}"} | against(fewer, 0.25, "{:.0%} fewer")


def other_methods() -> Iterator[Row]:
    for name in ("letter", "usps", "shuttle", "ijcnn1", "pendigits", "skin"):
        split = data.vectors(name)
        row: Row = {"set": name, "distinct rows": f"{len(np.unique(split.X, axis=0)):,}"}
        for method in ("hart", "net", "hierarchical"):
            _warm_up(split, method=method)
            found = _summary(name, split, range(1), method=method)
            cells = f"{found['kept']:,.0f}, {duration(found['seconds'])}, {found['accuracy']:.3f}"
            row[f"{method}: kept, fit, accuracy"] = cells
        yield row

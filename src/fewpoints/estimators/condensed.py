"""A nearest-neighbour classifier that keeps only the rows it needs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewpoints.condensing import METHODS, NOISY_METHODS, Selection, condense, condense_noisy
from fewpoints.condensing.noisy import NoisySelection, Step
from fewpoints.estimators.certificate import BoundName, Evidence
from fewpoints.estimators.nearest_rule import Choice, NearestRule
from fewpoints.estimators.progress import kept_counter
from fewpoints.scans.sample import Rows, Sample
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Space
from fewpoints.spaces.parameters import flag


class CondensedClassifier(NearestRule):
    """Keep enough examples for the nearest of them to label every training row right.

    One exception is forced: equal rows with different labels take their majority label.
    For noisy labels, ``"srm"`` and ``"optinet"`` trade training errors for far fewer rows.

    Parameters
    ----------
    method : {"fcnn", "hart", "net", "hierarchical", "srm", "optinet"}, default="fcnn"
        ``"fcnn"`` adds mislabelled rows in rounds, and ``"hart"`` one at a time.
        ``"net"`` keeps a net at the margin between classes, and ``"hierarchical"``
        nested nets; on real data those two keep most rows.
        ``"srm"`` removes the fewest rows that leave a margin, and keeps a net of the rest.
        ``"optinet"`` keeps a net of all rows, with each cell's majority label. Both take
        the scale with the least error bound.
    metric : str or callable, default="euclidean"
        As in :func:`fewpoints.pairwise`. No triangle inequality is needed.
    metric_params : dict, optional
    prune : bool, default=False
        Then drop and swap kept rows, for a smaller model with a looser certificate.
    class_weight : dict or "balanced", optional
        Multiplies ``sample_weight``.
    random_state : int or RandomState, optional
        Seeds the order in which rows come first and win ties.
    n_jobs : int, optional
        The number of threads: by default all cores, or one for a Python function.
        It never changes the result.
    verbose : int, default=0
        Show progress on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_kept,)
        The kept rows' indices in the training data, in the order in which they win ties.
    prototypes_ : array, CSR matrix or list of n_kept examples
        Those rows.
    prototype_labels_ : ndarray of shape (n_kept,)
        The labels that they give: their own, except under ``"optinet"``.
    suspects_ : ndarray of shape (n_errors,)
        The indices of the training rows that the model mislabels.
    margin_ : float
        For ``"srm"`` and ``"optinet"``, the scale chosen.
    path_ : dict of ndarray
        For those, each "margin" tried, with its rows "removed" and "kept", its "errors", and
        its "bound" at 95% confidence, all before any pruning.

    Examples
    --------
    >>> words = ["cat", "cart", "card", "lemon", "melon", "lemons"]
    >>> model = CondensedClassifier(metric="levenshtein", random_state=0)
    >>> model.fit(words, ["c", "c", "c", "fruit", "fruit", "fruit"]).predict(["demon"]).tolist()
    ['fruit']
    >>> len(model.prototypes_)
    2
    """

    def __init__(
        self,
        method: str = "fcnn",
        *,
        metric: Any = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        prune: bool = False,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.metric = metric
        self.metric_params = metric_params
        self.prune = prune
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _choose(self, space: Space[Any], rows: Rows, workers: Workers) -> Choice:
        methods = *METHODS, *NOISY_METHODS
        if not isinstance(self.method, str) or self.method not in methods:
            raise ValueError(f"Unknown method {self.method!r}. Use {', '.join(methods)}.")
        pruned = flag("prune", self.prune)
        with kept_counter(self.verbose, len(rows)) as show:
            if self.method in NOISY_METHODS:
                net = condense_noisy(space, rows, self.method, pruned, workers, show)
                path = dict(
                    zip(Step._fields, map(np.array, zip(*net.path, strict=True)), strict=True)
                )
                return _choice(rows, net, "compression", net.bits, path_=path, margin_=net.margin)
            found = condense(Sample(space, rows, workers), self.method, pruned, show)
        # Balanced weights depend on every row, so deleting one could turn a vote.
        stable = found.preferent and self.class_weight != "balanced"
        return _choice(rows, found, "stable_compression" if stable else "compression", 0.0)


def _choice(
    rows: Rows, found: Selection | NoisySelection, bound: BoundName, bits: float, **attributes: Any
) -> Choice:
    counted, wrong, kept = map(rows.positions, (found.counted, found.mislabelled, found.kept.tags))
    evidence = Evidence.of(bound, rows.labels, counted, wrong, kept)._replace(bits=bits)
    return Choice(found.kept, evidence, {"suspects_": np.sort(rows.numbers[wrong]), **attributes})

"""A nearest-neighbour classifier that keeps only the rows it needs."""

from collections.abc import Mapping
from typing import Any

from fewpoints.condensing import METHODS, condense
from fewpoints.estimators.certificate import BoundName, Evidence
from fewpoints.estimators.nearest_rule import Choice, NearestRule
from fewpoints.estimators.progress import kept_counter
from fewpoints.scans.sample import Rows, Sample
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Space
from fewpoints.spaces.parameters import flag


class CondensedClassifier(NearestRule):
    """Keep enough examples for the nearest of them to label every training row right.

    The exception is forced: equal rows with different labels take their majority label.

    Parameters
    ----------
    method : {"fcnn", "hart", "net", "hierarchical"}, default="fcnn"
        ``"fcnn"`` adds mislabelled rows in rounds, and ``"hart"`` one at a time.
        ``"net"`` keeps a net at the margin between classes, and ``"hierarchical"``
        nested nets; on real data those two keep most rows.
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
        Their labels.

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
        if not isinstance(self.method, str) or self.method not in METHODS:
            raise ValueError(f"Unknown method {self.method!r}. Use {', '.join(METHODS)}.")
        with kept_counter(self.verbose, len(rows)) as show:
            found = condense(
                Sample(space, rows, workers), self.method, flag("prune", self.prune), show
            )
        # Balanced weights depend on every row, so deleting one could turn a vote.
        stable = found.preferent and self.class_weight != "balanced"
        bound: BoundName = "stable_compression" if stable else "compression"
        evidence = Evidence(bound, len(rows), len(found.counted), len(found.mislabelled))
        return Choice(found.kept, evidence, {})

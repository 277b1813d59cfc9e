"""The exact soft-margin SVM, with the interface of scikit-learn's."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewpoints.compiled.jit import Array
from fewpoints.estimators.base import require_two_classes
from fewpoints.estimators.kept_rows import Training
from fewpoints.estimators.kernel_machine import KernelMachine
from fewpoints.estimators.progress import progress_bar
from fewpoints.labels import check_weights, class_factors, encode_labels
from fewpoints.lazy.queries import lazily
from fewpoints.margins import one_vs_one
from fewpoints.scans.decisions import tally
from fewpoints.scans.sample import Rows, Sample
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Examples
from fewpoints.spaces.kernels import make_kernel
from fewpoints.spaces.parameters import flag, is_whole, positive


class SVC(KernelMachine):
    """The hinge-loss SVM with an intercept: ``sklearn.svm.SVC``, but faster.

    Parameters, defaults and fitted attributes are scikit-learn's. The manual lists the
    few differences.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation.
    kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed", or a function of
        two collections of any objects that returns their matrix.
    degree : int, default=3
    gamma : {"scale", "auto"} or float, default="scale"
    coef0 : float, default=0.0
    shrinking : bool, default=True
        Has no effect: the solver always narrows its work, and then checks every row.
    probability : bool, default="deprecated"
        True is refused. Use ``CalibratedClassifierCV(SVC(), ensemble=False)``.
    tol : float, default=1e-3
        The largest violation of the optimality conditions to accept.
    cache_size : float, default=200
        Megabytes for stored kernel values, over all threads.
    class_weight : dict or "balanced", optional
    verbose : bool, default=False
        Show a progress bar on standard error.
    max_iter : int, default=-1
        The most steps for each pair of classes. -1 means ten million, or 100 for each
        row if that is more. A solver that has stopped making progress ends sooner.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
    break_ties : bool, default=False
        Settle tied votes by the decision values, not for the first class.
    random_state : optional
        Has no effect: the fit is deterministic.
    n_jobs : int, optional
        The number of threads: by default all cores, or one for a callable kernel.
        It never changes the result.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_kept,)
        The support vectors' indices in the training data, class by class.
    prototypes_ : array, CSR matrix or list of n_kept examples
        Those rows, as they were given.
    n_support_ : ndarray of shape (n_classes,)
    duality_gap_ : ndarray of shape (n_pairs,)
        How far each pair's objective can be from its optimum.
    n_iter_ : ndarray of shape (n_pairs,)
    fit_status_ : int
        0, or 1 if the fit warned that it had not converged.
    class_weight_ : ndarray of shape (n_classes,)
    shape_fit_ : tuple

    Examples
    --------
    >>> model = SVC(kernel="linear", C=10).fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
    >>> model.support_.tolist(), model.decision_function([[2.5]]).tolist()
    ([1, 2], [0.5])
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: Any = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _limits(self) -> one_vs_one.Limits:
        """Check the parameters, and return those that the solver takes."""
        if self.probability != "deprecated" and flag("probability", self.probability):
            raise ValueError(
                "probability=True is not supported, and scikit-learn has deprecated it. Use "
                "sklearn.calibration.CalibratedClassifierCV(SVC(), ensemble=False)."
            )
        if not (is_whole(self.max_iter) and self.max_iter >= -1):
            raise ValueError(f"max_iter must be a whole number, or -1, not {self.max_iter!r}.")
        if self.decision_function_shape not in ("ovr", "ovo"):
            shape = self.decision_function_shape
            raise ValueError(f"decision_function_shape must be 'ovr' or 'ovo', not {shape!r}.")
        flag("shrinking", self.shrinking)
        flag("break_ties", self.break_ties)
        positive("C", self.C, or_infinite=True)
        max_steps = None if self.max_iter == -1 else int(self.max_iter)
        n_bytes = positive("cache_size", self.cache_size) * 2**20
        return one_vs_one.Limits(positive("tol", self.tol), max_steps, n_bytes)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Solve one SVM for each two classes.

        Parameters
        ----------
        X : collection of n examples
            Dense or CSR rows, a square matrix, or any objects, as the kernel requires.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Multiplies ``C``. A row of weight zero or less is absent.

        Returns
        -------
        self
        """
        limits, settings = self._limits(), self._given_settings()
        collection, examples = self._read(make_kernel(settings), X)
        classes, labels = encode_labels(y, len(examples))
        factors = class_factors(self.class_weight, classes, labels, np.ones(len(labels)))
        weights = check_weights(sample_weight, len(labels), negative_is_zero=True) * factors[labels]
        if not weights.any():
            raise ValueError("Invalid input - all samples have zero or negative weights.")
        has_rows = np.bincount(labels, weights) > 0
        require_two_classes(int(has_rows.sum()), len(classes))
        classes, labels = classes[has_rows], (np.cumsum(has_rows) - 1)[labels]
        caps = np.where(weights > 0, float(self.C), 0) * weights

        settings = settings.resolved(examples)
        space = make_kernel(settings)
        n_pairs = len(classes) * (len(classes) - 1) // 2
        space.require_symmetric(examples)
        centred, centre = space.centred(examples, examples)
        with (
            Workers(self.n_jobs, space.threaded) as workers,
            progress_bar(self.verbose, f"Fitting {len(labels):,} rows", n_pairs) as show,
        ):
            source = space.tabulated(centred, limits.n_bytes)
            machines = one_vs_one.train(*source, labels, caps, limits, workers, show)
        is_kept = machines.weights.any(axis=0)
        # With no step taken there is no support vector, but a model needs a row.
        support = np.flatnonzero(is_kept) if is_kept.any() else caps.argmax(keepdims=True)
        support = support[labels[support].argsort(kind="stable")].astype(np.int32)
        present = examples if caps.all() else examples.take(caps.nonzero()[0])
        self._adopt(
            Training(space, X, collection, Sample(space, Rows.of(present), workers)),
            support,
            classes_=classes,
            n_support_=np.bincount(labels[support], minlength=len(classes)).astype(np.int32),
            duality_gap_=machines.gaps,
            n_iter_=machines.n_steps,
            fit_status_=int(set(machines.endings) != {"converged"}),
            class_weight_=factors[has_rows],
            shape_fit_=getattr(collection, "shape", (len(labels),)),
            _weights=machines.weights[:, support],
            _intercepts=machines.intercepts,
            _settings=settings,
            _evidence=None,
        )
        self._finish(centre)
        self._warn_if_unfinished(machines)
        return self

    def _warn_if_unfinished(self, machines: one_vs_one.Machines) -> None:
        if self.max_iter >= 0 and "out of steps" in machines.endings:
            cause = f"Solver terminated early (max_iter={self.max_iter})."
        elif "out of steps" in machines.endings:
            cause = f"The solver gave up after {machines.n_steps.max():,} steps."
        elif self.fit_status_:
            cause = f"The solver stopped making progress before it reached tol={self.tol:g}."
        else:
            return
        # It starts like scikit-learn's, so that existing warning filters still match.
        warnings.warn(
            f"{cause}  Consider pre-processing your data with StandardScaler or MinMaxScaler. "
            f"The duality gap is {machines.gaps.max():.3g}.",
            ConvergenceWarning,
            stacklevel=3,
        )

    def _predict(self, queries: Examples) -> Array:
        count = len(self.classes_)
        if self.break_ties and count > 2:
            best: Array = self._scores(queries, for_each_pair=False).argmax(axis=1)
            return self.classes_[best]
        # As in scikit-learn, a value of 0 votes here for the higher class, unlike in the scores.
        return self.classes_[
            self._decide(queries, lambda v: tally(v, count, False)[0].argmax(1), True)
        ]

    def predict(self, X: Any) -> Array:
        """Return the class that wins most contests. ``break_ties`` says which of several."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        return super().predict(X)

    @lazily
    def decision_function(self, X: Any) -> Array:
        """Return each example's scores, in scikit-learn's layout and sign.

        Parameters
        ----------
        X : collection of n examples

        Returns
        -------
        ndarray of shape (n,), (n, n_classes) or (n, n_pairs)
            With two classes, positive for the second. With more, "ovr" gives each class's
            votes plus a fraction for their clarity, and "ovo" each pair's value.
        """
        return self._scores(self._queries(X), self.decision_function_shape == "ovo")

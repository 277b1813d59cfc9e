"""Reading a measure's examples under its distance or kernel."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from fewpoints.scans.products import seems_definite
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Examples, Space, make_space
from fewpoints.spaces.containers import joined
from fewpoints.spaces.kernels import Kernel, KernelSettings, make_kernel

INDEFINITE = "The kernel is not positive definite on these examples, so it defines no distance."


@contextmanager
def opened(
    X: Any, metric: Any, metric_params: Mapping[str, Any] | None, n_jobs: int | None
) -> Iterator[tuple[Space[Any], Examples, Workers]]:
    """Yield the space, the prepared examples and the threads for one measure."""
    space = make_space(metric, metric_params)
    with Workers(n_jobs, space.threaded) as workers:
        yield space, space.prepare_sample(space.collect(X)), workers


def open_kernel(settings: KernelSettings, P: Any, Q: Any = None) -> tuple[Kernel[Any], Any, int]:
    """Return the kernel, the examples of P and then of Q, and the number in P."""
    reader = make_kernel(settings)
    collection = reader.collect(P)
    examples = reader.prepare_sample(collection)
    reader.require_symmetric(examples)
    count = len(examples)
    if Q is not None:
        if reader.takes == "matrix":
            raise ValueError("A precomputed kernel serves one polytope only. Use a callable.")
        try:
            other = reader.collect(Q)
            reader.check_comparable(examples, reader.prepare_sample(other))
        except ValueError as error:
            raise ValueError(f"In Q: {error}") from None
        examples = reader.prepare_sample(reader.collect(joined([collection, other])))
    return make_kernel(settings.resolved(examples)), examples, count


def require_definite(kernel: Kernel[Any], examples: Any, workers: Workers) -> None:
    """Raise if the kernel is seen to have no feature space."""
    order = np.random.default_rng(0).permutation(len(examples))
    if not seems_definite(kernel, examples, order, workers):
        raise ValueError(INDEFINITE)

"""The one table of kernels, by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fewpoints.spaces.kernels import named
from fewpoints.spaces.kernels.base import Kernel
from fewpoints.spaces.kernels.given import PrecomputedKernel, UserKernel
from fewpoints.spaces.moments import moments, variance
from fewpoints.spaces.parameters import is_number, is_whole


class KernelSettings(NamedTuple):
    """A kernel as the user names it. ``gamma`` may be "scale" or "auto"."""

    kernel: Any
    gamma: Any = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def reads_gamma(self) -> bool:
        return self.kernel in ("poly", "rbf", "laplacian", "sigmoid")

    def resolved(self, examples: Any, scan: Callable[..., Any] | None = None) -> "KernelSettings":
        """Return the settings with a number for ``gamma``, given the prepared sample.

        If those are only some of it, ``scan`` applies a function to each part of the whole.
        """
        if not (self.reads_gamma and isinstance(self.gamma, str)):
            return self._replace(gamma=float(self.gamma) if self.reads_gamma else 0.0)
        spread = 1.0
        if self.gamma == "scale":
            spread = variance(scan(moments) if scan else [moments(examples)])
        # The Laplacian kernel's sum grows with the unit, not with its square.
        spread = spread**0.5 if self.kernel == "laplacian" else spread
        gamma = 1 / (examples.n_columns * spread) if spread else 1.0
        if not 0 < gamma < float("inf"):
            raise ValueError(
                "The variance of X overflows or underflows floating point. Rescale the data."
            )
        return self._replace(gamma=gamma)


# Each entry takes gamma, coef0 and degree.
KERNELS: dict[str, Callable[[float, float, int], Kernel[Any]]] = {
    "linear": lambda *_: named.Linear(),
    "poly": named.Polynomial,
    "rbf": lambda gamma, *_: named.RadialBasis(gamma),
    "laplacian": lambda gamma, *_: named.Laplacian(gamma),
    "sigmoid": lambda gamma, coef0, _: named.Sigmoid(gamma, coef0),
    "precomputed": lambda *_: PrecomputedKernel(),
}


def make_kernel(settings: KernelSettings) -> Kernel[Any]:
    """Return the kernel. Until ``gamma`` is resolved, it serves only to read examples."""
    kernel, gamma, degree, coef0 = settings
    by_rule = isinstance(gamma, str) and gamma in ("scale", "auto")
    if not (by_rule or (is_number(gamma) and gamma >= 0)):
        raise ValueError(f"gamma must be 'scale', 'auto' or a number, 0 or more, not {gamma!r}.")
    if not (is_whole(degree) and 0 <= degree < 2**31):
        raise ValueError(f"degree must be a whole number, 0 or more, not {degree!r}.")
    if not is_number(coef0):
        raise ValueError(f"coef0 must be a finite number, not {coef0!r}.")
    if callable(kernel):
        return UserKernel(kernel)
    if not isinstance(kernel, str) or kernel not in KERNELS:
        raise ValueError(f"Unknown kernel {kernel!r}. Use {', '.join(KERNELS)}, or a callable.")
    return KERNELS[kernel](1.0 if by_rule else float(gamma), float(coef0), int(degree))

"""Kernels, behind one seam.

::

    Kernel x sample --arithmetic--> Arithmetic --encode--> rows

    rows x references --blocks--> every kernel value
                      --sums----> values times coefficients, with no block stored

A kernel has several *arithmetics*, because the fastest safe way to compute it depends
on the data. Within one, each value is a function of its two examples alone, and each
sum of its row and the references: not of the batch, the tile or the thread.

Nothing assumes that a kernel is positive definite unless it declares so.
"""

from fewpoints.spaces.kernels.base import Arithmetic, Kernel, Precision
from fewpoints.spaces.kernels.table import KERNELS, KernelSettings, make_kernel

__all__ = ["KERNELS", "Arithmetic", "Kernel", "KernelSettings", "Precision", "make_kernel"]

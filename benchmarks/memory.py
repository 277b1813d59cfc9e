"""Peak memory, on Linux."""

import ctypes
import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def peak_megabytes() -> float:
    # Unlike getrusage, this leaves out the parent's memory from before the exec.
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def further_megabytes(run: Callable[[], Any]) -> float:
    """Return how far a call raises the process's memory, at its peak."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse what earlier ones have freed.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the memory in use.
    before = peak_megabytes()
    run()
    return peak_megabytes() - before


def alone(function: Any, *arguments: Any) -> Any:
    """Call a function in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()

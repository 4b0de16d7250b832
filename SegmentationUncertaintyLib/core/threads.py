"""Work on several cores. NumPy, SciPy, ITK, ONNX Runtime and zlib release the interpreter's lock."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Each thread holds arrays of its own, and further ones would mostly wait for the lock.
MOST_THREADS = 4
# Our own processes set it to 1: the matrices are small, and idle threads of BLAS spin.
BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def core_count() -> int:
    """Count the cores that the process is confined to, or those that `OMP_NUM_THREADS` leaves it."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(int(asked), cores) if asked.isdecimal() and int(asked) else cores


def in_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, on several threads. Outcomes and errors come in the order of `items`."""
    if core_count() == 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(core_count(), MOST_THREADS)) as pool:
        yield from pool.map(function, items)


@contextmanager
def meanwhile(step: Callable[[], Outcome]) -> Iterator[Callable[[], Outcome]]:
    """Take a step while the block runs, in the gaps that it leaves. Calling what is yielded waits for it."""
    if core_count() == 1:
        yield step
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(step).result


def side_by_side(*steps: Callable[[], Any]) -> list[Any]:
    """Return the outcomes of steps that do not depend on each other. Give the longest first."""
    return list(in_threads(operator.call, steps))

"""Work on several cores. NumPy, SciPy, ITK and zlib release the interpreter's lock, so threads suffice."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import SimpleITK as sitk

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Each thread holds arrays of its own, and further ones would mostly wait for the lock.
MOST_THREADS = 4


def in_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, on as many threads as ITK may use. Outcomes and errors come in the order of `items`."""
    with ThreadPoolExecutor(min(sitk.ProcessObject.GetGlobalDefaultNumberOfThreads(), MOST_THREADS)) as pool:
        yield from pool.map(function, items)

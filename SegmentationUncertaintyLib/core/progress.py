"""Progress reporting: the library calls back, and the interfaces draw."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Receives the fraction done, from 0 to 1, and a few words on the current step."""


def silent(fraction: float, step: str) -> None:
    """Report nothing."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Give a stage the stretch from `start` to `end` of its caller's progress."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)

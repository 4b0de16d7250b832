"""The errors of a structure's slices, and what the checked ones tell of the others.

    error(slice) = scale(slice) * (shared + smooth(slice) + own(slice)) + a whole slice at either end

The scale comes from the samples' doubt and the outline's length. The terms are jointly Student's t, so large
errors in the checked slices also widen what is expected of the rest. The constants here shape that
expectation. How far it can be trusted is fitted, on references that stand in for the reader.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.core.checked import Profile

PER_DOUBT, PER_SHELL, PER_MEAN_DOUBT, PER_END_SLICE = 1.75, 0.33, 0.02, 0.15
SHARED, SMOOTH, OWN = 0.25, 0.7, 0.05
SMOOTH_SHARE_OF_LENGTH = 0.2
DEGREES = 3
# A reader who corrects nothing small may have let this many shells stand, and mostly alike in all slices.
UNCORRECTED_SHELLS, UNCORRECTED_SHARED = 1.2, 0.8
# No reading is taken as more exact than this share of the longest outline's shell.
READING_SHELLS = 0.02


class Learnt(NamedTuple):
    """What the checks say: each slice's volume, and how unsure their sum is, also as a share of before."""

    volumes_ml: np.ndarray
    sd_ml: float
    remaining_share: float


class SliceErrors:
    """`indices` are the slices in which the structure may err, and `covariance` is among those."""

    def __init__(self, profile: Profile) -> None:
        volume_ml, doubt_ml, shell_ml = np.array([profile.volume_ml, profile.doubt_ml, profile.shell_ml])
        before_ml, after_ml = np.r_[0, volume_ml[:-1]], np.r_[volume_ml[1:], 0]
        end_ml = np.maximum(before_ml, after_ml) * (np.min([before_ml, volume_ml, after_ml], axis=0) == 0)
        length = int(np.count_nonzero(volume_ml + doubt_ml)) or 1
        self.indices = own = np.flatnonzero(volume_ml + doubt_ml + end_ml)
        self.volumes_ml, self.shell_ml = volume_ml, shell_ml
        scale_ml = (PER_DOUBT * doubt_ml + PER_SHELL * shell_ml + PER_MEAN_DOUBT * doubt_ml.sum() / length)[
            own
        ]
        nearness = np.exp(-np.abs(own[:, None] - own) / (SMOOTH_SHARE_OF_LENGTH * length))
        self.covariance = np.outer(scale_ml, scale_ml) * (SHARED + SMOOTH * nearness + OWN * np.eye(len(own)))
        self.covariance += np.diag((PER_END_SLICE * end_ml[own]) ** 2)

    def given(
        self,
        drawn_ml: np.ndarray,
        checked: Collection[int],
        fine: Collection[int],
        expected_ml: Sequence[float] | None = None,
    ) -> Learnt:
        """Learn from the reader's `drawn_ml` in the `checked` slices. All count from 0.

        The errors are those of the volumes as they were segmented, or else of `expected_ml`.
        """
        before_ml = self.volumes_ml if expected_ml is None else np.array(expected_ml)
        rows = np.flatnonzero(np.isin(self.indices, list(checked)))
        read, prior_ml = self.indices[rows], np.sqrt(self.covariance.sum())
        errors_ml = drawn_ml[read] - before_ml[read]
        left_ml = UNCORRECTED_SHELLS * self.shell_ml[read] * ~np.isin(read, list(fine))
        alone = np.eye(len(rows))
        noise = np.outer(left_ml, left_ml) * (UNCORRECTED_SHARED + (1 - UNCORRECTED_SHARED) * alone)
        noise += alone * (READING_SHELLS * self.shell_ml.max() + 1e-4) ** 2
        precision = np.linalg.inv(self.covariance[np.ix_(rows, rows)] + noise)
        with_read = self.covariance[:, rows]
        volumes_ml = before_ml.copy()
        volumes_ml[self.indices] = np.maximum(volumes_ml[self.indices] + with_read @ precision @ errors_ml, 0)
        volumes_ml[list(checked)] = drawn_ml[list(checked)]
        with_sum = with_read.sum(axis=0)
        sd_ml = np.sqrt(max(prior_ml**2 - with_sum @ precision @ with_sum, 0))
        # What the reader drew where no error was expected says that the scale is too small.
        surprise_ml = np.delete(volumes_ml - before_ml, self.indices).sum()
        surprise = errors_ml @ precision @ errors_ml
        widened_ml = np.hypot(sd_ml * np.sqrt((DEGREES + surprise) / (DEGREES + len(rows))), surprise_ml)
        return Learnt(volumes_ml, float(widened_ml), float(sd_ml / prior_ml) if prior_ml else 1.0)


def most_telling(structures: Iterable[SliceErrors], count: int, checked: Sequence[int] = ()) -> list[int]:
    """Choose further slices, each of which settles the largest share of all the structures' variances."""
    structures = list(structures)
    left = [(own.indices, own.covariance / (own.covariance.sum() or 1)) for own in structures]
    size, chosen = len(structures[0].volumes_ml), list[int]()
    for turn in range(min(len(checked) + count, size)):
        # Of slices that tell nothing, the middle one comes first.
        gains = -1e-12 * np.abs(np.arange(size) - size / 2)
        for indices, covariance in left:
            gains[indices] += covariance.sum(axis=1) ** 2 / (covariance.diagonal() + 1e-12)
        gains[chosen] = -np.inf
        chosen.append(checked[turn] if turn < len(checked) else int(gains.argmax()))
        for indices, covariance in left:
            for row in np.flatnonzero(indices == chosen[-1]):
                covariance -= np.outer(covariance[row], covariance[row]) / (covariance[row, row] + 1e-12)
    return chosen[len(checked) :]

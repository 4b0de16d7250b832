"""From a patient's MR scans to aligned, stripped and standardised arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.filters import upright
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import standardised
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.registration import mapped
from SegmentationUncertaintyLib.core.threads import in_threads, side_by_side
from SegmentationUncertaintyLib.studies.brain.prepare import brain_checks
from SegmentationUncertaintyLib.studies.brain.prepare.bias import unshaded
from SegmentationUncertaintyLib.studies.brain.prepare.extraction import located
from SegmentationUncertaintyLib.studies.brain.prepare.head_atlas import (
    Placement,
    brain_centre_mm,
    usual_placement,
)
from SegmentationUncertaintyLib.studies.brain.prepare.registration import Alignment, alignment
from SegmentationUncertaintyLib.studies.brain.prepare.scan import LABELS, Scan, examined
from SegmentationUncertaintyLib.studies.brain.prepare.sequence_checks import (
    Appearance,
    appearance,
    sequence_flags,
)
from SegmentationUncertaintyLib.studies.brain.prepare.working_grid import lattice_union, onto, working_grid

SMALLEST_BRAIN_ML = 20
LONGEST_BRAIN_MM = 350
PARTIAL_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class PreparedBrain:
    """A study ready for analysis.

    Attributes
    ----------
    sequences
        float32 on `grid`, standardised inside `brain`; 0 outside it and where a sequence has no data.
    grid
        The working grid: upright, cropped to the brain, with voxels of about 1 to 2 mm.
    reference
        The user's own image, on whose grid results belong.
    steps
        What was done to the scans, for the provenance.
    transforms
        From points of the reference to those of each sequence that had to be moved.
    gaps
        For the flag of each sequence that misses part of the brain, that part.
    is_aligned
        A brain was recognised, and every sequence was laid over it.
    flap
        The chance of a bone flap on a coarse grid, if the scans have their skull.
    """

    sequences: dict[str, np.ndarray]
    brain: np.ndarray
    grid: Grid
    reference: Image
    flags: list[Flag]
    steps: list[str]
    transforms: dict[str, sitk.Transform] = field(default_factory=dict)
    gaps: dict[Flag, np.ndarray] = field(default_factory=dict)
    flap: Image | None = None
    is_aligned: bool = True

    @property
    def had_skull(self) -> bool:
        return self.flap is not None


def prepare_brain(images: Mapping[str, Image], *, progress: Progress = silent) -> PreparedBrain:
    """Register, strip, resample and standardise scans, as far as they need it, and check them.

    Parameters
    ----------
    images
        By sequence: t1c, flair, t2, t1. The first of these that is given is the reference.

    Raises
    ------
    InputError
        If no sequence can show tumour, an image is blank, or the scans cannot be of one head.
    """
    first, *others = names = _sequence_names(images)
    progress(0, "Examining the scans")
    examining = in_threads(lambda name: examined(images[name], LABELS[name]), names)
    placement, head = located(reference := next(examining))
    scans = dict(zip(names, [reference, *examining], strict=True))
    flags = [flag for scan in scans.values() for flag in scan.flags]

    alignments = {first: Alignment(None, 0, np.inf)}
    progress(0.2, "Aligning the scans")
    aligned = list(in_threads(lambda name: alignment(reference, scans[name], placement), others))
    for name, match in zip(others, aligned, strict=True):
        alignments[name] = match
        _refuse_unrelated(images[name], images[first], match)
        flags += brain_checks.alignment_flags(LABELS[name], LABELS[first], match)
    steps = [f"registered {name}" for name in others if alignments[name].transform]

    progress(0.65, "Finding the brain")
    alike = [name for name in names if scans[name].stripped == reference.stripped and alignments[name].found]
    if head:
        # A second contrast settles most doubts, and further ones would only cost time.
        for name in alike[1:2]:
            head = head.with_contrast_of(scans[name], alignments[name].transform)
        outline = head.outline(reference.covered)
        if _volume_ml(outline) < SMALLEST_BRAIN_ML:
            outline = _stand_in(reference)
        steps.append("extracted brain")
    else:
        in_place = [scans[name] for name in alike if not alignments[name].transform]
        outline = lattice_union([scan.covered for scan in in_place])
        if _volume_ml(reference.covered) < PARTIAL_SHARE * _volume_ml(outline):
            placement = located(max(in_place, key=lambda scan: _volume_ml(scan.covered)))[0]
    brain = _on_working_grid(outline)
    flags += brain_checks.completeness_flags(brain, placement, head)
    if not np.allclose(brain.grid.spacing_mm, upright(images[first]).grid.spacing_mm):
        steps.append("resampled to " + " × ".join(f"{mm:.2f}" for mm in brain.grid.spacing_mm[::-1]) + " mm")

    progress(0.85, "Standardising the intensities")

    def anatomy_flags() -> list[Flag]:
        found = list(brain_checks.anatomy_flags(LABELS[first], placement, head))
        return (
            found if found or head else list(brain_checks.turned_flags(LABELS[first], reference, placement))
        )

    anatomy, *each = side_by_side(
        anatomy_flags,
        *(
            partial(_sequence, name, scans[name], alignments[name].transform, brain, placement)
            for name in names
        ),
    )
    sequences = {name: own.voxels for name, own in zip(names, each, strict=True)}
    gaps = {flag: gap for own in each for flag, gap in own.gaps.items()}
    steps += [f"corrected bias of {name}" for name in names if not scans[name].stripped]
    flags += [
        *gaps,
        *sequence_flags({name: own.look for name, own in zip(names, each, strict=True) if own.look}),
    ]
    # The other checks assume a brain, and without one would only mislead.
    no_brain = [flag for flag in anatomy if flag.severity == Severity.FAIL]
    flags = no_brain or [*anatomy, *flags]
    is_aligned = not no_brain and all(match.found for match in alignments.values())
    progress(1, "Scans prepared")
    transforms = {name: match.transform for name, match in alignments.items() if match.transform}
    flap = head.flap if head else None
    return PreparedBrain(
        sequences, brain.voxels, brain.grid, images[first], flags, steps, transforms, gaps, flap, is_aligned
    )


class _Sequence(NamedTuple):
    voxels: np.ndarray
    gaps: dict[Flag, np.ndarray]
    look: Appearance | None


def _sequence(
    name: str, scan: Scan, transform: sitk.Transform | None, brain: Image, placement: Placement
) -> _Sequence:
    """Bring a scan onto the brain's grid and the common scale, and see what it shows there."""
    grid, box = brain.grid, _box_around(brain.grid, scan, transform)
    voxels, covered = onto(grid, scan.image.cropped(box), scan.covered.cropped(box), transform)
    covered = covered & brain.voxels
    if not scan.stripped:
        voxels = unshaded(Image(voxels * covered, grid), placement)
    voxels = standardised(voxels, covered)
    flags = brain_checks.coverage_flags(LABELS[name], Image(covered, grid), brain, placement)
    look = appearance(Image(np.where(covered, voxels, np.nan), grid), placement)
    return _Sequence(voxels, dict.fromkeys(flags, brain.voxels & ~covered), look)


def _sequence_names(images: Mapping[str, Image]) -> list[str]:
    if unknown := sorted(set(images) - set(LABELS)):
        raise InputError(f"Unknown sequence {', '.join(unknown)}. The sequences are {', '.join(LABELS)}.")
    if not images:
        raise InputError("No scan was given. Give a contrast T1, a FLAIR or a T2, and any others you have.")
    if set(images) == {"t1"}:
        raise InputError(
            private(images["t1"].name),
            " is a plain T1, which alone does not show a tumour reliably. Add a contrast T1, a FLAIR "
            "or a T2.",
        )
    return [name for name in LABELS if name in images]


def _refuse_unrelated(image: Image, reference: Image, match: Alignment) -> None:
    if not match.found and 0 in box_shape(reference.grid.box_covering(image.grid)):
        raise InputError(
            private(image.name),
            " and ",
            private(reference.name),
            " cannot be of one head: they lie in different places, and their anatomy does not match. "
            "Give scans of the same patient.",
        )


def _stand_in(reference: Scan) -> Image:
    """Without a brain the study fails, but still gets a result that shows what was given."""
    covered = reference.covered
    return replace(
        covered,
        voxels=covered.voxels & (usual_placement(brain_centre_mm(reference)).depth_mm(covered.grid) > 0),
    )


def _on_working_grid(outline: Image) -> Image:
    grid = working_grid(outline)
    if _volume_ml(outline) < SMALLEST_BRAIN_ML or grid.extent_mm.max() > LONGEST_BRAIN_MM:
        raise InputError(
            private(outline.name),
            " shows nothing of the size of a brain. Give an MR scan of the whole head, and check its "
            "voxel size.",
        )
    return Image(onto(grid, outline, outline)[1], grid)


def _box_around(grid: Grid, scan: Scan, transform: sitk.Transform | None) -> Box:
    """Leave out the face and neck, which are most of a head's voxels."""
    shape = np.array(scan.image.grid.shape)
    if scan.stripped:
        return tuple(slice(0, size) for size in shape.tolist())
    corners = scan.image.grid.to_index(mapped(transform or sitk.Transform(), grid.corners_lps_mm()))
    starts = np.clip(np.floor(corners.min(axis=0)) - 1, 0, shape - 1).astype(int)
    stops = np.clip(np.ceil(corners.max(axis=0)) + 2, starts + 1, shape).astype(int)
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _volume_ml(mask: Image) -> float:
    return float(np.count_nonzero(mask.voxels) * mask.grid.voxel_ml)

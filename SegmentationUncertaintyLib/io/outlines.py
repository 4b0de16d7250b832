"""A user's segmentation, in whatever form, as outlines on the grid of its image."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.boxes import bounding_box, nested_box, relative_box
from SegmentationUncertaintyLib.core.catalogue import Structure, folded, structure
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Box, Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.samples import StructureSamples, dice_of
from SegmentationUncertaintyLib.io.images.formats import refusing
from SegmentationUncertaintyLib.io.images.segmentation import NOWHERE, Segment, Segmentation
from SegmentationUncertaintyLib.io.images.segmentation_sources import from_volumes, read_segmentation

MaskSource = Path | str | Image | Segmentation
"""Whatever `read_segmentation` takes, or a label map, a probability map or segments in memory."""

OUTSIDE_SHARE_FLAGGED = 0.01
MOST_NAMES_LISTED = 5


@dataclass(frozen=True, eq=False)
class Outline:
    """One structure: its `mask` within `box` and, if it came from a probability map, its `probability`."""

    structure: Structure
    box: Box
    mask: np.ndarray
    probability: np.ndarray | None = None


def read_outlines(
    source: MaskSource, grid: Grid, labels: Labels | None = None
) -> tuple[list[Outline], list[Flag]]:
    """Return the segments on `grid`, and flags for what the way there did to them.

    A label map is named by its tool's table, unless `labels` say what its values mean. What they leave out
    raises no flag.
    """

    def is_wanted(name: str, value: int | None) -> bool:
        named = (folded(name) == folded(own) or value in values for own, values in (labels or {}).items())
        return not labels or any(named)

    if isinstance(source, Image):
        with refusing(Path(source.name)):
            found = from_volumes(source.voxels[None], source.grid)
    else:
        found = (
            source
            if isinstance(source, Segmentation)
            else read_segmentation(Path(source), grid, named=not labels, is_wanted=is_wanted)
        )
    own_grid, outlines = found.grid, _from_segments(found.segments)
    is_in_place, flags = own_grid.matches(grid), []
    outside = {
        outline.structure.name: _share_outside(outline, own_grid, grid)
        for outline in outlines
        if not is_in_place
        and is_wanted(outline.structure.name, outline.structure.value)
        and outline.mask.any()
    }
    if outside and min(outside.values()) == 1:
        raise InputError(
            private(source_name(source)),
            " lies wholly outside the image. Give a segmentation of this scan, and harden any "
            "transform before saving it.",
        )
    cut = [name for name, share in outside.items() if share > OUTSIDE_SHARE_FLAGGED]
    if cut := cut + [segment.name for segment in found.segments if segment.overhangs]:
        message = (
            f"Partly or wholly outside the image, and measured only inside it: {listed(cut)}. "
            "Check that the segmentation belongs to this scan."
        )
        flags.append(Flag("outside_image", message))
    if (outside and not _voxels_coincide(own_grid, grid)) or any(
        each.is_resampled for each in found.segments
    ):
        message = "The segmentation was resampled onto the image's grid, which changes its volumes a little."
        flags.append(Flag("resampled_mask", message, Severity.NOTE))
    return outlines if is_in_place else [_carried(outline, own_grid, grid) for outline in outlines], flags


def source_name(source: MaskSource) -> str:
    return str(source) if isinstance(source, Path | str) else getattr(source, "name", "The segmentation")


def listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    return ", ".join(names[:MOST_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")


def estimate_of(part: StructureSamples) -> Outline:
    return Outline(structure("estimate", 0), part.box, part.estimate)


def overlap(first: Outline, second: Outline) -> float:
    """Return their Dice."""
    return float(dice_of(shared_voxels(first, second), first.mask.sum() + second.mask.sum()))


def shared_voxels(first: Outline, second: Outline) -> int:
    box = tuple(
        slice(max(mine.start, theirs.start), min(mine.stop, theirs.stop))
        for mine, theirs in zip(first.box, second.box, strict=True)
    )
    if min(box_shape(box)) <= 0:
        return 0
    masks = [outline.mask[relative_box(box, outline.box)] for outline in (first, second)]
    return int(np.count_nonzero(masks[0] & masks[1]))


def _from_segments(segments: list[Segment]) -> list[Outline]:
    outlines = []
    for position, segment in enumerate(segments):
        is_color = (
            segment.color and len(segment.color) == 3 and all(0 <= channel <= 1 for channel in segment.color)
        )
        color = segment.color if segment.color and is_color else structure(segment.name, position).color
        described = Structure(
            segment.name, segment.name, color, segment.identifier, segment.value, segment.terminology
        )
        outlines.append(Outline(described, segment.box, segment.mask, segment.probability))
    return outlines


def _share_outside(outline: Outline, source: Grid, target: Grid) -> float:
    own = source.cropped(outline.box)

    def beyond(points_lps_mm: np.ndarray) -> np.ndarray:
        indices = target.to_index(points_lps_mm)
        return np.asarray(((indices < -0.501) | (indices > np.subtract(target.shape, 0.499))).any(axis=1))

    if not beyond(own.corners_lps_mm()).any():
        return 0.0
    return float(beyond(own.to_lps_mm(np.argwhere(outline.mask))).mean())


def _voxels_coincide(source: Grid, target: Grid) -> bool:
    """Say whether two grids differ only in their extent, and in the order and direction of their axes."""
    mapping = (np.linalg.inv(target.index_to_lps) @ source.index_to_lps)[:3]
    return np.allclose(mapping, np.rint(mapping), atol=0.01) and np.abs(np.rint(mapping[:, :3])).sum() == 3


def _carried(outline: Outline, source: Grid, target: Grid) -> Outline:
    """Resample a mask by nearest voxel, which keeps neighbours touching and thin parts whole."""
    padded = source.cropped(tuple(slice(side.start - 1, side.stop + 1) for side in outline.box))
    box = target.box_covering(padded)
    if 0 in box_shape(box):
        return Outline(outline.structure, NOWHERE, np.zeros((1, 1, 1), bool))
    image = Image(np.pad(outline.mask, 1), padded)
    mask = image.resampled(target.cropped(box), interpolator=sitk.sitkNearestNeighbor).voxels
    if outline.probability is not None:
        probability = Image(np.pad(outline.probability, 1), padded).resampled(target.cropped(box)).voxels
        mask = mask if _voxels_coincide(source, target) else probability >= 0.5
        return Outline(outline.structure, box, mask, probability)
    inner = bounding_box(mask)
    return Outline(outline.structure, nested_box(box, inner), mask[inner])

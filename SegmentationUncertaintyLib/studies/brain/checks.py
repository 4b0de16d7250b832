"""Checks of a tumour segmentation, for errors that a model or a reader makes confidently."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib.assess.lesions.order import CANDIDATE_PROBABILITY
from SegmentationUncertaintyLib.assess.lesions.pieces import TOUCHING
from SegmentationUncertaintyLib.assess.quality.edits import edit_flags, position_of
from SegmentationUncertaintyLib.core.boxes import bounding_box, placed, widened
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.coverage import brain_cuts, cut_flags
from SegmentationUncertaintyLib.studies.brain.prepare.scan import filled

LEAST_ML = 1.0
MOST_LESIONS = 4
# A tumour may grow into the meninges, and the brain's outline is not exact.
BEYOND_BRAIN_MM = 5.0
LEAST_OUTSIDE_ML = 0.02
NOTED_FAINT_ML = 0.1


def check(prediction: Prediction) -> Iterator[Flag]:
    samples = prediction.phases[None]
    name, outermost = next(iter(samples.structures.items()))
    sizes_ml = np.bincount(ndimage.label(outermost.estimate)[0].ravel())[1:] * samples.grid.voxel_ml
    if sizes_ml.sum() < LEAST_ML:
        yield Flag(
            "no_tumor",
            f"Less than {LEAST_ML:g} mL of tumour was found. That does not rule one out: read the scans, and "
            "check that each sequence was given under its own name.",
        )
    elif (lesions := np.count_nonzero(sizes_ml >= LEAST_ML)) > MOST_LESIONS:
        yield Flag(
            "scattered_tumor",
            f"The tumour lies in {lesions} separate places. Check that each is tumour, and not white-matter "
            "disease, a vessel or an artefact.",
            structure=name,
        )
    # A second opinion has its own flag for a lesion that the mask lacks.
    if not prediction.is_given:
        yield from faint_flags(samples, name)
    yield from edit_flags(prediction)
    yield from _outside_flags(prediction)
    if brain_cuts(prediction):
        yield from cut_flags(prediction, bounding_box(_brain_on(samples.grid, prediction)))


def faint_flags(samples: Samples, name: str) -> Iterator[Flag]:
    """Point to what may well be tumour, but lies apart from all of the segmentation."""
    part = samples.structures[name]
    likely = ndimage.label(part.estimate | (part.probability > CANDIDATE_PROBABILITY), TOUCHING)[0]
    sizes_ml = np.bincount(likely.ravel()) * samples.grid.voxel_ml
    sizes_ml[0] = sizes_ml[likely[part.estimate]] = 0
    for rank, piece in enumerate(np.argsort(-sizes_ml).tolist()):
        if sizes_ml[piece] < (STUDY.negligible_ml if rank else NOTED_FAINT_ML):
            return
        message = (
            f"A separate finding of {sizes_ml[piece]:.1f} mL is not in the segmentation. "
            "Look at it on the uncertainty map, and add it if it is tumour."
        )
        severity = Severity.REVIEW if sizes_ml[piece] >= STUDY.negligible_ml else Severity.NOTE
        position = position_of(likely == piece, part.box, samples.grid)
        yield Flag("faint_finding", message, severity, name, position_lps_mm=position)


def _brain_on(grid: Grid, prediction: Prediction) -> np.ndarray:
    """The stored images are black outside the brain."""
    shown = prediction.backdrops[None].values()
    nearest = sitk.sitkNearestNeighbor
    return filled(np.any([image.resampled(grid, interpolator=nearest).voxels for image in shown], axis=0))


def _outside_flags(prediction: Prediction) -> Iterator[Flag]:
    """Only a correction can lie outside the brain: the methods do not look there."""
    samples, study = prediction.phases[None], prediction.study
    edited = {edit.structure for edit in prediction.edits if edit.added_ml}
    for name in filter(edited.__contains__, study.structures):
        part = samples.structures[name]
        box = widened(part.box, BEYOND_BRAIN_MM, samples.grid)
        reach = 2 * np.ceil(BEYOND_BRAIN_MM / samples.grid.spacing_mm).astype(int) + 1
        near = ndimage.maximum_filter(_brain_on(samples.grid.cropped(box), prediction), reach)
        outside = placed(part.estimate, part.box, box) & ~near
        if (outside_ml := outside.sum() * samples.grid.voxel_ml) >= LEAST_OUTSIDE_ML:
            message = (
                f"{study.terms(name).label}: {outside_ml:.2g} mL of it lies outside the brain. Erase it, "
                "unless the tumour does reach that far."
            )
            position = position_of(outside, box, samples.grid)
            yield Flag("outside_brain", message, structure=name, position_lps_mm=position)

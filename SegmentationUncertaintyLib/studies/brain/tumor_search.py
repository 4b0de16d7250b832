"""Sampling a brain with a U-Net ensemble."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.catalogue import BRAIN
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.samples import Preview, Samples
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain
from SegmentationUncertaintyLib.studies.brain.stack import brain_stack

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.unet.model import Ensemble

NEEDS_ONE_OF = {"whole_tumor": {"flair", "t2"}, "tumor_core": {"t1c"}, "enhancing_tumor": {"t1c"}}
CONVINCING_CHANCE = 0.95
FLAGGED_FAINT_ML = 0.5


def sample_tumor(
    ensemble: "Ensemble",
    brain: PreparedBrain,
    count: int,
    seed: int,
    progress: Progress,
    preview: Preview | None = None,
) -> tuple[Samples, list[Flag]]:
    """Sample the structures that the given sequences can show."""
    from SegmentationUncertaintyLib.unet.sampler import sample_unet, suspect_region

    description = ensemble.description
    usable = brain.sequences.keys() & set(description.inputs)
    reported = [name for name in description.structures if usable & NEEDS_ONE_OF.get(name, usable)]
    if not reported:
        raise InputError(
            f"The model reads {', '.join(description.inputs)}, and can show none of its structures from "
            f"{', '.join(brain.sequences)}. Give more sequences, or another model."
        )
    progress(0, "Finding the tumour")
    stack = brain_stack(brain, description.inputs)
    region = suspect_region(ensemble, stack) & brain.brain

    def drawn(count: int, progress: Progress) -> tuple[Samples, list[Flag]]:
        samples = sample_unet(ensemble, stack, region, count=count, seed=seed, progress=progress)
        samples = replace(samples, structures={name: samples.structures[name] for name in reported})
        return without_faint_pieces(samples) if set(reported) <= BRAIN.labels.keys() else (samples, [])

    if preview:
        preview(drawn(1, silent)[0])
    return drawn(count, portion(progress, 0.15, 1))


def without_faint_pieces(samples: Samples) -> tuple[Samples, list[Flag]]:
    """Make a toss-up of each separate piece that convinces the ensemble nowhere.

    Every training brain had a tumour, so the networks lean towards finding one in healthy tissue. The
    samples keep these pieces, so they still count as doubt. All structures share one box.
    """
    name, outermost = max(samples.structures.items(), key=lambda item: item[1].estimate.sum())
    pieces = ndimage.label(outermost.estimate, np.ones((3, 3, 3)))[0]
    sizes_ml = np.bincount(pieces.ravel()) * samples.grid.voxel_ml
    sizes_ml[0] = sizes_ml[pieces[outermost.probability >= CONVINCING_CHANCE]] = 0
    faint = sizes_ml[pieces] > 0
    structures = {
        other: replace(
            one,
            estimate=one.estimate & ~faint,
            probability=np.where(faint, np.minimum(one.probability, 0.5), one.probability),
        )
        for other, one in samples.structures.items()
    }
    flags = []
    if sizes_ml.max() >= FLAGGED_FAINT_ML:
        centre = ndimage.center_of_mass(pieces == sizes_ml.argmax())
        position = tuple(samples.grid.cropped(outermost.box).to_lps_mm(centre).tolist())
        message = (
            f"A faint, separate finding of {sizes_ml.max():.1f} mL was left out of the segmentation. "
            "Look at it on the uncertainty map, and add it if it is tumour."
        )
        flags.append(Flag("faint_finding", message, Severity.NOTE, name, position_lps_mm=position))
    return replace(samples, structures=structures), flags

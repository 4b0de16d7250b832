"""A second opinion: another tool's segmentation stays the estimate, and our samples judge it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.labels import LabelMap
from SegmentationUncertaintyLib.io.outlines import MaskSource, read_outlines, source_name
from SegmentationUncertaintyLib.methods.masks.pooling import with_estimate
from SegmentationUncertaintyLib.methods.masks.reading import kept_structures, structures_in


def with_given_masks(
    ours: Prediction, masks: Mapping[Phase, MaskSource], labels: Labels | None
) -> Prediction:
    """Put the given masks in place of our estimates. Structures that they do not draw are left out."""
    drawn, flags = {}, list(ours.flags)
    for phase, samples in ours.phases.items():
        outlines, grid_flags = read_outlines(masks[phase], samples.grid, labels)
        label_map = LabelMap(
            source_name(masks[phase]), outlines, samples.grid, ours.study, ours.backdrops[phase].get
        )
        drawn[phase], notes = structures_in(
            label_map, list(samples.structures), labels, partial(ours.phases.__getitem__, phase)
        )
        flags += [*grid_flags, *notes]
    kept, notes = kept_structures(ours.structures, drawn.values(), masks.values())
    flags += notes
    phases = {
        phase: replace(
            samples,
            structures={
                known.name: with_estimate(samples.structures[known.name], drawn[phase][known.name])
                for known in kept
            },
            own_volumes_ml={
                known.name: float(samples.structures[known.name].estimate.sum() * samples.grid.voxel_ml)
                for known in kept
            },
        )
        for phase, samples in ours.phases.items()
    }
    message = "The contours are the given ones. Our own method judges them, and gives the bounds."
    flags.append(Flag("second_opinion", message, Severity.NOTE))
    return replace(ours, structures=kept, phases=phases, flags=flags)

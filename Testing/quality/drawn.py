"""Predictions that are just a drawing, for the checks to look at."""

from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples
from Testing.builders import HEART_GRID, LV, MYOCARDIUM, RV, sampled_balls, structure_of

HEART_VALUES = {"lv": LV, "myocardium": MYOCARDIUM, "rv": RV}


def drawn(study, masks_by_phase, spacing_mm, shown=True):
    masks = next(iter(masks_by_phase.values()))
    grid = Grid.axial(next(iter(masks.values())).shape, spacing_mm)
    phases = {
        phase: Samples(grid, {name: structure_of([mask, mask]) for name, mask in masks.items()})
        for phase, masks in masks_by_phase.items()
    }
    backdrop = Image(np.full(grid.shape, 100, np.uint8) * shown, grid)
    balls = sampled_balls([5])
    return replace(
        balls,
        conditions=replace(balls.conditions, study=study, method=study_named(study).methods[0].name),
        structures=study_named(study).described(masks),
        phases=phases,
        backdrops={phase: {"cine": backdrop} for phase in phases},
    )


def drawn_heart(ed, es, spacing_mm=HEART_GRID.spacing_mm):
    by_phase = {"ed": ed, "es": es}.items()
    masks = {
        phase: {name: labels == value for name, value in HEART_VALUES.items()} for phase, labels in by_phase
    }
    return drawn("cardiac", masks, spacing_mm)


def edited(before, after):
    """Return `after` as one more correction of `before`."""
    edits = []
    for phase, samples in after.phases.items():
        for name, part in samples.structures.items():
            old, new = before.phases[phase].structures[name].estimate, part.estimate
            if (old != new).any():
                added_ml, removed_ml = np.sum([new & ~old, old & ~new], (1, 2, 3)) * samples.grid.voxel_ml
                place = {"revision": len(before.edits) + 1, "structure": name, "phase": phase}
                edits.append(Edit(**place, added_ml=added_ml, removed_ml=removed_ml, confirmed_ml=0))
    return replace(after, edits=[*before.edits, *edits])

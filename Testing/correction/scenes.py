"""Small scenes whose right answers are plain."""

from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.images.segmentation import Segment
from SegmentationUncertaintyLib.io.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from SegmentationUncertaintyLib.io.results.names import segmentation_file
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.workflows.conclusion import conclude

GRID = Grid.axial((20, 40, 48), (2.0, 1.5, 1.5))
WHOLE = tuple(slice(0, size) for size in GRID.shape)
CENTRE = (10, 20, 20)
OFFSETS_MM = np.linspace(-2, 2, 12)


def distance_mm(centre=CENTRE):
    return np.linalg.norm((np.moveaxis(np.indices(GRID.shape), 0, -1) - centre) * GRID.spacing_mm, axis=-1)


def shell(inner_mm, outer_mm):
    """Samples of a hollow ball, both of whose radii vary with the sample."""
    distances = distance_mm()
    masks = np.array([(distances >= inner_mm + by) & (distances < outer_mm + by) for by in [0, *OFFSETS_MM]])
    return compacted(masks[1:], masks[0])


def compacted(masks, estimate):
    box = bounding_box(masks.any(axis=0) | estimate)
    masks = masks[(slice(None), *box)]
    return StructureSamples.from_masks(masks, estimate[box], masks.mean(axis=0), box)


def tumor():
    return {
        None: Samples(
            GRID, {"whole_tumor": shell(-9, 15), "tumor_core": shell(-9, 12), "enhancing_tumor": shell(-9, 6)}
        )
    }


def heart():
    return {
        phase: Samples(GRID, {"lv": shell(-9, cavity_mm), "myocardium": shell(cavity_mm, 17)})
        for phase, cavity_mm in (("ed", 12), ("es", 8))
    }


def write_scene(study, phases, folder, **more):
    prediction = Prediction(
        conditions=Conditions(study=study, method="unet", model="scene", inputs=[], settings={}),
        structures=study_named(study).described(next(iter(phases.values())).structures),
        phases=phases,
        slice_axis=0,
        backdrops={phase: {"image": Image(np.full(GRID.shape, 90, np.uint8), GRID)} for phase in phases},
        **more,
    )
    write_result(conclude(prediction, Options(), []), folder)
    return folder


def saved_segments(result, phase=None):
    """Return the saved segments by name, each covering the whole grid and free to edit."""
    segments = read_segmentation(result / segmentation_file(phase)).segments
    return {segment.name: replace(segment, mask=segment.on_grid(GRID), box=WHOLE) for segment in segments}


def saved_masks(result, phase=None):
    return {name: saved_segment.mask for name, saved_segment in saved_segments(result, phase).items()}


def save(segments, path):
    write_segmentation(list(segments), GRID, path)
    return path


def save_masks(masks, path):
    return save((Segment(name, mask, WHOLE) for name, mask in masks.items()), path)


def all_samples(samples):
    """Return each structure's samples in full: (samples, k, j, i)."""
    return {
        name: np.array([part.on_grid(part.mask(n), samples.grid) for n in range(samples.count)])
        for name, part in samples.structures.items()
    }


def same(masks, others):
    return masks.keys() == others.keys() and all(np.array_equal(masks[name], others[name]) for name in masks)

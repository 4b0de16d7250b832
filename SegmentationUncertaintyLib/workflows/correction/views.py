"""What a reviewer looks at: a result's contours and its samples. Light enough for Slicer's own process."""

import zipfile
from pathlib import Path

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.images.segmentation import Segment
from SegmentationUncertaintyLib.io.results.names import samples_file
from SegmentationUncertaintyLib.io.results.sample_files import read_samples
from SegmentationUncertaintyLib.io.results.summary import read_summary

DOUBTFUL_CHANCE = 0.1
"""A voxel is in doubt if the segmentation is at least this likely to have it wrong."""


def read_phases(result: Path | str) -> dict[Phase, Samples]:
    """Read the samples of a result folder, and none of its images."""
    summary = read_summary(result)
    structures = [structure.name for structure in summary.structures]
    try:
        return {
            phase: read_samples(Path(result) / samples_file(phase), structures) for phase in summary.phases
        }
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            result, " is incomplete or damaged (", private(error, "unreadable"), "). Run the analysis again."
        ) from error


def inner_contours(samples: Samples) -> list[Segment]:
    """Return what is left of each structure without its doubtful voxels."""
    return [
        Segment(name, part.estimate & (1 - part.probability < DOUBTFUL_CHANCE), part.box)
        for name, part in samples.calibrated.structures.items()
    ]


def outer_contours(samples: Samples) -> list[Segment]:
    """Return each structure together with its doubtful voxels."""
    return [
        Segment(name, part.estimate | (part.probability >= DOUBTFUL_CHANCE), part.box)
        for name, part in samples.calibrated.structures.items()
    ]


def sample_segments(samples: Samples, sample: int) -> list[Segment]:
    """Return one sample of all structures. They count from 0 to `samples.count - 1`."""
    return [Segment(name, part.mask(sample), part.box) for name, part in samples.structures.items()]

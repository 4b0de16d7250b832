"""A result's segmentation as a .seg.nrrd."""

from collections.abc import Sequence
from pathlib import Path

from SegmentationUncertaintyLib.core.catalogue import Structure
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.images.segmentation import Segment
from SegmentationUncertaintyLib.io.images.segmentation_files import write_segmentation


def write_estimate(samples: Samples, structures: Sequence[Structure], path: Path) -> None:
    segments = [
        Segment(
            structure.name,
            samples.structures[structure.name].estimate,
            samples.structures[structure.name].box,
            structure.color,
            structure.terminology,
            structure.value,
            structure.segment_id,
        )
        for structure in structures
    ]
    write_segmentation(segments, samples.grid, path)

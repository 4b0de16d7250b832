"""A whole result, to and from its folder."""

import json
import zipfile
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.calibration.conditions import Conditions
from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from SegmentationUncertaintyLib.images.segmentation import Segment
from SegmentationUncertaintyLib.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.results import names
from SegmentationUncertaintyLib.results.folder import staged
from SegmentationUncertaintyLib.results.report import report_html
from SegmentationUncertaintyLib.results.sample_files import read_samples, write_samples
from SegmentationUncertaintyLib.results.sampled import Sampled
from SegmentationUncertaintyLib.results.summary import (
    SUMMARY_FILE,
    Measurement,
    PartQuality,
    Summary,
    read_summary,
)
from SegmentationUncertaintyLib.results.tables import write_table


@dataclass(frozen=True, eq=False)
class Result:
    """`sampled` holds the probabilities as they are saved: calibrated, where the intervals are."""

    summary: Summary
    sampled: Sampled
    slices: list[PartQuality]


def write_result(result: Result, out: Path, *, overwrite: bool = False) -> None:
    with staged(out, overwrite=overwrite) as folder:
        write_result_files(result, folder)


def write_result_files(result: Result, folder: Path) -> None:
    """Fill a staging folder."""
    summary, sampled = result.summary, result.sampled
    uncertainty = {phase: uncertainty_map(samples) for phase, samples in sampled.phases.items()}
    for phase in sampled.phases:
        _write_phase(sampled, phase, uncertainty[phase], folder)
    for name, kind, rows in (
        (names.MEASUREMENTS_FILE, Measurement, summary.measurements),
        (names.SLICES_FILE, PartQuality, result.slices),
    ):
        write_table(folder / name, map(asdict, rows), [field.name for field in fields(kind)])
    sources = {name: str(path.absolute()) for name, path in sampled.sources.items()}
    for name, text in (
        (names.SOURCES_FILE, json.dumps(sources, indent=1)),
        (names.REPORT_FILE, report_html(summary, sampled, uncertainty)),
        (SUMMARY_FILE, summary.to_json()),
    ):
        (folder / name).write_text(text, encoding="utf-8")


def read_sampled(folder: Path | str) -> Sampled:
    """Read back a result's samples and images, as they were computed: later edits of files do not count."""
    folder, summary = Path(folder), read_summary(folder)
    provenance = summary.provenance
    structures = [one.name for one in summary.structures]
    try:
        return Sampled(
            conditions=Conditions(**provenance["conditions"]),
            structures=summary.structures,
            phases={
                phase: read_samples(folder / names.samples_file(phase), structures)
                for phase in summary.phases
            },
            slice_axis=provenance["slice_axis"],
            backdrops={
                phase: {
                    name: read_image(folder / names.backdrop_file(name, phase))
                    for name in provenance["images"]
                }
                for phase in summary.phases
            },
            traits=provenance["traits"],
            flags=summary.qc.flags,
            details=provenance["details"],
            sources=read_sources(folder),
            body_surface_m2=provenance["body_surface_m2"],
            curve=summary.curve,
        )
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder} is incomplete or damaged ({error}). Run the analysis again.") from error


def read_sources(folder: Path) -> dict[str, Path]:
    """Return the files that were analysed. Users may delete this list before they share a result."""
    path = folder / names.SOURCES_FILE
    return {name: Path(one) for name, one in json.loads(path.read_bytes()).items()} if path.exists() else {}


def _write_phase(sampled: Sampled, phase: Phase, uncertainty: Image, folder: Path) -> None:
    samples = sampled.phases[phase]
    grid = samples.grid
    segments = [
        Segment(one.name, samples.structures[one.name].estimate, samples.structures[one.name].box, one.color)
        for one in sampled.structures
    ]
    write_segmentation(segments, grid, folder / names.segmentation_file(phase))
    for name, file in names.probability_files(list(samples.structures), phase).items():
        one = samples.structures[name]
        write_image(Image(one.on_grid(_rounded(one.probability), grid), grid), folder / file)
    for name, image in {"uncertainty": uncertainty, **samples.maps}.items():
        box = grid.box_covering(image.grid)
        voxels = np.zeros(grid.shape, np.float32)
        if voxels[box].size:
            voxels[box] = _rounded(image.resampled(grid.cropped(box)).voxels)
        write_image(Image(voxels, grid), folder / names.map_file(name, phase))
    for name, image in sampled.backdrops[phase].items():
        write_image(image, folder / names.backdrop_file(name, phase))
    write_samples(samples, folder / names.samples_file(phase))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Drop the digits that mean nothing, and that would take most of the time and space to compress."""
    return np.rint(values * 4096) / 4096

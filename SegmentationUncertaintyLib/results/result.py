"""A whole result, to and from its folder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.catalogue import Part, Phase, Structure
from SegmentationUncertaintyLib.errors import InputError, private
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.images.grid import Grid, box_shape
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.nrrd_files import write_block, write_image
from SegmentationUncertaintyLib.images.segmentation import Segment
from SegmentationUncertaintyLib.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.measures.agreement import Agreement
from SegmentationUncertaintyLib.measures.findings import Findings
from SegmentationUncertaintyLib.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.results import names
from SegmentationUncertaintyLib.results.folder import Output, staged, untouched_files
from SegmentationUncertaintyLib.results.in_python import ResultView
from SegmentationUncertaintyLib.results.lesions import LESION_COLUMNS
from SegmentationUncertaintyLib.results.movie import read_movie, write_movie
from SegmentationUncertaintyLib.results.pictures import thumbnail
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.report import report_html
from SegmentationUncertaintyLib.results.sample_files import read_samples, write_samples
from SegmentationUncertaintyLib.results.summary import (
    SUMMARY_FILE,
    PartQuality,
    Summary,
    read_summary,
)
from SegmentationUncertaintyLib.results.tables import write_table
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.stored import read_json
from SegmentationUncertaintyLib.threads import side_by_side

Writer = Callable[[Path], None]
UNEDITED = "unedited/"


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultView):
    """`own_calibrations` are the texts of those that the user brought, which an update needs again."""

    slices: list[PartQuality]
    findings: Findings
    own_calibrations: Sequence[str] = ()


def write_result(result: Result, out: Path, *, overwrite: bool = False) -> None:
    with staged(out, Output.RESULT, overwrite=overwrite, inputs=result.prediction.sources.values()) as folder:
        write_result_files(result, folder)


def write_result_files(result: Result, folder: Path) -> None:
    """Fill a staging folder. Images and samples that are in it already stay as they are."""
    summary, prediction = result.summary, result.prediction
    phases = {phase: _as_stored(samples) for phase, samples in prediction.phases.items()}
    prediction = replace(prediction, phases=phases).calibrated
    uncertainty = {phase: uncertainty_map(samples) for phase, samples in prediction.phases.items()}
    writers: dict[str, Writer] = {
        names.samples_file(phase): partial(write_samples, raw) for phase, raw in phases.items()
    }
    if prediction.movie:
        writers[names.MOVIE_FILE] = partial(write_movie, prediction.movie)
    for phase in phases:
        writers |= _phase_writers(prediction, phase, uncertainty[phase])
    report, picture, *_ = side_by_side(
        partial(report_html, summary, prediction, uncertainty),
        partial(thumbnail, prediction),
        *(partial(write, folder / file) for file, write in writers.items() if not (folder / file).exists()),
    )
    (folder / names.THUMBNAIL_FILE).write_bytes(picture)
    _write_agreements(result.findings, summary, folder / names.AGREEMENT_FILE)
    rows = [measurement.cells for measurement in summary.measurements]
    write_table(folder / names.MEASUREMENTS_FILE, rows, list({name: None for row in rows for name in row}))
    columns = [field.name for field in fields(PartQuality) if field.default is not None]
    write_table(folder / names.SLICES_FILE, map(asdict, result.slices), columns)
    if summary.lists_lesions:
        write_table(folder / names.LESIONS_FILE, (lesion.cells for lesion in summary.lesions), LESION_COLUMNS)
    sources = {name: str(path.absolute()) for name, path in prediction.sources.items()}
    for name, text in (
        *(
            (names.CALIBRATION_COPIES.format(number), text)
            for number, text in enumerate(result.own_calibrations, 1)
        ),
        (names.SOURCES_FILE, json.dumps(sources, indent=1)),
        (names.REPORT_FILE, report),
        (SUMMARY_FILE, summary.to_json()),
    ):
        (folder / name).write_text(text, encoding="utf-8")


def read_result(folder: Path | str) -> ResultView:
    """Open a result folder, for its images and rows."""
    return ResultView(read_summary(folder), read_sampled(folder))


def read_sampled(folder: Path | str) -> Prediction:
    """Read back a result's samples and images, as they were computed: later edits of files do not count."""
    folder, summary = Path(folder), read_summary(folder)
    provenance = summary.provenance
    structures = [structure.name for structure in summary.structures]
    try:
        return Prediction(
            conditions=provenance.conditions,
            structures=summary.structures,
            phases={
                phase: read_samples(folder / names.samples_file(phase), structures)
                for phase in summary.phases
            },
            is_oriented=provenance.is_oriented,
            slice_axis=provenance.slice_axis,
            backdrops={
                phase: {
                    name: read_image(folder / names.backdrop_file(name, phase)) for name in provenance.images
                }
                for phase in summary.phases
            },
            image_quality=provenance.image_quality,
            seed=provenance.seed,
            post_operative=provenance.post_operative,
            flags=summary.qc.flags,
            details=provenance.details,
            sources=read_sources(folder),
            body_surface_m2=provenance.body_surface_m2,
            cycles_per_minute=provenance.cycles_per_minute,
            curve=summary.curve,
            movie=read_movie(path) if (path := folder / names.MOVIE_FILE).exists() else None,
            title=summary.title,
            edits=summary.edits,
        )
    except (OSError, KeyError) as error:
        raise InputError(
            folder, " is incomplete or damaged (", private(error, "unreadable"), "). Run the analysis again."
        ) from error


def read_sources(folder: Path) -> dict[str, Path]:
    """Return the files that were analysed. Users may delete this list before they share a result."""
    path = folder / names.SOURCES_FILE
    listed = read_json(path, dict[str, str], "Restore it, or delete it.") if path.exists() else {}
    return {name: Path(source) for name, source in listed.items()}


def stored_agreements(folder: Path, summary: Summary, prefix: str = "") -> dict[Part, Agreement]:
    """Read back how well each part's samples agree, or did when `UNEDITED`, if the folder still says."""
    if folder / names.AGREEMENT_FILE not in untouched_files(folder):
        return {}
    with np.load(folder / names.AGREEMENT_FILE, allow_pickle=False) as arrays:
        tables = {
            (structure.name, phase): arrays[key]
            for phase in summary.phases
            for index, structure in enumerate(summary.structures)
            if (key := f"{prefix}{phase}/{index}") in arrays
        }
    return {part: Agreement(table[0, :-1].astype(int), *table[1:]) for part, table in tables.items()}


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


def _write_agreements(findings: Findings, summary: Summary, path: Path) -> None:
    tables = {}
    for phase in summary.phases:
        for index, structure in enumerate(summary.structures):
            for prefix, agreements in (("", findings.agreements), (UNEDITED, findings.unedited)):
                if agreement := agreements.get((structure.name, phase)):
                    indices, *columns = astuple(agreement)
                    tables[f"{prefix}{phase}/{index}"] = np.array([np.r_[indices, -1], *columns])
    np.savez(path, **tables)  # type: ignore[arg-type]


def _phase_writers(prediction: Prediction, phase: Phase, uncertainty: Image) -> dict[str, Writer]:
    samples = prediction.phases[phase]
    grid = samples.grid
    writers: dict[str, Writer] = {
        names.segmentation_file(phase): partial(write_estimate, samples, prediction.structures),
    }
    for name, file in names.probability_files(list(samples.structures), phase).items():
        structure = samples.structures[name]
        writers[file] = partial(_write_map, Image(structure.probability, grid.cropped(structure.box)), grid)
    for name, image in {"uncertainty": uncertainty, **samples.maps}.items():
        writers[names.map_file(name, phase)] = partial(_write_map, image, grid)
    for name, image in prediction.backdrops[phase].items():
        writers[names.backdrop_file(name, phase)] = partial(write_image, image)
    return writers


def _write_map(image: Image, grid: Grid, path: Path) -> None:
    box = grid.box_covering(image.grid)
    is_empty = 0 in box_shape(box)
    voxels = np.zeros(box_shape(box)) if is_empty else image.resampled(grid.cropped(box)).voxels
    # Further digits mean nothing, and would take most of the time and space to compress.
    write_block((np.rint(plane * 4096) / 4096 for plane in voxels), box, grid, path)


def _as_stored(samples: Samples) -> Samples:
    """Round probabilities as `samples.npz` does, so that maps written after reading it are the same."""
    most = np.iinfo(np.uint16).max
    structures = {
        name: replace(structure, probability=np.rint(structure.probability * most) / most)
        for name, structure in samples.structures.items()
    }
    return replace(samples, structures=structures)

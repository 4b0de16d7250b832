"""A whole result, to and from its folder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.assess.measures.agreement_files import write_agreements
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.grid import Grid, box_shape
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.threads import side_by_side
from SegmentationUncertaintyLib.io.images.nrrd_files import write_block, write_image
from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.estimate import write_estimate
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.lesions import lesion_columns
from SegmentationUncertaintyLib.io.results.movie import write_movie
from SegmentationUncertaintyLib.io.results.reading import read_sampled
from SegmentationUncertaintyLib.io.results.sample_files import write_samples
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE, PartQuality, read_summary
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.report.in_python import ResultView
from SegmentationUncertaintyLib.report.page import report_html
from SegmentationUncertaintyLib.report.pictures import thumbnail

Writer = Callable[[Path], None]


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultView):
    """`own_calibrations` are the texts of those that the user brought, which an update needs again."""

    slices: list[PartQuality]
    findings: Findings
    own_calibrations: Sequence[str] = ()
    candidates: Sequence[Piece] = ()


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
        partial(report_html, summary, prediction, uncertainty, result.candidates),
        partial(thumbnail, prediction),
        *(partial(write, folder / file) for file, write in writers.items() if not (folder / file).exists()),
    )
    (folder / names.THUMBNAIL_FILE).write_bytes(picture)
    write_agreements(result.findings, summary, folder / names.AGREEMENT_FILE)
    write_table(folder / names.MEASUREMENTS_FILE, (measurement.cells for measurement in summary.measurements))
    columns = [field.name for field in fields(PartQuality) if field.default is not None]
    write_table(folder / names.SLICES_FILE, map(asdict, result.slices), columns)
    if summary.lists_lesions:
        cells = (lesion.cells for lesion in summary.lesions)
        write_table(folder / names.LESIONS_FILE, cells, lesion_columns(summary.lesions))
    if prediction.checks:
        checks = {"phases": list(map(asdict, prediction.checks))}
        (folder / names.CHECKS_FILE).write_text(json.dumps(checks), encoding="utf-8")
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

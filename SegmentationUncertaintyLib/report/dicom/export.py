"""A result as DICOM, filed under the study that it was computed from."""

import importlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from SegmentationUncertaintyLib.core.catalogue import part_label
from SegmentationUncertaintyLib.core.errors import MissingPackageError
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.folder import Output, check_destination, staged, untouched_files
from SegmentationUncertaintyLib.io.results.reading import read_sampled
from SegmentationUncertaintyLib.io.results.summary import read_summary

FIRST_SERIES_NUMBER = 9001


@dataclass(frozen=True)
class DicomExport:
    """The files that were written, and what their user should know."""

    files: list[Path]
    notes: list[str]


def export_dicom(
    result: Path | str,
    *,
    source: Path | str | Sequence[Path | str] | None = None,
    out: Path | str,
    probabilities: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> DicomExport:
    """Write the segmentation as DICOM SEG, and the measurements as TID 1500 reports.

    Parameters
    ----------
    result
        The folder of an analysis.
    source
        The DICOM series that was analysed; for phases, their cine or a series for each. By default, what the
        result was computed from.
    probabilities
        Also write a fractional SEG, which Slicer loads as hundreds of meaningless segments.
    """
    require_highdicom()
    import pydicom

    from SegmentationUncertaintyLib.report.dicom.measurement_report import measurement_report, tables
    from SegmentationUncertaintyLib.report.dicom.segmentations import segmentation
    from SegmentationUncertaintyLib.report.dicom.sources import find_sources

    result, out = Path(result), Path(out)
    summary = read_summary(result)
    prediction = read_sampled(result)
    given = [source] if isinstance(source, Path | str) else source or []
    read = [result, *given, *prediction.sources.values()]
    check_destination(out, Output.EXPORT, overwrite=overwrite, inputs=read)
    progress(0, "Reading the source images")
    sources = find_sources(result, prediction, list(map(Path, given)))

    files: list[str] = []
    segmentations = {}
    notes = list(dict.fromkeys(note for found in sources.values() for note in found.notes))
    stems = ["segmentation", "probability"] if probabilities else ["segmentation"]
    kinds = [(phase, stem) for phase in sources for stem in stems]
    # The source's UIDs must be repeated even if they are invalid, and pydicom's warnings would quote them.
    quiet = warnings.catch_warnings(action="ignore")
    with (
        quiet,
        pydicom.config.disable_value_validation(),
        staged(out, Output.EXPORT, overwrite=overwrite, inputs=read) as folder,
    ):
        for index, (phase, stem) in enumerate(kinds):
            progress(0.2 + 0.7 * index / len(kinds), f"Writing the {stem}")
            written = segmentation(
                summary,
                prediction.phases[phase],
                phase,
                sources[phase],
                fractional=stem == "probability",
                series_number=FIRST_SERIES_NUMBER + len(files),
            )
            if written:
                files.append(names.phased(stem, phase, "dcm"))
                written.dataset.save_as(folder / files[-1], enforce_file_format=True)
                del written.dataset.PixelData
                if stem == "segmentation":
                    segmentations[phase] = written
        progress(0.9, "Writing the reports")
        for table in tables(summary, segmentations):
            report = measurement_report(summary, table, sources, FIRST_SERIES_NUMBER + len(files))
            stem = "lesions" if table.lesions else "measurements"
            number = 1 + sum(name.startswith(stem) for name in files)
            files.append(f"{stem}.{number}.dcm" if number > 1 else f"{stem}.dcm")
            report.save_as(folder / files[-1], enforce_file_format=True)
    progress(1, "Done")

    if empty := [
        part_label(summary.label_of(name), phase)
        for phase, samples in prediction.phases.items()
        for name, structure in samples.structures.items()
        if not structure.estimate.any()
    ]:
        notes.append(f"These are empty, so they have measurements but no segment: {', '.join(empty)}.")
    contours = [result / names.segmentation_file(phase) for phase in sources]
    if (ours := untouched_files(result)) and any(path.exists() and path not in ours for path in contours):
        notes.append(
            "The result's .seg.nrrd was saved again after the analysis, and changes made there are not in "
            "this export. To include them, run `update` and export its result."
        )
    return DicomExport([out / name for name in files], notes)


def require_highdicom() -> None:
    try:
        importlib.import_module("highdicom")
    except ImportError as error:
        raise MissingPackageError(
            f"DICOM export needs highdicom, which cannot be imported ({error}). Run "
            '`pip install "segmentation-uncertainty[dicom]"`, or in Slicer\'s Python console '
            '`slicer.util.pip_install("highdicom")`.'
        ) from error

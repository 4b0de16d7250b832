"""A result as DICOM, filed under the study that it was computed from."""

import importlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from SegmentationUncertaintyLib.catalogue import Phase
from SegmentationUncertaintyLib.errors import MissingPackageError
from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintyLib.results import names
from SegmentationUncertaintyLib.results.folder import Output, check_destination, staged, untouched_files
from SegmentationUncertaintyLib.results.result import read_sampled
from SegmentationUncertaintyLib.results.summary import read_summary

REPORT_FILE = "measurements.dcm"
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
    overwrite: bool = False,
    progress: Progress = silent,
) -> DicomExport:
    """Write the segmentation and the probabilities as DICOM SEG, and the measurements as a TID 1500 report.

    Parameters
    ----------
    result
        The folder of an analysis.
    source
        The DICOM series that was analysed; for a heart, the cine, or the ED and the ES series. By default,
        what the result was computed from.
    """
    require_highdicom()
    import pydicom

    from SegmentationUncertaintyLib.export.measurement_report import measurement_report
    from SegmentationUncertaintyLib.export.segmentations import segmentation
    from SegmentationUncertaintyLib.export.sources import find_sources

    result, out = Path(result), Path(out)
    summary = read_summary(result)
    sampled = read_sampled(result)
    given = [source] if isinstance(source, Path | str) else source or []
    read = [result, *given, *sampled.sources.values()]
    check_destination(out, Output.EXPORT, overwrite=overwrite, inputs=read)
    progress(0, "Reading the source images")
    sources = find_sources(result, sampled, [Path(one) for one in given])

    files = []
    references: dict[Phase, pydicom.Dataset] = {}
    kinds = [(phase, stem) for phase in sources for stem in ("segmentation", "probability")]
    # The source's UIDs must be repeated even if they are invalid, and pydicom's warnings would quote them.
    quiet = warnings.catch_warnings(action="ignore")
    with (
        quiet,
        pydicom.config.disable_value_validation(),
        staged(out, Output.EXPORT, overwrite=overwrite, inputs=read) as folder,
    ):
        for index, (phase, stem) in enumerate(kinds):
            progress(0.2 + 0.7 * index / len(kinds), f"Writing the {stem}")
            dataset = segmentation(
                summary,
                sampled.phases[phase],
                phase,
                sources[phase],
                fractional=stem == "probability",
                series_number=FIRST_SERIES_NUMBER + index,
            )
            files.append(names.phased(stem, phase, "dcm"))
            dataset.save_as(folder / files[-1], enforce_file_format=True)
            del dataset.PixelData
            references.setdefault(phase, dataset)
        progress(0.9, "Writing the report")
        report = measurement_report(summary, references, sources, FIRST_SERIES_NUMBER + len(kinds))
        report.save_as(folder / REPORT_FILE, enforce_file_format=True)
    progress(1, "Done")

    notes = list(dict.fromkeys(note for one in sources.values() for note in one.notes))
    contours = [result / names.segmentation_file(phase) for phase in sources]
    if (ours := untouched_files(result)) and any(one.exists() and one not in ours for one in contours):
        notes.append(
            "The result's .seg.nrrd was saved again after the analysis, and changes made there are not in "
            "this export. To include them, run `update` and export its result."
        )
    return DicomExport([out / name for name in [*files, REPORT_FILE]], notes)


def require_highdicom() -> None:
    try:
        importlib.import_module("highdicom")
    except ImportError as error:
        raise MissingPackageError(
            f"DICOM export needs highdicom, which cannot be imported ({error}). Run "
            '`pip install "segmentation-uncertainty[dicom]"`, or in Slicer\'s Python console '
            '`slicer.util.pip_install("highdicom")`.'
        ) from error

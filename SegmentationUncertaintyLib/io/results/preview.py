"""A first segmentation, to look at while sampling goes on."""

from functools import partial
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.samples import Preview, Samples
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.held_files import patiently
from SegmentationUncertaintyLib.io.results.estimate import write_estimate

SUFFIX = ".seg.nrrd"


def preview_writer(study: Study, file: Path | str | None, out: Path | str | None) -> Preview | None:
    """Check the destination at once, and return what writes the preview there."""
    if file is None:
        return None
    path = Path(file).resolve()
    within_out = out is not None and path.is_relative_to(Path(out).resolve())
    if path.exists() or within_out or not path.parent.is_dir() or not path.name.endswith(SUFFIX):
        raise InputError(
            f"{file} cannot take the preview. Name a new {SUFFIX} file, in a folder that exists and is not "
            "the result's."
        )
    return partial(_write, study, path)


def _write(study: Study, path: Path, samples: Samples) -> None:
    # Whoever waits for the file must never find half of it.
    unfinished = path.with_name(f".unfinished-{path.name}")
    write_estimate(samples, study.described(samples.structures, list(study.structures)), unfinished)
    patiently(unfinished.replace, path)

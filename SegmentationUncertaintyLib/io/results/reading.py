"""A result's samples and images, read back from its folder."""

from pathlib import Path

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.checked import Checks
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.held_files import remedy_for
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.folder import require_as_written
from SegmentationUncertaintyLib.io.results.movie import read_movie
from SegmentationUncertaintyLib.io.results.sample_files import read_samples
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.io.stored import read_json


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
            checks=_read_checks(folder) if summary.checked_slices else [],
        )
    except (OSError, KeyError) as error:
        state = "cannot be read" if isinstance(error, PermissionError) else "is incomplete or damaged"
        remedy = remedy_for(error, "Run the analysis again.")
        raise InputError(folder, f" {state} (", private(error, "unreadable"), f"). {remedy}") from error


def read_unchecked(folder: Path, sampled: Prediction, phase: Phase) -> Samples:
    """Return a phase's samples from before its first check. `sampled` was read from `folder`."""
    for checks in sampled.checks:
        if checks.phase == phase:
            return read_samples(folder / names.unchecked_file(phase), list(checks.profiles))
    return sampled.phases[phase]


def _read_checks(folder: Path) -> list[Checks]:
    require_as_written(path := folder / names.CHECKS_FILE)
    return read_json(path, dict[str, list[Checks]], "Restore it.")["phases"]


def read_sources(folder: Path) -> dict[str, Path]:
    """Return the files that were analysed. Users may delete this list before they share a result."""
    path = folder / names.SOURCES_FILE
    listed = read_json(path, dict[str, str], "Restore it, or delete it.") if path.exists() else {}
    return {name: Path(source) for name, source in listed.items()}

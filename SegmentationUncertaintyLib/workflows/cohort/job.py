"""One case: the paths and options that travel to a worker, and what the worker does with them."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.workflows.cohort import records
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, digest, save_json

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.report.result import Result


@dataclass(frozen=True, kw_only=True)
class Job:
    """`analysis` names a function such as `analyse_<study>`, and `settings` is the digest for its record."""

    case: str
    cohort: str
    analysis: str
    inputs: dict[str, str]
    arguments: dict[str, Any]
    settings: str
    limit_s: float


def perform(**fields: Any) -> None:
    """Run a `Job`, in a worker."""
    from SegmentationUncertaintyLib.workflows.cohort.comparison import portrait_of

    job = Job(**fields)
    folder = CohortFolder(Path(job.cohort))
    if not folder.state.is_dir():
        raise InputError("The worker cannot see ", folder.path, ". Use a folder that all machines share.")
    inputs = {role: Path(path) for role, path in job.inputs.items()}
    # Taken first, so that a file which changes during the analysis is noticed by the next run.
    stamps, content = records.stamps_digest(inputs), records.content_digest(inputs)
    out = folder.result(job.case)
    earlier_contours = records.contours_by_voxels(folder, job.case)
    result = pkgutil.resolve_name(job.analysis)(**inputs, **job.arguments, out=out, overwrite=True)
    qc = result.summary.qc
    phase, position = _worst_place(result)
    voxels = records.voxels_digest(out)
    record = records.Record(
        settings=job.settings,
        inputs=records.known_as(folder, job.case, inputs, content),
        content=content,
        input_stamps=stamps,
        manifest=digest(records.result_digests(out)),
        contours=earlier_contours.get(voxels, voxels),
        verdict=qc.verdict,
        risk=qc.risk,
        priority=qc.priority,
        risk_fitted=qc.risk_fitted,
        worst_phase=phase,
        worst_position_lps_mm=list(position) if position else None,
    )
    save_json(folder.portrait(job.case), portrait_of(result.summary, result.prediction, record.manifest))
    records.save_record(folder, job.case, record)


def _worst_place(result: "Result") -> tuple[Phase, tuple[float, ...] | None]:
    """Go by the gravest flag that has a place, or else by the slice with the most volume in doubt."""
    for flag in result.summary.qc.flags:
        if flag.position_lps_mm:
            return flag.phase or result.summary.phases[0], flag.position_lps_mm
    worst = max(result.slices, key=lambda part: part.volume_ml * (1 - part.expected_dice), default=None)
    if worst is None or worst.slice is None:
        return result.summary.phases[0], None
    from SegmentationUncertaintyLib.assess.quality.slices import slice_position

    samples, axis = result.prediction.phases[worst.phase], result.prediction.slice_axis
    return worst.phase, slice_position(samples, worst.structure, axis, worst.slice - 1)

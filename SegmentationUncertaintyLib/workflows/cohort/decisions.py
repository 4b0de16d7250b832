"""A person's decisions and corrections. Each is saved at once, and all else follows. Cheap to import."""

from pathlib import Path
from typing import Any

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.io.results.folder import untouched_files
from SegmentationUncertaintyLib.io.results.names import segmentation_file
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Decision, read_cohort, save_decision
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder
from SegmentationUncertaintyLib.workflows.cohort.follow_ups import follow_patients
from SegmentationUncertaintyLib.workflows.cohort.index import read_index
from SegmentationUncertaintyLib.workflows.cohort.tables import write_tables


def accept_case(out: Path | str, case: str, *, note: str = "") -> Cohort:
    """Vouch for the case's contours as they stand. A case that was edited stays so."""
    cohort = read_cohort(out)
    entry = cohort.entry(case)
    contours = {entry.result / segmentation_file(phase) for phase in cohort.study.phases}
    if changed := contours - untouched_files(entry.result):
        raise InputError(f"{min(changed)} was changed after it was measured. Save it as the case's edit.")
    decision = Decision.EDITED if entry.edited else Decision.ACCEPT
    save_decision(CohortFolder(cohort.folder), case, decision, note or entry.note, edited=entry.edited)
    return _published(out)


def reject_case(out: Path | str, case: str, *, note: str = "") -> Cohort:
    """Mark the case's numbers as not to be used. An edit of it is kept."""
    cohort = read_cohort(out)
    entry = cohort.entry(case)
    save_decision(CohortFolder(cohort.folder), case, Decision.REJECT, note or entry.note, edited=entry.edited)
    return _published(out)


def edit_case(
    out: Path | str, case: str, *, note: str = "", progress: Progress = silent, **edits: Any
) -> Cohort:
    """Update the case's result with corrections, on top of earlier ones. The automatic result is kept.

    Parameters
    ----------
    edits
        The arguments of `update_result` that say what was corrected, such as `edited` and `labels`.
    """
    cohort = read_cohort(out)
    entry, folder = cohort.entry(case), CohortFolder(cohort.folder)
    if read_index(folder).has_own_calibration and not cohort.calibration:
        raise InputError(f"{folder.sources} named the calibration, and is gone. Run the cohort again first.")
    library.update_result(
        entry.result,
        **edits,
        out=folder.edited(case),
        overwrite=True,
        calibration=cohort.calibration,
        progress=progress,
    )
    save_decision(folder, case, Decision.EDITED, note or entry.note, edited=True)
    return _published(out)


def _published(out: Path | str) -> Cohort:
    try:
        if CohortFolder(Path(out)).follow_ups.exists():
            follow_patients(read_cohort(out))
        return write_tables(out)
    except PermissionError as error:
        raise PermissionError(f"The decision is saved, but not yet in the tables. {error}") from error

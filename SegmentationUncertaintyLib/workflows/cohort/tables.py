"""A cohort's tables, its methods paragraph and its overview page, which follow the review."""

import tempfile
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.assess.cohort import ALL_GROUPS
from SegmentationUncertaintyLib.core.errors import InputError, shareable
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import MEASUREMENTS_FILE
from SegmentationUncertaintyLib.io.results.summary import Measurement, Summary, read_summary
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Entry, read_cohort
from SegmentationUncertaintyLib.workflows.cohort.estimates import Estimate, read_estimates, state_of
from SegmentationUncertaintyLib.workflows.cohort.folder import (
    COHORT_FILE,
    ESTIMATES_FILE,
    GROUPS_FILE,
    METHODS_FILE,
    OVERVIEW_FILE,
    VALUES_FILE,
    CohortFolder,
)
from SegmentationUncertaintyLib.workflows.cohort.index import upgraded_index
from SegmentationUncertaintyLib.workflows.cohort.methods_text import MethodsText
from SegmentationUncertaintyLib.workflows.cohort.values import GROUP_COLUMNS, Values

COHORT_COLUMNS = (
    *("case", "status", "reason", "verdict", "risk", "priority", "flags"),
    *("decision", "note", "patient", "group", "result"),
)
ESTIMATE_COLUMNS = tuple(field.name for field in fields(Estimate))
UNUSUAL = "unusual_in_cohort"
MEASUREMENT_COLUMNS = ("case", *(field.name for field in fields(Measurement)), "verdict", "decision")


def write_tables(out: Path | str) -> Cohort:
    """Write the tables and the overview from the results and decisions as they are now.

    A table that a person has changed is kept under another name. Estimates that no longer hold are dropped.
    """
    # Imported here because it brings Jinja, which opening a worklist does not need.
    from SegmentationUncertaintyLib.workflows.cohort.overview import write_overview

    folder = CohortFolder(Path(out).absolute())
    with (
        folder.lock("tables"),
        staged(folder.path, Output.COHORT, overwrite=True) as staging,
        tempfile.TemporaryFile(dir=staging) as spool,
    ):
        reasons = {case.name: case.problem for case in upgraded_index(folder).cases}
        cohort = read_cohort(folder.path)
        rows: dict[str, dict[str, Any]] = {
            case.name: {
                "case": case.name,
                "status": "failed",
                "reason": reasons.get(case.name) or case.problem,
            }
            | {"patient": case.patient, "group": case.group}
            for case in cohort.cases
        }
        values, methods = Values(cohort.study, spool), MethodsText(cohort.study)

        def measurements() -> Iterator[dict[str, Any]]:
            # One summary at a time, so that memory does not grow with the cohort.
            for name, entry in cohort.entries.items():
                try:
                    summary = read_summary(entry.result)
                except InputError as error:
                    rows[name]["reason"] = shareable(error.reason)
                    continue
                rows[name] |= _result_cells(cohort, entry, summary)
                values.add(entry, summary, rows[name]["verdict"])
                methods.add(summary, rows[name]["verdict"])
                yield from (rows[name] | vars(measurement) for measurement in summary.measurements)

        write_table(staging / MEASUREMENTS_FILE, measurements(), MEASUREMENT_COLUMNS)
        write_table(staging / COHORT_FILE, rows.values(), COHORT_COLUMNS)
        write_table(
            staging / VALUES_FILE, (row | values.cells(name) for name, row in rows.items()), values.header
        )
        write_table(staging / GROUPS_FILE, summaries := list(values.summaries()), GROUP_COLUMNS)
        stored = read_estimates(cohort)
        estimates = stored if stored and stored.state == state_of(cohort) else None
        if estimates:
            write_table(staging / ESTIMATES_FILE, map(vars, estimates.rows), ESTIMATE_COLUMNS)
        account = methods.account(
            cohort, len(values.groups[ALL_GROUPS]), estimates, stored.tool if stored else ""
        )
        (staging / METHODS_FILE).write_text("\n\n".join([account.text, *account.references]) + "\n", "utf-8")
        write_overview(staging / OVERVIEW_FILE, cohort, rows, values, summaries, account, estimates)
    return cohort


def _result_cells(cohort: Cohort, entry: Entry, summary: Summary) -> dict[str, Any]:
    result = entry.result.relative_to(cohort.folder).as_posix()
    # A correction is judged on its own.
    standing = None if entry.edited else entry.standing
    usual, reason = (standing.usual_flags, standing.reason) if standing else ([], "")
    flags = [flag for flag in summary.qc.flags if flag.severity != Severity.NOTE and flag.code not in usual]
    return {
        "status": "ok",
        "reason": reason,
        "verdict": (standing or summary.qc).verdict,
        "risk": summary.qc.risk,
        "priority": (standing or summary.qc).priority,
        "flags": " ".join([UNUSUAL] * bool(reason) + list(dict.fromkeys(flag.code for flag in flags))),
        "decision": entry.decision_text,
        "note": entry.note,
        "result": result,
        "first_flag": reason or (flags[0].message if flags else ""),
    }

"""A cohort's tables, its methods paragraph and its overview page, which follow the review."""

import tempfile
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.errors import InputError, shareable
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import MEASUREMENTS_FILE
from SegmentationUncertaintyLib.io.results.summary import Measurement, Summary, read_summary
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Entry, read_cohort
from SegmentationUncertaintyLib.workflows.cohort.folder import (
    COHORT_FILE,
    GROUPS_FILE,
    METHODS_FILE,
    OVERVIEW_FILE,
    VALUES_FILE,
    CohortFolder,
)
from SegmentationUncertaintyLib.workflows.cohort.index import upgraded_index
from SegmentationUncertaintyLib.workflows.cohort.methods_text import MethodsText
from SegmentationUncertaintyLib.workflows.cohort.values import ALL_GROUPS, GROUP_COLUMNS, Values

COHORT_COLUMNS = (
    *("case", "status", "reason", "verdict", "risk", "priority", "flags"),
    *("decision", "note", "patient", "group", "result"),
)
MEASUREMENT_COLUMNS = ("case", *(field.name for field in fields(Measurement)), "verdict", "decision")


def write_tables(out: Path | str) -> Cohort:
    """Write the tables and the overview from the results and decisions as they are now.

    A table that a person has changed is kept under another name.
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
                values.add(entry, summary)
                methods.add(summary)
                yield from (rows[name] | vars(measurement) for measurement in summary.measurements)

        write_table(staging / MEASUREMENTS_FILE, measurements(), MEASUREMENT_COLUMNS)
        write_table(staging / COHORT_FILE, rows.values(), COHORT_COLUMNS)
        write_table(
            staging / VALUES_FILE, (row | values.cells(name) for name, row in rows.items()), values.header
        )
        write_table(staging / GROUPS_FILE, summaries := list(values.summaries()), GROUP_COLUMNS)
        account = methods.account(cohort, len(values.groups[ALL_GROUPS]))
        (staging / METHODS_FILE).write_text("\n\n".join([account.text, *account.references]) + "\n", "utf-8")
        write_overview(staging / OVERVIEW_FILE, cohort, rows, values, summaries, account)
    return cohort


def _result_cells(cohort: Cohort, entry: Entry, summary: Summary) -> dict[str, Any]:
    result = entry.result.relative_to(cohort.folder).as_posix()
    flags = [flag for flag in summary.qc.flags if flag.severity != Severity.NOTE]
    return {
        "status": "ok",
        "verdict": summary.qc.verdict,
        "risk": summary.qc.risk,
        "priority": summary.qc.priority,
        "flags": " ".join(dict.fromkeys(flag.code for flag in flags)),
        "decision": entry.decision_text,
        "note": entry.note,
        "result": result,
        "first_flag": flags[0].message if flags else "",
    }

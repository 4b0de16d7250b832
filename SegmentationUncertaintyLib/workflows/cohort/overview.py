"""A cohort's page, written row by row so that its size takes no memory."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from SegmentationUncertaintyLib.core.declarations import Account
from SegmentationUncertaintyLib.io.results.names import REPORT_FILE, THUMBNAIL_FILE
from SegmentationUncertaintyLib.io.results.summary import Verdict
from SegmentationUncertaintyLib.report.pages import page_script, template
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort
from SegmentationUncertaintyLib.workflows.cohort.estimates import Estimates
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder
from SegmentationUncertaintyLib.workflows.cohort.follow_ups import read_follow_ups
from SegmentationUncertaintyLib.workflows.cohort.values import Column, Values

MOST_CASE_COLUMNS, MOST_GROUPS, MOST_SUMMARY_ROWS = 5, 9, 40


def write_overview(
    path: Path,
    cohort: Cohort,
    rows: Mapping[str, Mapping[str, Any]],
    values: Values,
    summaries: Sequence[Mapping[str, Any]],
    methods: Account,
    estimates: Estimates | None,
) -> None:
    def address(file: Path) -> str:
        return quote(file.relative_to(cohort.folder).as_posix())

    def cases() -> Iterator[dict[str, Any]]:
        for entry in cohort.worklist:
            if rows[entry.name]["status"] == "ok":
                picture = entry.result / THUMBNAIL_FILE
                yield {
                    **rows[entry.name],
                    "link": address(entry.result / REPORT_FILE),
                    "thumbnail": address(picture) if picture.is_file() else None,
                    "cells": values.cells(entry.name),
                }

    folder = CohortFolder(cohort.folder)
    page = template("cohort.html").generate(
        cohort=cohort,
        rows=cases(),
        waiting=[
            entry.name
            for entry in cohort.worklist
            if rows[entry.name].get("verdict", Verdict.PASS) != Verdict.PASS and not entry.decision
        ],
        counts=Counter(row["verdict"] for row in rows.values() if row["status"] == "ok"),
        failed=[row for row in rows.values() if row["status"] != "ok"],
        columns=_telling(list(values.columns.values())),
        summarised=list(values.columns.values())[:MOST_SUMMARY_ROWS],
        groups={group: len(cases) for group, cases in list(values.groups.items())[:MOST_GROUPS]},
        is_abridged=len(values.columns) > MOST_SUMMARY_ROWS or len(values.groups) > MOST_GROUPS,
        summaries={(found["group"], found["measurement"]): found for found in summaries},
        estimates={(row.group, row.quantity): row for row in estimates.rows} if estimates else {},
        were_estimated=folder.estimates.exists(),
        follow_ups=[
            (follow_up, address(folder.follow_up(follow_up.patient) / REPORT_FILE))
            for follow_up in read_follow_ups(cohort.folder)
        ],
        methods=methods,
        script=page_script("folding.js", "cohort.js"),
    )
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(page)


def _telling(columns: Sequence[Column]) -> list[Column]:
    """Choose those with cut-offs, then each structure's first, and keep their order."""
    firsts = {column.structure: column for column in reversed(columns)}
    ranked = sorted(
        columns, key=lambda column: (not column.has_cutoffs, firsts[column.structure] is not column)
    )
    return sorted(ranked[:MOST_CASE_COLUMNS], key=columns.index)

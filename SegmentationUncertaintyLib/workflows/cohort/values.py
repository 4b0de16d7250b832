"""A cohort's numbers with one row per case, and their summary by group."""

import json
import statistics
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from SegmentationUncertaintyLib.assess.cohort import ALL_GROUPS, NO_GROUP
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.results.summary import Measurement, Summary, Verdict
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintyLib.workflows.cohort.entries import Decision, Entry

CASE_COLUMNS = ("case", "patient", "group", "status", "verdict", "decision", "calibrated")
GROUP_COLUMNS = (
    *("group", "measurement", "cases", "patients"),
    *("mean", "sd", "minimum", "lower_quartile", "median", "upper_quartile", "maximum"),
)
ADJUSTED = "_adjusted"


@dataclass(frozen=True)
class Column:
    """A measurement, as tables name it and as a reader does."""

    name: str
    structure: str
    quantity: str
    unit: str
    has_cutoffs: bool


def column_name(found: Measurement) -> str:
    unit = found.unit.lower().replace("%", "percent").replace("/", "_per_").replace("²", "2")
    return "_".join(filter(None, (*found.key, unit)))


def is_counted(entry: Entry, verdict: Verdict) -> bool:
    """A result that failed its checks counts only once a person has vouched for it."""
    return entry.decision != Decision.REJECT and (verdict != Verdict.FAIL or bool(entry.decision))


class Values:
    """Keeps each case's cells in a `spool` file, since the columns are known only after the last case."""

    def __init__(self, study: Study, spool: IO[bytes]) -> None:
        self.columns: dict[str, Column] = {}
        self._study, self._spool = study, spool
        self._chances: dict[str, dict[str, None]] = {}
        self._offsets: dict[str, int] = {}
        self._counted: dict[str, tuple[str, str]] = {}

    def add(self, entry: Entry, summary: Summary, verdict: Verdict) -> None:
        if entry.decision == Decision.REJECT:
            return
        labels = {structure.name: structure.label for structure in summary.structures}
        cells: dict[str, Any] = {"calibrated": all(found.calibrated for found in summary.measurements)}
        for found in summary.measurements:
            name = column_name(found)
            cells |= {name: found.value, f"{name}_lower": found.lower, f"{name}_upper": found.upper}
            if not found.calibrated:
                cells[f"{name}_estimated"] = True
            if found.adjusted is not None:
                cells[name + ADJUSTED] = found.adjusted
            chances = {f"{name}_below_{cutoff}": chance for cutoff, chance in (found.below or {}).items()}
            cells |= chances
            self._chances.setdefault(name, {}).update(dict.fromkeys(chances))
            for end in ("", ADJUSTED):
                if name + end in cells and name + end not in self.columns:
                    self.columns[name + end] = Column(
                        name + end,
                        labels.get(found.structure, found.structure),
                        wording.quantity_text(found) + end.replace("_", ", "),
                        found.unit,
                        bool(self._study.quantity(found.key).cutoffs),
                    )
        self._offsets[entry.name] = self._spool.seek(0, 2)
        self._spool.write(json.dumps(cells).encode() + b"\n")
        if is_counted(entry, verdict):
            self._counted[entry.name] = entry.case.group, entry.case.patient

    def cells(self, case: str) -> dict[str, Any]:
        """Return none for a case that was rejected, or has no result."""
        if case not in self._offsets:
            return {}
        self._spool.seek(self._offsets[case])
        return dict(json.loads(self._spool.readline()))

    @property
    def header(self) -> list[str]:
        header = list(CASE_COLUMNS)
        for name in self.columns:
            bounds = () if name.endswith(ADJUSTED) else (f"{name}_lower", f"{name}_upper")
            header += [name, *bounds, *self._chances.get(name, ())]
        return header

    @property
    def groups(self) -> dict[str, list[str]]:
        """The cases that are counted: all of them, and then those of each group."""
        groups: dict[str, list[str]] = {}
        for case, (group, _) in self._counted.items():
            groups.setdefault(group or NO_GROUP, []).append(case)
        named = dict(sorted(groups.items())) if groups.keys() - {NO_GROUP} else {}
        return {ALL_GROUPS: list(self._counted), **named}

    def summaries(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of `GROUP_COLUMNS`."""
        for group, cases in self.groups.items():
            numbers = {name: array("d") for name in self.columns}
            patients = dict.fromkeys(self.columns, 0)
            # A patient's cases follow each other, so that each patient is counted once.
            last_patient: dict[str, str] = {}
            for case in sorted(cases, key=lambda case: self._counted[case][1]):
                cells, patient = self.cells(case), self._counted[case][1]
                for name in numbers.keys() & cells.keys():
                    numbers[name].append(cells[name])
                    patients[name] += last_patient.get(name) != patient
                    last_patient[name] = patient
            for name, found in numbers.items():
                if found:
                    yield {"group": group, "measurement": name, "patients": patients[name]} | _described(
                        found
                    )


def _described(numbers: "array[float]") -> dict[str, Any]:
    several = len(numbers) > 1
    quartiles = statistics.quantiles(numbers, method="inclusive") if several else [numbers[0]] * 3
    spread = (statistics.fmean(numbers), statistics.stdev(numbers) if several else None)
    described = (*spread, min(numbers), *quartiles, max(numbers))
    return {"cases": len(numbers), **dict(zip(GROUP_COLUMNS[4:], described, strict=True))}

"""The samples' agreement in a result folder, which spares an update measuring it again."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.assess.measures.agreement import Agreement
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.folder import is_untouched
from SegmentationUncertaintyLib.io.results.summary import Summary

UNEDITED = "unedited/"


def stored_agreements(folder: Path, summary: Summary, prefix: str = "") -> dict[Part, Agreement]:
    """Read back how well each part's samples agree, or did when `UNEDITED`, if the folder still says."""
    if not is_untouched(folder / names.AGREEMENT_FILE):
        return {}
    with np.load(folder / names.AGREEMENT_FILE, allow_pickle=False) as arrays:
        tables = {
            (structure.name, phase): arrays[key]
            for phase in summary.phases
            for index, structure in enumerate(summary.structures)
            if (key := f"{prefix}{phase}/{index}") in arrays
        }
    return {part: Agreement(table[0, :-1].astype(int), *table[1:]) for part, table in tables.items()}


def write_agreements(findings: Findings, summary: Summary, path: Path) -> None:
    tables = {}
    for phase in summary.phases:
        for index, structure in enumerate(summary.structures):
            for prefix, agreements in (("", findings.agreements), (UNEDITED, findings.unedited)):
                if agreement := agreements.get((structure.name, phase)):
                    indices, *columns = astuple(agreement)
                    tables[f"{prefix}{phase}/{index}"] = np.array([np.r_[indices, -1], *columns])
    np.savez(path, **tables)  # type: ignore[arg-type]

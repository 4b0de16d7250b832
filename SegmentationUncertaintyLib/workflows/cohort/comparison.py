"""Set each case beside the cohort's others, and say where it then stands."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.assess.calibration.usual_flags import usual_patches, without_usual_patches
from SegmentationUncertaintyLib.assess.cohort.outliers import LEAST_CASES, TRAITS, Unusual, compare_cases
from SegmentationUncertaintyLib.assess.cohort.traits import traits_of
from SegmentationUncertaintyLib.assess.quality.verdict import priority_of, verdict_of
from SegmentationUncertaintyLib.core.catalogue import Phase, part_label, study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, Severity, Subject
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.results.summary import Summary, Verdict
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Standing, Standings
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, save_json

MOST_STRUCTURES_NAMED = 3
# Of the cases in which nothing else is unusual, so that bad ones do not count.
USUAL_FLAG_SHARE = 0.1
# These put a fixed limit on what the traits "doubt" and "edge" measure. A cohort shows the organ's own.
COMPARED_AS_TRAITS = ("poor_segmentation_risk", "poor_structure", "outline_off_edge")


@dataclass(frozen=True)
class Shape:
    """One structure in one phase."""

    structure: str
    phase: Phase
    label: str
    centre_lps_mm: list[float]
    traits: dict[str, float]


@dataclass(frozen=True)
class Judged:
    """What was found in a case alone. For a `lone_mask`, that rests on its image and on no calibration."""

    manifest: str
    flags: list[Flag]
    risk: float
    lone_mask: bool


@dataclass(frozen=True)
class Portrait:
    judged: Judged
    shapes: list[Shape]


class _Column(NamedTuple):
    """One structure in one phase, with a row for each case."""

    label: str
    phase: Phase
    traits: np.ndarray
    centres_mm: np.ndarray


def portrait_of(summary: Summary, prediction: Prediction, manifest: str) -> Portrait:
    qc, shapes = summary.qc, []
    doubts = {(part.structure, part.phase): math.log(1.01 - part.expected_dice) for part in qc.structures}
    for phase, samples in prediction.phases.items():
        for name, centre_mm, traits in traits_of(samples, next(iter(prediction.backdrops[phase].values()))):
            label = part_label(summary.label_of(name), phase)
            shapes.append(Shape(name, phase, label, centre_mm, traits | {"doubt": doubts[name, phase]}))
    method = study_named(summary.study).method_named(summary.provenance.conditions.method)
    flags = [flag for flag in qc.flags if flag.severity != Severity.NOTE]
    return Portrait(Judged(manifest, flags, qc.risk, bool(method.dice_map) and not qc.risk_fitted), shapes)


def compare_cohort(cohort: Cohort) -> None:
    """Store the standings. They concern the automatic results, so that a review never changes them."""
    folder, judged, columns = CohortFolder(cohort.folder), {}, {}  # type: ignore[var-annotated]
    for name in cohort.entries:
        try:
            portrait = read_json(folder.portrait(name), Portrait, "")
        except InputError:
            continue
        for shape in portrait.shapes:
            if (part := (shape.structure, shape.phase)) not in columns:
                blank = (np.full((len(cohort.entries), count), np.nan) for count in (len(TRAITS), 3))
                columns[part] = _Column(shape.label, shape.phase, *blank)
            columns[part].traits[len(judged)] = [shape.traits.get(key, np.nan) for key in TRAITS]
            columns[part].centres_mm[len(judged)] = shape.centre_lps_mm
        judged[name] = portrait.judged
    standings = {}
    if len(judged) >= LEAST_CASES and columns:
        groups = [cohort.entries[name].case.group for name in judged]
        found = _standings(list(judged.values()), groups, list(columns.values()))
        standings = dict(zip(judged, found, strict=True))
    save_json(folder.standings, Standings(standings))


def _standings(
    cases: Sequence[Judged], groups: Sequence[str], columns: Sequence[_Column]
) -> Iterator[Standing]:
    oddness, unusual = compare_cases([column.traits[: len(cases)] for column in columns], groups)
    for row, flags in enumerate(_unusual_flags(cases, unusual)):
        case, found = cases[row], unusual[row]
        verdict = Verdict.worst([verdict_of(flags), Verdict.REVIEW if found else Verdict.PASS])
        # A half at the limit of the usual. A lone mask's own risk is already among its traits.
        urgency = float(1 - 1 / (1 + oddness[row] ** 4))
        urgency = urgency if case.lone_mask else max(urgency if found else 0, case.risk)
        named = [(columns[own.structure], own.words) for own in found[:MOST_STRUCTURES_NAMED]]
        shown = next((column for column, _ in named if np.isfinite(column.centres_mm[row, 0])), None)
        yield Standing(
            manifest=case.manifest,
            verdict=verdict,
            priority=priority_of(verdict, urgency),
            reason=" ".join(f"{column.label}: {words}." for column, words in named),
            usual_flags=sorted({flag.code for flag in case.flags} - {flag.code for flag in flags}),
            phase=shown.phase if shown else None,
            position_lps_mm=shown.centres_mm[row].tolist() if shown else None,
        )


def _unusual_flags(cases: Sequence[Judged], unusual: Sequence[Sequence[Unusual]]) -> Iterator[list[Flag]]:
    """Drop a lone mask's doubts where many cases share them: they then belong to the organ or the scans."""
    lone = [case.flags for case, found in zip(cases, unusual, strict=True) if case.lone_mask and not found]
    counts = Counter(code for flags in lone for code in {flag.code for flag in flags if not flag.patch_share})
    usual = {code for code, count in counts.items() if count > USUAL_FLAG_SHARE * len(lone)}
    patches = usual_patches(lone, USUAL_FLAG_SHARE)

    def counts_still(flag: Flag) -> bool:
        is_mere_doubt = flag.severity == Severity.REVIEW and flag.subject == Subject.SEGMENTATION
        return flag.code not in COMPARED_AS_TRAITS and not (is_mere_doubt and flag.code in usual)

    for case in cases:
        if case.lone_mask and len(lone) >= LEAST_CASES / 2:
            yield list(filter(counts_still, without_usual_patches(case.flags, patches)))
        else:
            yield case.flags

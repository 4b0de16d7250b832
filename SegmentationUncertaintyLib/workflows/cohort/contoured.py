"""The values that a reader's own contours give for the drawn cases of a cohort."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from SegmentationUncertaintyLib.assess.measures.findings import measured_on
from SegmentationUncertaintyLib.core.catalogue import Structure
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.io.cases.case import Case, naming
from SegmentationUncertaintyLib.io.images.frames import grouped
from SegmentationUncertaintyLib.io.results.folder import file_digest, read_manifest
from SegmentationUncertaintyLib.io.results.reading import read_sampled
from SegmentationUncertaintyLib.io.results.summary import Measurement
from SegmentationUncertaintyLib.workflows.cohort.draw import DRAW_ADVICE, independent_contours
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Entry
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, folder_name
from SegmentationUncertaintyLib.workflows.cohort.values import column_name
from SegmentationUncertaintyLib.workflows.conclusion import with_scaled
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.trial import read_references

# One random draw in so many is taken for a choice by urgency.
LEAST_CHANCE_OF_DRAW = 1e-4


def contoured_cases(cohort: Cohort) -> list[Case]:
    """Return the cases that have a folder for independent contours, or refuse what would bias a mean."""
    folder = CohortFolder(cohort.folder)
    drawn = [own for own in cohort.entries.values() if (folder.independent / folder_name(own.name)).is_dir()]
    if not drawn:
        raise InputError(
            f"{folder.independent} holds no contours. Draw cases with `review draw` first. {DRAW_ADVICE}"
        )
    contours = independent_contours(cohort, drawn)
    for entry in (entry for entry in drawn if entry.edited):
        if set(map(file_digest, contours[entry.name].values())) & {
            *read_manifest(entry.result).sha256.values()
        }:
            raise InputError(f"The contours of {entry.name} are a copy of its edited result. {DRAW_ADVICE}")
    if _chance_of(drawn, cohort.worklist) < LEAST_CHANCE_OF_DRAW:
        raise InputError(
            f"The cases in {folder.independent} follow the order of review, so they are no random draw, and "
            "would bias the means. Move them away, and contour those of `review draw`."
        )
    return [replace(entry.case, references=contours[entry.name]) for entry in drawn]


def reference_values(
    cohort: Cohort, cases: Sequence[Case], structures: Mapping[str, Structure], labels: Labels | None
) -> Iterator[dict[str, float]]:
    """Yield each case's values by column, also of those `structures` that its own result lacks."""
    references, study = References(cohort.study, cases, labels), cohort.study
    for case in cases:
        with naming(case):
            prediction = read_sampled(CohortFolder(cohort.folder).result(case.name))
            masks = read_references(references, case, replace(prediction, structures=[*structures.values()]))
        exact = [
            Measurement(
                *key,
                unit=study.quantity(key).unit,
                value=own,
                lower=own,
                upper=own,
                level=1,
                calibrated=False,
            )
            for key, own in measured_on(study, masks, prediction.grids).items()
        ]
        yield {column_name(found): found.value for found in with_scaled(exact, prediction)}


def _chance_of(drawn: Sequence[Entry], worklist: Sequence[Entry]) -> float:
    """Test whether the drawn cases come early or late in their groups' worklists (van Elteren 1960)."""
    names = {entry.name for entry in drawn}
    lead = variance = 0.0
    for own in grouped(worklist, lambda entry: entry.case.group):
        priorities, is_drawn = np.transpose([(entry.priority, entry.name in names) for entry in own])
        ordered = np.sort(priorities)
        ranks = (np.searchsorted(ordered, priorities) + np.searchsorted(ordered, priorities, "right")) / len(
            own
        )
        lead += (ranks - ranks.mean()) @ is_drawn
        variance += ranks.var() * is_drawn.var() * len(own) ** 2 / max(len(own) - 1, 1)
    return float(2 * ndtr(-abs(lead) / math.sqrt(variance))) if variance else 1.0

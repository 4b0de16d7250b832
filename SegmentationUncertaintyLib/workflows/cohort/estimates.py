"""The group means that `review estimate` found, as they are stored. Cheap to import."""

from dataclasses import dataclass

from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Decision
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, digest


@dataclass(frozen=True)
class Estimate:
    """A population's mean with its confidence interval. `group` may be a difference, such as `b - a`."""

    group: str
    quantity: str
    mean: float
    lower: float
    upper: float
    level: float
    patients: int
    contoured: int


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """`rejected` cases count without their numbers, and `failed` ones, which have no result, do not count.

    Attributes
    ----------
    state
        The digest of the results, groups and rejections that the estimates hold for.
    tool
        What the user says made the masks.
    advice
        How many more cases are to be contoured, in sentences.
    """

    rows: list[Estimate]
    state: str
    tool: str
    contoured: list[str]
    rejected: list[str]
    failed: list[str]
    advice: list[str]


def state_of(cohort: Cohort) -> str:
    return digest(
        [
            [
                entry.name,
                entry.case.group,
                entry.case.patient,
                entry.contours,
                entry.decision == Decision.REJECT,
            ]
            for entry in cohort.entries.values()
        ]
        + [[case.name] for case in cohort.failed]
    )


def read_estimates(cohort: Cohort) -> Estimates | None:
    path = CohortFolder(cohort.folder).estimates
    return read_json(path, Estimates, "Delete it, and run review estimate again.") if path.exists() else None

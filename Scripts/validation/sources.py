"""The labelled data sets: where each lies, which hospital it is from, and what was drawn in it."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from SegmentationUncertaintyLib.core.options import Labels, Options
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.workflows.evaluation.commands import unseen_cases

# One scan under two names, in different folds, so that no pair of members is blind to it.
TWINS = ("patient074", "patient076")


class Roots(NamedTuple):
    """The folders of the data sets without skull or face, and of the heads."""

    data: Path
    heads: Path | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """Without a `hospital`, each case's group names its own."""

    study: Study
    folder: str
    labels: Labels
    hospital: str = ""
    has_skull: bool = False

    def path(self, roots: Roots) -> Path:
        return Path(roots.heads or "" if self.has_skull else roots.data) / self.folder


ACDC = Source(CARDIAC, "cardiac", CARDIAC.labels, "ACDC")
SUNNYBROOK = Source(CARDIAC, "sunnybrook", CARDIAC.labels, "Sunnybrook")
CHILDREN = Source(CARDIAC, "children", CARDIAC.labels, "Children's Hospital Los Angeles")
BRATS = Source(BRAIN, "brain", BRAIN.labels)
LGG = Source(BRAIN, "lgg", {"whole_tumor": (2,)}, has_skull=True)
TREATED = Source(BRAIN, "treated", {"enhancing_tumor": (3,)}, has_skull=True)
HEALTHY = Source(BRAIN, "healthy", {}, has_skull=True)
SOURCES = (ACDC, SUNNYBROOK, CHILDREN, BRATS, LGG, TREATED, HEALTHY)


@cache
def unseen(source: Source, roots: Roots, method: str) -> list[Case]:
    cases, *_ = unseen_cases(source.study, source.path(roots), Options(method=method))
    return [
        replace(case, columns=case.columns | {"hospital": source.hospital or case.group})
        for case in cases
        if case.name not in TWINS
    ]

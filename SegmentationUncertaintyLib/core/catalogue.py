"""Structures, phases and DICOM codes, and the studies that there are. Cheap to import."""

import importlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from SegmentationUncertaintyLib.core.errors import InputError

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.core.study import Study

MORE_STUDIES_VARIABLE = "SEGMENTATION_UNCERTAINTY_STUDIES"
"""Names further modules that define a `STUDY`, with commas between. Child processes inherit it."""
_OWN_STUDIES = sorted(
    f"SegmentationUncertaintyLib.studies.{path.parent.name}"
    for path in Path(__file__).parents[1].glob("studies/*/__init__.py")
)

Phase = str | None
"""The name of one of a study's phases, or None where it has only one."""

Part = tuple[str, Phase]
"""A structure in one phase."""

# Light enough for dark tissue, and none of them among the reds and yellows of the uncertainty overlay.
COLORS = ((0.0, 0.9, 1.0), (0.2, 0.95, 0.2), (1.0, 0.55, 1.0), (0.4, 0.55, 1.0), (0.75, 1.0, 0.85))


class Code(NamedTuple):
    """A coded concept of DICOM."""

    value: str
    scheme: str
    meaning: str


@dataclass(frozen=True)
class Structure:
    """`name` is the key in results, `label` what a reader sees, `color` red, green and blue from 0 to 1.

    The other fields keep what a user's segment came with: its ID, label value and terminology.
    """

    name: str
    label: str
    color: tuple[float, ...]
    identifier: str | None = None
    value: int | None = None
    terminology: str | None = None

    @property
    def segment_id(self) -> str:
        """The ID in a result's segmentation, by which a segment is known again after renaming."""
        return self.identifier or self.name


def structure(name: str, position: int, label: str | None = None) -> Structure:
    """Describe the structure at `position` among those of a result."""
    return Structure(name, label or name, COLORS[position % len(COLORS)])


def folded(name: str) -> str:
    """Spell a structure's name so that case and separators do not count."""
    return re.sub(r"[\s_-]", "", name.casefold())


def studies() -> dict[str, "Study"]:
    """Return every study by name: one for each package in `studies`, and then the user's own."""
    modules = [*_OWN_STUDIES, *os.environ.get(MORE_STUDIES_VARIABLE, "").replace(",", " ").split()]
    declared = (importlib.import_module(module).STUDY for module in modules)
    return {study.name: study for study in declared}


def study_named(name: str) -> "Study":
    if name not in (known := studies()):
        raise InputError(f"There is no study {name!r}. Choose {', '.join(known)}.")
    return known[name]


def phase_label(phase: Phase) -> str:
    return next(study.phases[phase].label for study in studies().values() if phase in study.phases)


def part_label(label: str, phase: Phase) -> str:
    return f"{label} at {phase_label(phase)}" if phase else label

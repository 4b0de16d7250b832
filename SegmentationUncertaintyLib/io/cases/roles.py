"""What a file or a column holds, going by its name: an input of the study, or reference labels."""

import re

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.study import Study

REFERENCE_WORDS = ("seg", "label", "labels", "reference", "gt")


def reference_role(phase: Phase) -> str:
    return f"{phase}_seg" if phase else "seg"


def opinion_role(study: Study, name: str) -> str | None:
    """Return the input that `mask` or `mask_2` stands for, if that takes several files."""
    role = re.sub(r"_?\d+$", "", name)
    return role if role in study.all_inputs and study.all_inputs[role].takes_several else None


def roles_by_name(study: Study) -> dict[str, str]:
    """Map every name that we know, spelt by `words`, to its role."""
    inputs = {name: role for role, given in study.inputs.items() for name in (role, *given.other_names)}
    return inputs | {
        f"{phase}_{word}" if phase else word: reference_role(phase)
        for phase in study.phases
        for word in REFERENCE_WORDS
    }

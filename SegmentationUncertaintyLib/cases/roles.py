"""What a file or a column holds, going by its name: an input of the study, or reference labels."""

import re

from SegmentationUncertaintyLib.catalogue import Phase, Study

OTHER_NAMES = {
    "t1": ("t1n", "t1w", "t1_pre"),
    "t1c": ("t1ce", "t1gd", "t1_c", "t1_ce", "t1_gd", "t1_post"),
    "t2": ("t2w",),
    "flair": ("t2f", "t2flair", "t2_flair"),
    "cine": ("4d",),
}
REFERENCE_WORDS = ("seg", "label", "labels", "reference", "gt")


def words(text: str) -> str:
    """Spell "Height (cm)" as "height_cm"."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def reference_role(phase: Phase) -> str:
    return f"{phase}_seg" if phase else "seg"


def roles_by_name(study: Study) -> dict[str, str]:
    """Map every name that we know, spelt by `words`, to its role."""
    inputs = {name: role for role in study.inputs for name in (role, *OTHER_NAMES.get(role, ()))}
    return inputs | {
        f"{phase}_{word}" if phase else word: reference_role(phase)
        for phase in study.phases
        for word in REFERENCE_WORDS
    }

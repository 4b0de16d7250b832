"""The studies and structures that we know. Cheap to import: the panel and the command line list them."""

from dataclasses import dataclass

Phase = str | None
"""`"ed"` or `"es"` for the heart, and None elsewhere."""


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


@dataclass(frozen=True, kw_only=True)
class Study:
    """A kind of analysis.

    Attributes
    ----------
    inputs
        The options that name input files.
    methods
        The default, which is the one that measures best, comes first.
    labels
        The values of each structure in a label map, as the public data sets have them.
    poor_dice, poor_assd_mm
        A slice or structure is poor below this Dice or above this surface distance. A study is poor when
        the mean Dice of its structures is below `poor_dice`.
    """

    name: str
    inputs: tuple[str, ...]
    phases: tuple[Phase, ...]
    methods: tuple[str, ...]
    labels: dict[str, tuple[int, ...]]
    poor_dice: float
    poor_assd_mm: float


BRAIN = Study(
    name="brain",
    inputs=("t1", "t1c", "t2", "flair"),
    phases=(None,),
    methods=("unet", "unet-crf", "crf"),
    labels={"whole_tumor": (1, 2, 3, 4), "tumor_core": (1, 3, 4), "enhancing_tumor": (3, 4)},
    poor_dice=0.7,
    poor_assd_mm=3.0,
)
CARDIAC = Study(
    name="cardiac",
    inputs=("ed", "es", "cine"),
    phases=("ed", "es"),
    methods=("unet", "bbb"),
    labels={"lv": (3,), "myocardium": (2,), "rv": (1,)},
    poor_dice=0.85,
    poor_assd_mm=1.5,
)
MASK = Study(
    name="mask",
    inputs=("image", "mask"),
    phases=(None,),
    methods=("crf", "unet"),
    labels={},
    poor_dice=0.7,
    poor_assd_mm=3.0,
)
STUDIES = {study.name: study for study in (BRAIN, CARDIAC, MASK)}

# Cool colours, which stand out against the warm uncertainty overlay with any colour vision.
_COLORS = ((0.0, 0.9, 0.95), (0.0, 0.7, 0.3), (0.25, 0.35, 1.0), (0.8, 0.6, 0.95), (0.7, 0.95, 0.7))
_LABELS = {
    "whole_tumor": "Whole tumour",
    "tumor_core": "Tumour core",
    "enhancing_tumor": "Enhancing tumour",
    "lv": "Left ventricle",
    "myocardium": "Myocardium",
    "rv": "Right ventricle",
}


def structure(name: str, position: int) -> Structure:
    """Describe the structure at `position` among those of a result."""
    return Structure(name, _LABELS.get(name, name), _COLORS[position % len(_COLORS)])

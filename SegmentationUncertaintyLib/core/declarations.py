"""The parts of which a study's declaration is made. Cheap to import."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import NamedTuple

from SegmentationUncertaintyLib.core.catalogue import Code, Phase

TISSUE = Code("85756007", "SCT", "Tissue")


class Form(StrEnum):
    SCAN = "scan"
    SEQUENCE = "sequence"
    SEGMENTATION = "segmentation"


@dataclass(frozen=True)
class Input:
    """A file that a study reads. `other_names` are those of its files and columns in other data sets.

    One that never `suffices` only helps beside another. One that `takes_several` may be a list of files.
    """

    label: str
    help: str
    form: Form = Form.SCAN
    other_names: tuple[str, ...] = ()
    suffices: bool = True
    takes_several: bool = False


@dataclass(frozen=True)
class Setting:
    """A number that belongs to one case. It counts only beside the inputs or settings that it `needs`."""

    label: str
    help: str
    option: str
    _: KW_ONLY
    unit: str = ""
    kind: type = float
    limits: tuple[float, float]
    needs: tuple[str, ...] = ()
    other_columns: tuple[str, ...] = ()


class PhaseTerms(NamedTuple):
    """`concept` says what kind of moment the `code` is."""

    label: str
    code: Code | None = None
    concept: Code | None = None


class StructureTerms(NamedTuple):
    """`values` are those in the label maps of public data sets. The codes default to plain tissue.

    A structure that `always_exists` is undrawn where a reference lacks it. Other tools' segments of
    `other_names` make it up, together with those of the structures within it.
    """

    label: str
    values: tuple[int, ...] = ()
    category: Code = TISSUE
    type: Code = TISSUE
    site: Code | None = None
    always_exists: bool = False
    other_names: tuple[str, ...] = ()


class Reported(NamedTuple):
    """A number of clinical reports: `per_ml` times the volume of a structure in a phase."""

    structure: str
    phase: Phase
    unit: str = "ml"
    per_ml: float = 1.0


class SiteSpread(NamedTuple):
    """How far the readers of so many `sites` are known to draw apart, in units of a difficulty `feature`."""

    feature: str = "constant"
    sd: float = 0.0
    sites: int = 1


@dataclass(frozen=True, kw_only=True)
class Lesions:
    """How a study of one phase lists the separate pieces of its structures.

    Attributes
    ----------
    on_request
        Only with the option `lesions`.
    structures
        By default all. Of two, the first's pieces are masses, and the second's are listed beneath them.
    joined_by
        For a structure, an outer one. What lies within one piece of that is one lesion.
    least_ml
        Smaller pieces count in the volumes, but are not listed.
    """

    on_request: bool = False
    structures: tuple[str, ...] = ()
    joined_by: Mapping[str, str] = field(default_factory=dict)
    least_ml: float = 0.0


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    """How `change` treats a study.

    Attributes
    ----------
    criteria
        The fields of `Criteria` that differ from its defaults.
    guideline, headlines
        Whose thresholds those are, and the structure on which it is judged: the first that is measurable.
    growth, shrinkage, note
        The words for a criterion that is met, and a sentence on how it is judged.
    error_correlation
        How much of one scan's error repeats at the next. It is below what simulated repeats suggest, since
        they share the scanner and the artefacts of the first scan.
    same_patient_likeness, matched_on
        The least likeness of two scans of one patient, and the stored image that shows it best.
    absent_is_zero
        A structure that a result lacks had not appeared yet.
    shown_by
        The stored images in which a structure's lesions are seen, best first. By default any.
    """

    criteria: Mapping[str, float] = field(default_factory=dict)
    guideline: str = ""
    headlines: tuple[str, ...] = ()
    growth: str = "increase"
    shrinkage: str = "decrease"
    note: str = ""
    error_correlation: float = 0.8
    same_patient_likeness: float = 0.5
    matched_on: str | None = None
    absent_is_zero: bool = False
    shown_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class Account(NamedTuple):
    """Sentences that cite by author and year, and the `references` that are known in full."""

    text: str = ""
    references: tuple[str, ...] = ()

    def then(self, other: "Account") -> "Account":
        return Account(f"{self.text} {other.text}".strip(), self.references + other.references)


UNDESCRIBED = Account()

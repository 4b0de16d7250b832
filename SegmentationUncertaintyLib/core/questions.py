"""A question whose answer would settle much of a result's doubt, and its words. Cheap to import."""

from bisect import bisect
from dataclasses import dataclass

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.quantities import Key

ANSWERS = {"yes": True, "no": False}
MISSING_LESION = "missing-lesion"
"""The question that checked slices leave open, since none can show it."""
MISSING_LESION_TEXT = (
    "Is a lesion missing? Checked slices cannot show one elsewhere, so look through the scan."
)


@dataclass(frozen=True, kw_only=True)
class Question:
    """Whether slice `slice`, counted from 1, belongs to a structure. `id` names it in an answer.

    Attributes
    ----------
    counted_share, sample_share
        How much of the slice the segmentation has now, and how many of the samples have most of it.
    quantity, label, unit, with_it, without_it
        The structure's quantity that depends most on the answer, and its value for yes and for no.
    goes_with
        The open question about this slice in another phase, if only that makes this one worth asking.
    """

    id: str
    structure: str
    phase: Phase
    slice: int
    text: str
    counted_share: float
    sample_share: float
    position_lps_mm: tuple[float, ...]
    quantity: str
    label: str
    unit: str
    with_it: float
    without_it: float
    goes_with: str | None = None

    @property
    def key(self) -> Key:
        return Key(self.structure, None, self.quantity)

    def outcome(self, answer: bool) -> str:
        value = self.with_it if answer else self.without_it
        return f"{value:.0f}{'' if self.unit == '%' else ' '}{self.unit}"

    @property
    def wording(self) -> str:
        state = ("left out", "partly counted", "counted")[bisect((0.25, 0.75), self.counted_share)]
        outcomes = f"{self.label} {self.outcome(True)} with it, {self.outcome(False)} without."
        return f"{self.text} {outcomes} It is {state} now."

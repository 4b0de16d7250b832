"""What a study makes of the series of one examination."""

from dataclasses import dataclass, field

from SegmentationUncertaintyLib.io.images.series import Series


@dataclass(frozen=True)
class Pick:
    """The series of one input. `caveat` goes into the result, and so quotes no header."""

    series: list[Series]
    caveat: str = ""


@dataclass
class Selection:
    """`remarks` say on the screen what each series was taken for. With a `doubt`, a person must choose.

    `rivals` could have served for an input, and were passed over.
    """

    picks: dict[str, Pick] = field(default_factory=dict)
    remarks: dict[Series, str] = field(default_factory=dict)
    rivals: list[Series] = field(default_factory=list)
    doubt: str = ""

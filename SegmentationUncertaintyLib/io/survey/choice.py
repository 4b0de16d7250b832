"""Have a study choose its inputs among the series of an export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.images.formats import refusing
from SegmentationUncertaintyLib.io.images.series import Series, address_of, find_series, selected, spelt
from SegmentationUncertaintyLib.io.input_files import SERIES_NUMBERS, split_address
from SegmentationUncertaintyLib.io.survey.listing import listing
from SegmentationUncertaintyLib.io.survey.selection import Selection
from SegmentationUncertaintyLib.io.survey.visits import Visit, visits_of

LEFT_OUT = "none"


@dataclass(frozen=True, repr=False)
class Choice:
    """Which series are a study's inputs.

    Attributes
    ----------
    inputs
        By input, an address that every command reads: a file, a folder, or `EXPORT#5`.
    numbers, caveats
        The series of each input, and what a reader of the result should know of the choice.
    table
        Every series, with what it was taken for. It quotes descriptions, and so enters no result.
    """

    inputs: dict[str, Path]
    numbers: dict[str, str]
    caveats: list[str]
    table: str
    series: dict[str, list[Series]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.table


def choose_scans(study: Study | str, scans: Path | str, **given: Any) -> Choice:
    """Pick the inputs of a study from one patient's export, without analysing them.

    Parameters
    ----------
    scans
        A folder of DICOM files or of dcm2niix's output, or a zip of either.
    given
        By input, a series number, or else "none" or a scan from elsewhere, for which nothing is picked.

    Raises
    ------
    InputError
        If a person must choose. The error's note lists the series.
    """
    study, scans = study_named(study) if isinstance(study, str) else study, Path(scans)
    if not study.takes_exports:
        raise InputError(f"{study.name} cannot choose among series. Give one as FOLDER#5, by its number.")
    if unknown := given.keys() - study.inputs.keys():
        raise InputError(f"{study.name} has no input {min(unknown)}. Choose {', '.join(study.inputs)}.")
    path, wanted = split_address(scans)
    with refusing(scans):
        everything = find_series(path)
        return choose_among(study, selected(everything, wanted) if wanted else everything, given, everything)


def choose_among(
    study: Study, series: Sequence[Series], given: Mapping[str, Any], everything: Sequence[Series]
) -> Choice:
    """`everything` is the export of which `series` are a part."""
    # Whoever names series vouches that they belong together.
    visits = visits_of(series, None if any(map(is_number, given.values())) else study)
    try:
        if (count := len({visit.patient for visit in visits})) > 1:
            raise InputError(
                f"it holds {count} patients, whose scans must not be mixed. Give one patient's folder, or "
                "run `cohort` on this one."
            )
        named = {
            name: selected(series, str(value)) if is_number(value) else [] for name, value in given.items()
        }
        visit = _only_visit(visits, {each for own in named.values() for each in own})
    except InputError as error:
        error.add_note(_visits_text(visits))
        raise
    selection = study.choose_series(visit.mr_series, named)
    table = listing(visit.series, _remarks(study, visit, selection))
    if selection.doubt:
        refusal = InputError(selection.doubt)
        refusal.add_note(table)
        raise refusal
    picks = {name: selection.picks[name] for name in study.inputs if name in selection.picks}
    return Choice(
        inputs={name: address_of(pick.series, everything) for name, pick in picks.items()},
        numbers={name: spelt(pick.series) for name, pick in picks.items()},
        caveats=[pick.caveat for pick in picks.values() if pick.caveat],
        table=table,
        series={name: pick.series for name, pick in picks.items()},
    )


def is_number(value: object) -> bool:
    return isinstance(value, int | str | Path) and bool(SERIES_NUMBERS.fullmatch(str(value)))


def is_left_out(value: object) -> bool:
    return isinstance(value, str | Path) and str(value).casefold() == LEFT_OUT


def _only_visit(visits: Sequence[Visit], named: set[Series]) -> Visit:
    fitting = [visit for visit in visits if visit.mr_series and named <= set(visit.series)]
    # A converter may put the scans that are of no use in a folder of their own.
    fitting = [visit for visit in fitting if not all(map(_is_auxiliary, visit.series))] or fitting
    if len(fitting) > 1 and not fitting[0].identity.is_named:
        raise InputError(
            f"it holds {len(fitting)} examinations, and no header says that they are of one patient. "
            "Give the folder of one or the number of one of its series, or run `cohort` on this folder."
        )
    if len(fitting) > 1:
        raise InputError(
            f"it holds {len(fitting)} examinations of the patient. Give the folder of one or the number of "
            "one of its series, or run `cohort` on this folder for a follow-up."
        )
    if not fitting and named:
        raise InputError("the series that were named are not MR of one examination. Name others.")
    if not fitting:
        raise InputError("it holds no MR images. Give the export of an MR examination.")
    return fitting[0]


def _is_auxiliary(series: Series) -> bool:
    own = series.acquisition
    return own.is_scout or own.is_derived or "EP" in own.technique or "DIFFUSION" in own.image_type


def _remarks(study: Study, visit: Visit, selection: Selection) -> dict[Series, str]:
    remarks = dict.fromkeys(set(visit.series) - set(visit.mr_series), "not MR") | selection.remarks
    for name, pick in selection.picks.items():
        for each in pick.series:
            remarks[each] = f"<- {study.input_label(name)} {selection.remarks.get(each, '')}".strip()
    return remarks


def _visits_text(visits: Sequence[Visit]) -> str:
    patients = list(dict.fromkeys(visit.patient for visit in visits))
    return "\n\n".join(
        f"Patient {patients.index(visit.patient) + 1}, examination {number}:\n{listing(visit.series, {})}"
        for number, visit in enumerate(visits[:10], 1)
    )

"""Turn whatever a user gives as a study's inputs into addresses and images."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.images.files import read_header
from SegmentationUncertaintyLib.io.images.formats import header_reader, refusing
from SegmentationUncertaintyLib.io.images.in_memory import adopted
from SegmentationUncertaintyLib.io.input_files import split_address

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.io.survey.choice import Choice

OnChoice = Callable[["Choice"], None]


@dataclass
class Gathered:
    """`flags` and `details` tell the reader of the result which series were used, by number alone."""

    inputs: dict[str, Any]
    flags: list[Flag] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)


def gather(
    study: Study, given: Mapping[str, Any], scans: Path | str | None, on_choice: OnChoice | None
) -> Gathered:
    gathered = Gathered(
        {
            name: adopted(source, study.input_label(name), cine=study.inputs[name].form == Form.SEQUENCE)
            for name, source in given.items()
        }
    )
    if choice := _choice(study, gathered.inputs, scans):
        if on_choice:
            on_choice(choice)
        gathered.inputs |= choice.inputs
        gathered.flags += [Flag("series_choice", caveat, Severity.NOTE) for caveat in choice.caveats]
        numbered = {name: numbers for name, numbers in choice.numbers.items() if numbers[0] != "0"}
        if numbered:
            gathered.details["series"] = "; ".join(
                f"{study.input_label(name)} {numbers}" for name, numbers in numbered.items()
            )
    for name, source in gathered.inputs.items():
        if study.inputs[name].form != Form.SEGMENTATION and _is_export(source):
            notes = _reading_notes(Path(source), cine=study.inputs[name].form == Form.SEQUENCE)
            gathered.flags += [Flag("images_passed_over", note, Severity.NOTE) for note in notes]
    return gathered


def _is_export(source: object) -> bool:
    """A path that is missing is refused later, after the mistakes in the other arguments."""
    if not isinstance(source, Path | str) or header_reader(Path(source)):
        return False
    return split_address(Path(source))[0].exists()


def _choice(study: Study, inputs: dict[str, Any], scans: Path | str | None) -> "Choice | None":
    """Choose among `scans`, or within an export that is given as a sequence. Numbers leave `inputs`."""
    sequences = [name for name in study.inputs_of(Form.SEQUENCE) if _is_export(inputs.get(name))]
    if scans is None and not (sequences and study.takes_exports):
        return None
    # Imported here because pydicom takes longer to import than a NIfTI study takes to read.
    from SegmentationUncertaintyLib.io.survey.choice import choose_scans, is_left_out, is_number

    if scans is None:
        path, wanted = split_address(Path(inputs[sequences[0]]))
        if wanted and _is_whole_cine(Path(inputs[sequences[0]])):
            return None
        return choose_scans(study, path, **({sequences[0]: wanted} if wanted else {}))
    choice = choose_scans(study, scans, **inputs)
    for name in [name for name, value in inputs.items() if is_number(value) or is_left_out(value)]:
        del inputs[name]
    return choice


def _is_whole_cine(address: Path) -> bool:
    """An address may name a stack, or just one of its slices."""
    with suppress(InputError), refusing(address):
        return bool(read_header(address, cine=True))
    return False


def _reading_notes(path: Path, *, cine: bool) -> tuple[str, ...]:
    from SegmentationUncertaintyLib.io.images.series import find_series
    from SegmentationUncertaintyLib.io.survey.listing import listing
    from SegmentationUncertaintyLib.io.survey.visits import visits_of

    with refusing(path):
        series = find_series(path)
        try:
            if (count := len({visit.patient for visit in visits_of(series)})) > 1:
                raise InputError(f"it holds {count} patients. Give the folder of one.")
            return read_header(path, cine=cine).notes
        except InputError as error:
            error.add_note(listing(series, {}))
            raise

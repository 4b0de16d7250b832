"""Notes on which series and images of a DICOM export were read."""

import pytest

from SegmentationUncertaintyLib.io.survey.inputs import gather
from SegmentationUncertaintyLib.studies.brain import STUDY
from Testing.flags.raised import only, severities
from Testing.images.dicom_series import save
from Testing.survey.protocols import DERIVED, Scan, datasets_of, write_export

T2 = Scan(3, "AX T2WI", ("SE", 4500, 105), "t2")


def test_a_derived_series_that_has_to_serve_is_noted(tmp_path):
    original, derived = (
        gather(STUDY, {}, write_export([scan], tmp_path / name), None)
        for name, scan in (("original", T2), ("derived", T2._replace(tags={"ImageType": DERIVED})))
    )
    assert list(original.inputs) == list(derived.inputs) == ["t2"] and not original.flags
    note = only(derived.flags, "series_choice")
    assert note.severity == "note" and "T2 is one that the scanner derived" in note.message


@pytest.mark.parametrize(("echoes_ms", "expected"), [((15, 105), ["note"]), ((105,), [])])
def test_an_echo_that_is_passed_over_is_noted(tmp_path, echoes_ms, expected):
    for echo_ms in echoes_ms:
        save(datasets_of(T2, EchoTime=echo_ms, SeriesInstanceUID="1.2.3"), tmp_path)
    flags = gather(STUDY, {"t2": tmp_path}, None, None).flags
    assert severities(flags, "images_passed_over") == expected
    assert not expected or "105 ms, was used" in only(flags, "images_passed_over").message

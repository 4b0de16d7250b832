import shutil

import numpy as np
import pytest
from pydicom import uid

from SegmentationUncertaintyLib import InputError, choose_scans, read_image
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.naming import guess_input
from Testing.images.dicom_series import enhanced, save
from Testing.survey.protocols import (
    CANON,
    DERIVED,
    GE,
    PROTOCOLS,
    Scan,
    convert,
    datasets_of,
    expected,
    stand_in,
    write_export,
)

T1, T2, FLAIR = ("SE", 500, 10), ("SE", 4000, 100), ("SE\\IR", 9000, 90, 2500)
FOUR = [
    Scan(2, "T1", T1, "t1"),
    Scan(3, "T2", T2, "t2"),
    Scan(4, "FLAIR", FLAIR, "flair"),
    Scan(5, "T1 +C", T1, "t1c"),
]


def assert_reads(choice, numbers):
    """Each stand-in holds its number, so this shows that the addresses lead to the right series."""
    assert choice.numbers == numbers
    assert {name: str(int(read_image(path).voxels.max())) for name, path in choice.inputs.items()} == numbers


def refusal(folder, **given):
    with pytest.raises(InputError) as caught:
        choose_scans("brain", folder, **given)
    return str(caught.value), "".join(getattr(caught.value, "__notes__", ()))


@pytest.mark.parametrize("vendor", PROTOCOLS)
def test_the_four_sequences_are_picked_from_each_vendors_export(tmp_path, vendor):
    scans = PROTOCOLS[vendor]
    assert_reads(choose_scans("brain", write_export(scans, tmp_path / "dicom")), expected(scans))
    assert_reads(choose_scans("brain", convert(scans, tmp_path / "nifti")), expected(scans))


@pytest.mark.parametrize("write", [write_export, convert])
def test_a_zip_is_read_in_place(tmp_path, write):
    archive = shutil.make_archive(tmp_path / "export", "zip", write(CANON, tmp_path / "a" / "b").parent)
    shutil.rmtree(tmp_path / "a")
    assert_reads(choose_scans("brain", archive), expected(CANON))
    assert [path.name for path in tmp_path.iterdir()] == ["export.zip"]


def test_a_series_in_a_folder_of_its_own_is_known_by_that_folder(tmp_path):
    choice = choose_scans("brain", write_export(FOUR, tmp_path, flat=False))
    assert choice.inputs["t2"] == tmp_path / "SE000003"


def test_series_with_emptied_headers_go_by_their_folders(tmp_path):
    for scan in FOUR:
        save(datasets_of(scan._replace(description="", timing=())), tmp_path / scan.description)
    assert_reads(choose_scans("brain", tmp_path), expected(FOUR))


def test_of_uneven_slices_the_file_that_dcm2niix_has_evened_is_used(tmp_path):
    (uneven,) = convert(FOUR[2:3], tmp_path / "a").glob("*.nii.gz")
    evened = shutil.copy(uneven, str(uneven).replace(".nii", "_Eq_1.nii"))
    assert str(choose_scans("brain", tmp_path).inputs["flair"]) == evened


def test_enhanced_files_keep_their_timing_in_functional_groups(tmp_path):
    for scan in FOUR[1:3]:
        joined = enhanced(datasets_of(scan._replace(description="", timing=())))
        shared = joined.SharedFunctionalGroupsSequence[0]
        for macro, tags in {
            "MRTimingAndRelatedParametersSequence": {"RepetitionTime": scan.timing[1]},
            "MREchoSequence": {"EffectiveEchoTime": scan.timing[2]},
            "MRModifierSequence": {"InversionTimes": list(scan.timing[3:])},
        }.items():
            setattr(shared, macro, [type(shared)()])
            shared[macro][0].update(tags)
        save([joined], tmp_path)
    assert_reads(choose_scans("brain", tmp_path), {"t2": "3", "flair": "4"})


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *(("Ax T1 SE " + word, "t1c") for word in ("C+", "post", "mit KM", "après injection", "con MDC")),
        *(
            ("Ax T1 SE " + word, "t1c")
            for word in ("con contraste", "pós Gd", "增强", "造影", "с контрастом")
        ),
        *(
            ("Ax T1 SE " + word, "t1")
            for word in ("-C", "pre Gd", "ohne KM", "nativ", "sans gado", "post-op")
        ),
        *(("Ax T1 SE " + word, "t1") for word in ("sin contraste", "senza mdc", "平扫", "без контраста")),
        ("3D_AX_T1_postcontrast", "t1c"),
        ("3D_AX_T1_precontrast", "t1"),
        ("OAx T1-FLAIR+C", "t1c"),
        ("t2_spc_da-fl_sag_p2_iso", "flair"),
        ("T1 MPRAGE FA9 24cm", "t1"),
        ("T1 kontrastsız", "t1"),
        ("eT2W_TSE", "t2"),
        ("AX T2 POST", "t2"),
        ("Ax T2*", None),
        ("SAG T2 C-SPINE", None),
    ],
)
def test_a_name_alone_tells_the_sequence(name, role):
    assert guess_input(name) == role


def test_a_number_a_file_or_none_overrules_the_choice(tmp_path):
    write_export(GE, tmp_path)
    choice = choose_scans("brain", tmp_path, t2=5, t1="none", flair=tmp_path / "other.nii")
    assert_reads(choice, {"t1c": "10", "t2": "5"})
    assert "has no series 12. Give one of 1-11,350" in refusal(tmp_path, t2=12)[0]
    assert "two sequences" in refusal(tmp_path, t2=5, flair=5)[0]


def test_two_t1s_that_nothing_tells_apart_are_listed_on_the_screen_alone(tmp_path, capsys):
    write_export([*FOUR[:3], Scan(5, "T1 for Dr Secret\x1b[2J", T1)], tmp_path / "scans")
    message, table = refusal(tmp_path / "scans")
    assert "series 2,5 has contrast" in message and "Secret" not in message
    assert "5 T1 for Dr Secret[2J 4×4×22 axial 500/10" in " ".join(table.split())
    assert main(["brain", "--scans", str(tmp_path / "scans"), "--out", str(tmp_path / "out")]) == 2
    assert table in capsys.readouterr().err
    assert choose_scans("brain", tmp_path / "scans", t1c=5).numbers == expected(FOUR)


def test_an_incomplete_series_gives_way_to_another_and_is_never_dropped_in_silence(tmp_path):
    write_export(FOUR[:3], tmp_path, StudyInstanceUID="1.2")
    datasets = datasets_of(FOUR[3]._replace(number=6), StudyInstanceUID="1.2")
    save(datasets[:5] + datasets[6:], tmp_path)
    assert "series 6 is the T1c, but its 21 slices are unevenly spaced" in refusal(tmp_path)[0]
    choice = choose_scans("brain", write_export(FOUR[3:], tmp_path, StudyInstanceUID="1.2"))
    assert choice.numbers == expected(FOUR) and "stands in for series 6" in choice.caveats[0]


def test_a_reformat_is_a_last_resort(tmp_path):
    choice = choose_scans(
        "brain", write_export([*FOUR[:3], FOUR[3]._replace(tags={"ImageType": DERIVED})], tmp_path)
    )
    assert choice.numbers == expected(FOUR) and "derived" in choice.caveats[0]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"PatientID": "OTHER"}, "2 patients"),
        ({"PatientName": "Other^Name"}, "2 patients"),
        ({"StudyDate": "20210304"}, "2 examinations"),
        ({}, "2 examinations"),
    ],
)
def test_patients_and_examinations_are_never_mixed(tmp_path, other, cause):
    write_export(FOUR[:2], tmp_path)
    write_export(FOUR[2:], tmp_path, **other)
    assert cause in refusal(tmp_path)[0]


def test_a_series_picks_its_examination_even_if_its_number_occurs_twice(tmp_path):
    write_export(FOUR, tmp_path)
    write_export([*FOUR[:3], FOUR[3]._replace(number=9)], tmp_path, StudyDate="20210304")
    choice = choose_scans("brain", tmp_path, t1c=9)
    assert {series[0].frames[0].identity.date for series in choice.series.values()} == {"20210304"}
    assert read_image(choice.inputs["t2"]).voxels.max() == 3
    assert "several series 3" in refusal(tmp_path, t2=3)[0]


@pytest.mark.parametrize(
    ("scans", "tags", "cause"),
    [(GE[:4], {}, "no contrast T1, FLAIR or T2"), (FOUR, {"Modality": "CT"}, "no MR")],
)
def test_an_export_without_usable_series_says_so(tmp_path, scans, tags, cause):
    assert cause in refusal(write_export(scans, tmp_path, **tags))[0]


def test_of_two_echoes_the_long_one_is_the_t2(tmp_path):
    same = {"SeriesInstanceUID": uid.generate_uid()}
    scan = Scan(3, "PD+T2", ("SE", 3000, 90))
    dense = Image(stand_in(scan).voxels * 0, stand_in(scan).grid)
    save(datasets_of(scan, **same) + datasets_of(scan, dense, EchoTime=11, **same), tmp_path)
    assert np.all(read_image(tmp_path).voxels == 3)
    assert_reads(choose_scans("brain", tmp_path), {"t2": "3"})


def test_without_any_header_the_images_decide(real_data, tmp_path):
    case = real_data / "brain/Brats18_CBICA_ARZ_1"
    for name, role in zip("3142", ("t2", "t1c", "flair", "t1"), strict=True):
        shutil.copy(case / f"{role}.nii.gz", tmp_path / f"{name}.nii.gz")
    choice = choose_scans("brain", tmp_path)
    assert [choice.inputs[role].name[0] for role in ("t2", "t1c", "flair", "t1")] == list("3142")
    assert len(choice.caveats) == 4

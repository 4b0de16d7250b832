"""Label maps in other people's numberings, given to each command that reads one."""

import shutil
from itertools import permutations

import numpy as np
import pytest

from SegmentationUncertaintyLib import analyse_cardiac, analyse_mask, calibrate, update_result
from SegmentationUncertaintyLib.assess.calibration.calibration import read_calibrations
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from Testing.builders import HEART_GRID, heart_labels
from Testing.correction import scenes
from Testing.correction.scenes import GRID, distance_mm, same, saved_masks
from Testing.quality.drawn import HEART_VALUES, drawn_heart

GLIOBLASTOMA, LOW_GRADE = "Brats18_CBICA_ASG_1", "BraTS2021_01480"
# From the outside in: oedema, the core's rim, and its centre.
LAYERS = np.digitize(-distance_mm(), [-15, -12, -6], right=True)


def references_of(study, sources, folder, renumbered=None, labels=None):
    """Return the drawn masks of the first case's last phase, and its labels as they were."""
    kind = study_named(study)
    for source in sources:
        case = shutil.copytree(source, folder / source.name)
        for path in case.glob("*seg.nii.gz") if renumbered else ():
            image = read_image(path)
            path.unlink()
            changed = Image(np.uint8(renumbered)[image.voxels.astype(int)], image.grid)
            write_image(changed, path.with_name(path.name.replace("nii.gz", "nrrd")))
    cases, phase = find_cases(kind, folder), list(kind.phases)[-1]
    true = read_image(sources[0] / (f"{phase}_seg.nii.gz" if phase else "seg.nii.gz"))
    first = next(case for case in cases if case.name == sources[0].name)
    return References(kind, cases, labels).masks(first, phase, list(kind.structures), true.grid), true.voxels


@pytest.mark.parametrize(
    "numbering", [*((0, *order) for order in permutations((1, 2, 3))), (0, 4, 2, 1), (1, 2, 3, 4)]
)
def test_a_whole_heart_is_read_right_in_any_numbering(real_data, tmp_path, numbering):
    masks, true = references_of("cardiac", [real_data / "cardiac/patient025"], tmp_path, numbering)
    assert same(masks, {name: true == value for name, value in HEART_VALUES.items()})


@pytest.mark.parametrize(
    ("case", "numbering", "labels", "drawn"),
    [
        ("sunnybrook/SC-HF-I-01", None, None, ["lv"]),
        ("children/chla11", None, None, ["lv", "rv"]),
        ("cardiac/patient025", (0, 0, 0, 1), {"LV": [1]}, ["lv"]),
        ("cardiac/patient025", None, {"rv": [1]}, ["rv"]),
    ],
)
def test_a_chamber_that_nobody_drew_is_unknown(real_data, tmp_path, case, numbering, labels, drawn):
    masks, true = references_of("cardiac", [real_data / case], tmp_path, numbering, labels)
    assert same(masks, {name: true == HEART_VALUES[name] for name in drawn})


@pytest.mark.parametrize(
    ("study", "case", "numbering", "labels"),
    [
        ("cardiac", "patient025", (0, 0, 0, 1), None),
        ("cardiac", "patient025", (0, 0, 2, 1), None),
        ("cardiac", "patient025", (0, 3, 0, 1), None),
        ("cardiac", "patient025", None, {"lv": [1], "myocardium": [2], "rv": [3]}),
        ("cardiac", "patient025", None, {"left": [3], "rv": [1]}),
        ("brain", GLIOBLASTOMA, (0, 2, 1, 3), None),
        ("brain", GLIOBLASTOMA, (0, 3, 2, 1), None),
        ("brain", GLIOBLASTOMA, (0, 0, 1, 2), None),
        ("brain", GLIOBLASTOMA, (0, 1, 1, 1), None),
        ("brain", GLIOBLASTOMA, (1, 2, 3, 4), None),
        ("brain", GLIOBLASTOMA, (0, 4, 2, 3), None),
        ("brain", GLIOBLASTOMA, None, {"whole_tumor": [1, 2, 3], "tumor_core": [2, 3]}),
    ],
)
def test_a_reading_that_the_anatomy_contradicts_is_refused(
    real_data, tmp_path, study, case, numbering, labels
):
    with pytest.raises(InputError, match="--labels"):
        references_of(study, [real_data / study / case], tmp_path, numbering, labels)


def test_labels_say_what_another_numbering_means(real_data, tmp_path):
    labels = {"whole_tumor": [1, 2, 3], "tumor_core": [2, 3], "enhancing_tumor": [3]}
    masks, true = references_of("brain", [real_data / "brain" / GLIOBLASTOMA], tmp_path, (0, 2, 1, 3), labels)
    assert same(masks, {"whole_tumor": true > 0, "tumor_core": true % 2 == 1, "enhancing_tumor": true == 3})


@pytest.mark.parametrize(
    ("cases", "numbering", "drawn"),
    [
        ([LOW_GRADE], None, ["whole_tumor", "tumor_core"]),
        ([LOW_GRADE, GLIOBLASTOMA], None, ["whole_tumor", "tumor_core", "enhancing_tumor"]),
        ([GLIOBLASTOMA], (0, 2, 2, 2), ["whole_tumor"]),
        ([GLIOBLASTOMA], (0, 0, 0, 3), ["enhancing_tumor"]),
    ],
)
def test_an_absent_part_of_a_tumour_is_zero_only_if_the_set_draws_it(
    real_data, tmp_path, cases, numbering, drawn
):
    masks, _ = references_of("brain", [real_data / "brain" / case for case in cases], tmp_path, numbering)
    assert list(masks) == drawn


def test_contours_of_the_left_ventricle_calibrate_it_and_leave_the_right_to_the_shipped(real_data, tmp_path):
    for case in sorted((real_data / "sunnybrook").glob("SC-*"))[2:11]:
        shutil.copytree(case, tmp_path / "cases" / case.name)
    calibrate("cardiac", tmp_path / "cases", out=tmp_path / "site", samples=6)
    (site,) = read_calibrations(tmp_path / "site")
    assert any("lv" in key for key in site.errors) and not any("rv" in key for key in site.errors)
    scans = {phase: real_data / f"cardiac/patient025/{phase}.nii.gz" for phase in ("ed", "es")}
    usual, own = (
        analyse_cardiac(**scans, samples=6, calibration=folder).summary
        for folder in (None, tmp_path / "site")
    )
    assert own.measurement("rv", phase="ed") == usual.measurement("rv", phase="ed")
    assert own.measurement("lv", phase="ed") != usual.measurement("lv", phase="ed")


@pytest.fixture(scope="module")
def tumor(tmp_path_factory):
    return scenes.write_scene("brain", scenes.tumor(), tmp_path_factory.mktemp("tumor") / "result")


@pytest.mark.parametrize("numbering", [(0, 1, 0, 2), (0, 1, 1, 2), (1, 3, 2, 4), (0, 2, 4, 3), (0, 5, 6, 7)])
def test_update_refuses_a_numbering_that_it_cannot_know(tumor, tmp_path, numbering):
    with pytest.raises(InputError, match="--labels whole_tumor=VALUE"):
        update_result(tumor, edited=Image(np.uint8(numbering)[LAYERS], GRID), out=tmp_path / "out")


def test_update_keeps_what_labels_leaves_out(tumor, tmp_path):
    voxels = np.where(distance_mm() < 8, 2, distance_mm() < 16).astype(np.uint8)
    write_image(Image(voxels, GRID), tmp_path / "seg.nrrd")
    arguments = ["--edited", str(tmp_path / "seg.nrrd"), "--labels", "whole_tumor=1,2", "enhancing_tumor=2"]
    assert main(["update", str(tumor), *arguments, "--out", str(tmp_path / "out")]) == 0
    expected = saved_masks(tumor) | {"whole_tumor": voxels > 0, "enhancing_tumor": voxels == 2}
    assert same(saved_masks(tmp_path / "out"), expected)


@pytest.mark.parametrize("numbering", [(0, 4, 2, 1), (1, 2, 3, 4), (0, 2, 1, 3)])
def test_update_reads_a_heart_by_its_anatomy(tmp_path, numbering):
    phases = drawn_heart(heart_labels(28), heart_labels(19)).phases
    result, labels = scenes.write_scene("cardiac", phases, tmp_path / "result"), heart_labels(27)
    updated = update_result(result, ed=Image(np.uint8(numbering)[labels], HEART_GRID), out=tmp_path / "out")
    for name, value in HEART_VALUES.items():
        true_ml = (labels == value).sum() * HEART_GRID.voxel_ml
        assert updated.summary.measurement(name, phase="ed").value == pytest.approx(true_ml)


def test_mask_names_and_joins_labels_and_refuses_a_background_of_one(tmp_path):
    image, mask = Image(50.0 * LAYERS, GRID), Image((LAYERS + 1).astype(np.uint8), GRID)
    with pytest.raises(InputError, match=r"background seems to be 1.*--labels"):
        analyse_mask(image=image, mask=mask, samples=4)
    (tmp_path / "cases" / "a").mkdir(parents=True)
    for name, given in (("image", image), ("mask", mask)):
        write_image(given, tmp_path / "cases" / "a" / f"{name}.nrrd")
    options = ["--labels", "organ=2,3,4", "lesion=4", "--samples", "4", "--out", str(tmp_path / "out")]
    assert main(["cohort", "mask", str(tmp_path / "cases"), *options]) == 0
    summary = read_summary(next((tmp_path / "out").rglob("result.json")).parent)
    volumes_ml = {measured.structure: measured.value for measured in summary.measurements}
    expected = {"organ": (LAYERS > 0).sum() * GRID.voxel_ml, "lesion": (LAYERS == 3).sum() * GRID.voxel_ml}
    assert volumes_ml == pytest.approx(expected)

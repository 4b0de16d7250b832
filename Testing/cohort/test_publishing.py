"""From a folder of another tool's masks to the worklist, the group means, the figures and the paragraph."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib import (
    InputError,
    draw_for_calibration,
    edit_case,
    estimate_means,
    read_cohort,
    read_summary,
    reject_case,
    run_cohort,
)
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.workflows.cohort.tables import write_tables
from Testing.cohort.scripted import table

GRID = Grid.axial((16, 24, 40), (1.0, 1.0, 1.0))
PATIENTS, HALVED, OMITTED = 26, "c03", "c08"
GROUPS = ("a", "$b^$")
VOLUME = "label_1_volume_ml"


def true_labels(number):
    """A ball that is larger in the second group, and a small one beside it."""
    radius_mm = 4.6 + number % 2 + 0.03 * number
    away = [np.linalg.norm(np.indices(GRID.shape).T - (8, 12, x), axis=-1).T for x in (12, 30)]
    return np.uint8(away[0] < radius_mm) + 2 * np.uint8(away[1] < 4)


def write(voxels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(Image(voxels, GRID).to_itk(), path)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """The tool misses the lowest slices in the second group. The last case is a second scan of the first."""
    root, rows = tmp_path_factory.mktemp("publishing"), ["case,patient,group", "broken,x,a"]
    for case in range(PATIENTS + 1):
        name, number = f"c{case:02}", case % PATIENTS
        labels = true_labels(number)
        noise = np.random.default_rng(case).normal(0, 10, GRID.shape)
        write(np.float32(100 * (labels > 0) + noise), root / "masks" / name / "image.nii.gz")
        labels[: 5 * (number % 2)] = 0
        labels[:, :, : 12 * (name == HALVED)] = 0
        write(labels * (labels != 2 * (name == OMITTED)), root / "masks" / name / "mask.nii.gz")
        rows.append(f"{name},p{number},{GROUPS[number % 2]}")
    (root / "masks" / "broken").mkdir()
    (root / "masks" / "cases.csv").write_text("\n".join(rows))
    run_cohort("mask", root / "masks", out=root / "out", workers=1)
    return root / "out"


@pytest.fixture
def out(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "out")


def contour(out, entries):
    for entry in entries:
        write(
            true_labels(int(entry.name[1:]) % PATIENTS),
            out / "review/independent" / entry.name / "seg.nii.gz",
        )


def true_mean_ml(numbers):
    return np.mean([(true_labels(number) == 1).sum() for number in numbers]) / 1000


def test_the_faults_come_first_with_their_reasons_and_the_rest_pass(out):
    worklist, rows = read_cohort(out).worklist, {row["case"]: row for row in table(out / "cohort.csv")}
    assert [entry.name for entry in worklist[:2]] == [OMITTED, HALVED]
    assert rows[OMITTED]["reason"].startswith("label_2: missing")
    assert "% of the usual volume" in rows[HALVED]["reason"]
    assert "unusual_in_cohort" in rows[HALVED]["flags"]
    assert (read_summary(out / OMITTED).qc.verdict, rows[OMITTED]["verdict"]) == ("pass", "review")
    assert [float(rows[entry.name]["priority"]) for entry in worklist] == [
        entry.priority for entry in worklist
    ]
    assert np.mean([entry.verdict == "pass" for entry in worklist[2:]]) >= 0.8
    assert GRID.to_index(worklist[1].worst_position_lps_mm) == pytest.approx((8, 12, 14), abs=1)


def test_a_correction_is_judged_on_its_own_and_keeps_its_place(out, tmp_path):
    write(true_labels(3), tmp_path / "right.nii.gz")
    assert edit_case(out, HALVED, edited=tmp_path / "right.nii.gz").worklist[1].name == HALVED
    (row,) = [row for row in table(out / "cohort.csv") if row["case"] == HALVED]
    assert (row["reason"], row["decision"]) == ("", "edited")


@pytest.mark.parametrize("seed", range(5))
def test_a_draw_gives_each_group_its_share_and_each_patient_once(analysed, seed):
    drawn = [entry.case for entry in draw_for_calibration(read_cohort(analysed), PATIENTS + 1, seed=seed)]
    assert len({case.patient for case in drawn[:-1]}) == PATIENTS
    assert [case.group for case in drawn[:10]].count("a") == 5


def test_with_everyone_contoured_the_means_are_the_readers_and_a_patient_counts_once(out):
    contour(out, read_cohort(out).entries.values())
    rows = {(row.group, row.quantity): row for row in estimate_means(out).rows}
    a, b = true_mean_ml(range(0, PATIENTS, 2)), true_mean_ml(range(1, PATIENTS, 2))
    expected = {"(all)": (a + b) / 2, "$b^$": b, "a": a, "a - $b^$": a - b}
    assert {group: row.mean for (group, name), row in rows.items() if name == VOLUME} == pytest.approx(
        expected
    )
    assert (rows["a", VOLUME].patients, rows["a", VOLUME].contoured) == (13, 13)
    # The structure that one mask omits is measured in that case's contours too.
    assert rows["a", "label_2_volume_ml"].mean == pytest.approx((true_labels(0) == 2).sum() / 1000)


def test_the_shell_corrects_the_tools_bias_and_writes_what_a_paper_needs(out, capsys):
    contour(out, draw_for_calibration(read_cohort(out), 14))
    reject_case(out, HALVED)
    assert main(["review", "estimate", str(out), "--tool", "Cutter 1.2", "--width", f"{VOLUME}=0.1"]) == 0
    said, text = capsys.readouterr().out, (out / "methods.txt").read_text("utf-8")
    (row,) = [
        row for row in table(out / "estimates.csv") if (row["group"], row["quantity"]) == ("$b^$", VOLUME)
    ]
    (raw,) = [
        row for row in table(out / "groups.csv") if (row["group"], row["measurement"]) == ("$b^$", VOLUME)
    ]
    assert (
        float(raw["mean"]) < float(row["lower"]) < true_mean_ml(range(1, PATIENTS, 2)) < float(row["upper"])
    )
    assert "a width of 0.1 needs more patients" in said and "(1): c03" in said and "(1): broken" in said
    for words in (
        "We measured label_1 and label_2. The segmentations came from Cutter 1.2.",
        "contoured 14 of the 26 patients, drawn at random within groups",
        "1 rejected case (c03)",
        "1 case without a result (broken)",
        "doi:10.1126/science.adi6000",
    ):
        assert words in text
    assert "$b^$" in (out / f"review/figures/{VOLUME}-means.svg").read_text("utf-8")
    assert (out / f"review/figures/{VOLUME}-agreement.png").read_bytes().startswith(b"\x89PNG")
    assert 'id="estimates"' in (out / "cohort.html").read_text("utf-8")


def test_an_edit_leaves_the_estimates_alone_and_a_rejection_outdates_them(out, tmp_path):
    contour(out, draw_for_calibration(read_cohort(out), 8))
    before = estimate_means(out, tool="Cutter").rows
    write(true_labels(3), tmp_path / "right.nii.gz")
    edit_case(out, HALVED, edited=tmp_path / "right.nii.gz")
    assert (out / "estimates.csv").exists() and estimate_means(out).rows == before
    reject_case(out, OMITTED)
    text = (out / "methods.txt").read_text("utf-8")
    assert not (out / "estimates.csv").exists() and "Angelopoulos" not in text and "Cutter" in text
    assert "figures are outdated" in (out / "cohort.html").read_text("utf-8")


def test_what_would_bias_a_mean_is_refused(out):
    cohort = write_tables(out)
    with pytest.raises(InputError, match="holds no contours"):
        estimate_means(out)
    contour(
        out,
        [entry for group in GROUPS for entry in [e for e in cohort.worklist if e.case.group == group][:6]],
    )
    with pytest.raises(InputError, match="no random draw"):
        estimate_means(out)
    shutil.rmtree(out / "review/independent")
    *drawn, checked = draw_for_calibration(cohort, 8)
    contour(out, drawn)
    (folder := out / "review/independent" / checked.name).mkdir()
    edited = edit_case(out, checked.name, checked=[7, 9, 11]).entry(checked.name).result
    with pytest.raises(
        InputError, match=f"1 of the 8 drawn cases have no independent contours: {checked.name}"
    ):
        estimate_means(out)
    shutil.copy(edited / "segmentation.seg.nrrd", folder / "seg.seg.nrrd")
    with pytest.raises(InputError, match="a copy of its edited result"):
        estimate_means(out)


@pytest.mark.parametrize(
    ("arguments", "words"), [({"widths": {"liver": 1}}, VOLUME), ({"level": 90}, "level")]
)
def test_bad_arguments_are_named(out, arguments, words):
    contour(out, draw_for_calibration(read_cohort(out), 4))
    with pytest.raises(InputError, match=words):
        estimate_means(out, **arguments)

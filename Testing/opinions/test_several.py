import json

import numpy as np
import pytest

from SegmentationUncertaintyLib import analyse_mask, calibrate, read_summary, run_cohort, update_result
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.studies.mask import STUDY
from SegmentationUncertaintyLib.workflows.analysis import predict
from Testing.correction.scenes import GRID, WHOLE, distance_mm

SCAN = Image(3 * (distance_mm() < 13) + np.random.default_rng(0).normal(size=GRID.shape), GRID)
ELSEWHERE = (10, 20, 38)


def ball(radius_mm, centre=(10, 20, 20)):
    return distance_mm(centre) < radius_mm


def labels(voxels, name="mask"):
    return Image(np.uint8(voxels), GRID, name)


def named(**masks):
    return Segmentation(GRID, [Segment(name, mask, WHOLE, identifier=name) for name, mask in masks.items()])


def pooled(*masks):
    prediction = predict(STUDY, {"image": SCAN, "mask": list(masks)}, Options())
    parts = prediction.phases[None].structures
    estimates = {name: part.on_grid(part.estimate, GRID) for name, part in parts.items()}
    return estimates, parts, {flag.code for flag in prediction.flags}


def test_each_opinion_is_a_sample_and_most_of_them_decide():
    estimates, parts, codes = pooled(*(labels(ball(radius)) for radius in (14, 12, 13)))
    np.testing.assert_array_equal(estimates["label_1"], ball(13))
    assert parts["label_1"].voxel_counts().tolist() == [ball(radius).sum() for radius in (14, 12, 13)]
    assert not codes


@pytest.mark.parametrize("radii", [(12, 14), (14, 12)])
def test_of_two_opinions_neither_the_union_nor_the_intersection_is_taken(radii):
    estimates, *_ = pooled(*(labels(ball(radius)) for radius in radii))
    assert estimates["label_1"].sum() == pytest.approx(ball(13).sum(), rel=0.08)


def test_no_gap_opens_where_opinions_split_between_structures():
    sides = np.indices(GRID.shape)[2]
    opinions = [np.where(sides < 20, 1, 2) * ball(13) for _ in range(5)]
    for opinion, value in zip(opinions, (1, 1, 2, 2, 0), strict=True):
        opinion[10, 20, 20] = value
    estimates, *_ = pooled(*map(labels, opinions))
    np.testing.assert_array_equal(np.sum(list(estimates.values()), axis=0), ball(13))


def test_probabilities_are_averaged():
    chances = [np.float32(ball(10) * chance) for chance in (0.9, 0.4, 0.4)]
    estimates, parts, _ = pooled(*(Image(chance, GRID) for chance in chances))
    np.testing.assert_array_equal(estimates["label_1"], ball(10))
    assert parts["label_1"].probability.max() == pytest.approx(1.7 / 3)


def test_segments_meet_by_name_and_a_tool_has_no_vote_on_what_it_does_not_know():
    cyst = ball(5, ELSEWHERE)
    estimates, _, codes = pooled(
        named(Left_Kidney=ball(12), cyst=cyst),
        named(spleen=ball(3, (3, 3, 3)), **{"left kidney": ball(13)}),
        named(left_kidney=ball(14)),
    )
    np.testing.assert_equal(estimates, {"Left_Kidney": ball(13), "cyst": cyst, "spleen": ball(3, (3, 3, 3))})
    assert codes == {"few_opinions"}


def test_copies_and_an_opinion_that_stands_apart_are_flagged():
    assert pooled(labels(ball(13)), labels(ball(13)))[2] == {"same_opinions"}
    assert pooled(*(labels(ball(radius)) for radius in (13, 13.2, 12.8, 7)))[2] == {"outlying_opinion"}


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (labels(2 * ball(13) + ball(11, ELSEWHERE) * ~ball(13), "odd"), "label_1 in one is label_2"),
        (labels(ball(12, (10, 35, 8)), "odd"), "hardly overlap"),
        (Image(np.uint8(ball(13)), GRID.cropped((slice(50, 70), *WHOLE[1:])), "odd"), "wholly outside"),
    ],
)
def test_an_opinion_that_does_not_fit_is_named(odd, cause):
    usual = [labels(np.where(ball(radius), 1, 2 * ball(11, ELSEWHERE))) for radius in (12, 13)]
    with pytest.raises(InputError, match=f"^odd .*{cause}"):
        pooled(usual[0], odd, usual[1])


def write_case(folder, radius_mm, radii_mm, centre=(10, 20, 20)):
    folder.mkdir(parents=True)
    write_image(Image(np.roll(SCAN.voxels, int(1000 * radius_mm)), GRID), folder / "image.nrrd")
    write_image(labels(ball(radius_mm, centre)), folder / "seg.nrrd")
    for number, radius in enumerate(radii_mm, 1):
        write_image(labels(ball(radius, centre)), folder / f"mask_{number}.nrrd")
    return sorted(folder.glob("mask_*"))


def test_the_command_lists_lesions_and_its_result_can_be_corrected(tmp_path):
    masks = write_case(tmp_path / "a", 13, (12, 13, 14))
    write_image(labels(ball(14) | ball(5, ELSEWHERE)), masks[2])
    (tmp_path / "table.ctbl").write_text("1 tumour 200 0 0 255\n")
    options = ["--labels", tmp_path / "table.ctbl", "--lesions", "--out", tmp_path / "out"]
    assert (
        main(list(map(str, ["mask", "--image", tmp_path / "a/image.nrrd", "--mask", *masks, *options]))) == 0
    )
    summary = read_summary(tmp_path / "out")
    assert [lesion.probability for lesion in summary.lesions] == pytest.approx([1, 1 / 3])
    assert len(json.loads((tmp_path / "out/sources.json").read_text())) == 4
    updated = update_result(tmp_path / "out", accept_lesions=[2], out=tmp_path / "new").summary
    expected_ml = (ball(13) | ball(5, ELSEWHERE)).sum() * GRID.voxel_ml
    assert updated.measurement("tumour").value == pytest.approx(expected_ml)
    with pytest.raises(InputError, match="given twice"):
        analyse_mask(image=SCAN, mask=[masks[0], masks[0]])


def test_a_table_gives_opinions_in_columns_in_a_list_or_by_a_pattern(tmp_path):
    masks = write_case(tmp_path / "a", 13, (12, 13))
    (tmp_path / "cases.csv").write_text(
        "case,image,mask,mask 2\nx,a/image.nrrd,a/mask_1.nrrd,a/mask_2.nrrd\n"
        "y,a/image.nrrd,a/mask_1.nrrd; a/mask_2.nrrd,\nz,a/image.nrrd,a/mask_*.nrrd,\n"
    )
    for case in [*find_cases(STUDY, tmp_path / "cases.csv"), *find_cases(STUDY, tmp_path)]:
        assert (list(case.inputs.values())[1:], case.problem) == (masks, None)
    for name, path in zip(("liver_mask.nrrd", "tumor_mask.nrrd"), masks, strict=True):
        path.rename(path.with_name(name))
    assert "several files for mask" in find_cases(STUDY, tmp_path)[0].problem


def test_opinions_are_calibrated_and_run_as_a_cohort(tmp_path):
    # At this site the structure always reaches the first slice.
    random, centre = np.random.default_rng(0), (3, 20, 20)
    for number in range(10):
        radius_mm = 9 + number / 2
        write_case(tmp_path / f"cases/{number}", radius_mm, radius_mm - 1 + random.normal(0, 0.3, 3), centre)
    calibrate("mask", tmp_path / "cases", out=tmp_path / "site")
    masks = write_case(tmp_path / "new/a", 11, (9.7, 10, 10.3), centre)
    assert not run_cohort(
        "mask", tmp_path / "new", out=tmp_path / "out", calibration=tmp_path / "site"
    ).failed
    found = read_summary(next((tmp_path / "out").rglob("result.json")).parent).measurement("label_1")
    assert found.calibrated
    assert found.value < found.lower < ball(11, centre).sum() * GRID.voxel_ml < found.upper
    fewer = analyse_mask(image=SCAN, mask=masks[:2], calibration=tmp_path / "site")
    assert not fewer.summary.measurement("label_1").calibrated

"""Questions about the basal slice, on a heart of discs whose volumes are known by hand."""

import json

import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, update_result
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.workflows.conclusion import conclude

DISTANCE_PX = np.hypot(*(np.indices((48, 48)) - 24))
ED_RADII = [0, 14, 14, 14, 13, 12, 10, 7, 0]
ES_RADII = [10, 10, 9, 8, 7, 4, 0]


def size(radii):
    return sum(np.count_nonzero(radius > DISTANCE_PX) for radius in radii)


def heart(basal_radii, es_radii=ES_RADII, turn=lambda voxels: voxels, slice_axis=0):
    """Each sample has its own radius in slice 2 at end systole. The estimate is the first sample."""
    grid = Grid.axial(turn(np.zeros((9, 48, 48))).shape, np.roll([10, 2, 2], slice_axis))

    def samples(radii):
        radii = np.array(radii)[..., None, None]
        cavities = radii > DISTANCE_PX
        walls = (radii + 4 > DISTANCE_PX) & (radii > 0) & ~cavities
        stacks = {"lv": cavities, "myocardium": walls}
        stacks = {name: np.array([turn(mask) for mask in masks]) for name, masks in stacks.items()}
        return Samples(
            grid,
            {
                name: StructureSamples.from_masks(masks, masks[0], masks.mean(0))
                for name, masks in stacks.items()
            },
        )

    return Prediction(
        conditions=Conditions(study="cardiac", method="unet", model=None, inputs=["ed", "es"], settings={}),
        structures=STUDY.described(["lv", "myocardium"]),
        phases={
            "ed": samples([ED_RADII] * len(basal_radii)),
            "es": samples([[0, radius, *es_radii] for radius in basal_radii]),
        },
        slice_axis=slice_axis,
        backdrops={phase: {"cine": Image(np.full(grid.shape, 99, np.uint8), grid)} for phase in ("ed", "es")},
    )


def ejection(es_radii):
    return pytest.approx(100 * (1 - size(es_radii) / size(ED_RADII)))


def stored(prediction, folder):
    write_result(conclude(prediction, Options(), []), folder)
    return folder


@pytest.mark.parametrize(
    ("turn", "axis", "number"),
    [(lambda voxels: voxels, 0, 2), (lambda voxels: np.moveaxis(voxels[::-1], 0, 2), 2, 8)],
)
def test_a_split_slice_is_asked_about_with_both_outcomes(turn, axis, number):
    _, fork = STUDY.questions(heart([10, 10, 10, 0], turn=turn, slice_axis=axis))
    question = fork.question
    assert (question.id, question.slice, question.counted_share, question.sample_share) == (
        "lv-es",
        number,
        1,
        0.75,
    )
    assert (question.with_it, question.without_it) == (ejection([10, *ES_RADII]), ejection(ES_RADII))


@pytest.mark.parametrize("basal_radii", [[10, 10, 9, 11], [0, 0, 0, 0], [0, 0, 0, 1]])
def test_nothing_is_asked_where_the_samples_agree(basal_radii):
    assert not list(STUDY.questions(heart(basal_radii)))


@pytest.mark.parametrize(("radius", "whole_radius"), [(9, 9), (5, 10)])
def test_yes_takes_the_fullest_sample_or_else_the_next_slice(radius, whole_radius):
    _, fork = STUDY.questions(heart([0, 0, 0, radius]))
    assert not fork.question.counted_share and fork.question.with_it == ejection([whole_radius, *ES_RADII])


@pytest.mark.parametrize(
    ("es_radii", "is_review"), [([11, 10, 10, 9, 7, 4, 0], True), ([8, 8, 7, 6, 5, 3, 0], False)]
)
def test_it_is_a_review_only_if_a_cutoff_lies_between_the_answers(es_radii, is_review):
    summary = conclude(heart([10, 10, 10, 0], es_radii), Options(), []).summary
    assert (summary.questions[1].with_it < 50 < summary.questions[1].without_it) == is_review
    assert ("open_question" in {flag.code for flag in summary.qc.flags}) == is_review
    assert not any(own.id in flag.message for own in summary.questions for flag in summary.qc.flags)


@pytest.mark.parametrize("basal_radii", [[10, 10, 0, 0], [0, 0, 10, 10]])
@pytest.mark.parametrize("answer", [True, False])
def test_an_answer_gives_the_promised_value_in_every_sample(basal_radii, answer, tmp_path):
    result = stored(heart(basal_radii), tmp_path / "result")
    updated = update_result(result, answers={"lv-es": answer, "lv-ed": True}, out=tmp_path / "updated")
    found = updated.summary.measurement("lv", "ejection_fraction")
    assert [found.value, found.sample_lower, found.sample_upper] == [ejection([10 * answer, *ES_RADII])] * 3
    assert updated.prediction.phases["es"].structures["myocardium"].estimate[1].any() == answer
    assert not updated.summary.questions and all(edit.is_answer for edit in updated.summary.edits)


def test_the_shell_takes_an_answer_to_what_the_files_ask(tmp_path, capsys):
    result = stored(heart([10, 10, 0, 0]), tmp_path / "result")
    assert json.loads((result / "result.json").read_text("utf-8"))["questions"][1]["id"] == "lv-es"
    with_it, without_it = (ejection(radii).expected for radii in ([10, *ES_RADII], ES_RADII))
    assert f"LVEF {with_it:.0f}% with it, {without_it:.0f}% without" in (result / "report.html").read_text(
        "utf-8"
    )
    assert main(["update", str(result), "--answer", "lv-es=no", "--out", str(tmp_path / "updated")]) == 0
    assert "A question was answered" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answers", "words"), [({"rv-es": True}, "Answer lv-ed or lv-es"), ({"lv-es": "maybe"}, "yes or no")]
)
def test_other_answers_are_refused(answers, words, tmp_path):
    with pytest.raises(InputError, match=words):
        update_result(stored(heart([10, 0]), tmp_path / "result"), answers=answers, out=tmp_path / "updated")


def test_a_slice_is_asked_about_in_both_phases_until_both_are_answered(tmp_path):
    result = stored(heart([10, 10, 10, 0]), tmp_path / "result")
    asked = [(own.id, own.slice, own.goes_with) for own in read_summary(result).questions]
    assert asked == [("lv-ed", 2, "lv-es"), ("lv-es", 2, None)]
    half = update_result(result, answers={"lv-es": False}, out=tmp_path / "half").summary
    assert [(own.id, own.slice, own.goes_with) for own in half.questions] == [("lv-ed", 2, None)]
    both = update_result(tmp_path / "half", answers={"lv-ed": False}, out=tmp_path / "both").summary
    found = both.measurement("lv", "ejection_fraction").value
    assert found == pytest.approx(100 * (1 - size(ES_RADII) / size(ED_RADII[2:]))) and not both.questions


@pytest.mark.parametrize(("radius", "asked"), [(0, [("ed", 2)]), (10, [])])
def test_clearing_a_checked_basal_slice_raises_the_question_for_the_other_phase(tmp_path, radius, asked):
    drawn = heart([radius]).phases["es"]
    segments = [
        Segment(name, part.estimate, part.box, identifier=name) for name, part in drawn.structures.items()
    ]
    updated = update_result(
        stored(heart([10, 10, 10, 0]), tmp_path / "result"),
        es=Segmentation(drawn.grid, segments),
        checked=["es:2", "ed:4"],
        out=tmp_path / "out",
    )
    assert [(own.phase, own.slice) for own in updated.summary.questions] == asked


def test_yes_leaves_each_sample_its_own_outline_and_every_other_slice_as_it_was(tmp_path):
    before = heart([10, 9, 11, 0])
    updated = update_result(
        stored(before, tmp_path / "result"), answers={"lv-es": True}, out=tmp_path / "out"
    )
    old, new = (own.phases["es"].structures["lv"] for own in (before, updated.prediction))
    assert [new.mask(n)[1].sum() for n in range(4)] == [size([radius]) for radius in (10, 9, 11, 10)]
    assert all(np.array_equal(np.delete(old.mask(n), 1, 0), np.delete(new.mask(n), 1, 0)) for n in range(4))

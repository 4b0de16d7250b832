import numpy as np
import pytest
import slicer

from Testing.change.small_results import small_result
from Testing.change.visits import SATELLITE, TUMOR, head
from Testing.extension.scenes import finish, press, save_and_reload, shown_text, view_centre_ras
from Testing.extension.visits import add_visit, analyse, voxels

TO_RAS = (-1, -1, 1)


def click(label, place):
    assert f'href="{place}"' in label.text
    label.real.linkActivated.emit(str(place))
    slicer.app.processEvents()


def written(out, balls, day):
    image, mask = head(balls, day=day)
    return small_result(out, "brain", {None: {"enhancing_tumor": mask}}, {None: image})


def test_a_click_shows_a_lesions_diameters_and_another_rejects_it(
    panel, open_result, inline_worker, tmp_path
):
    result = open_result(written(tmp_path / "result", [TUMOR, SATELLITE], 1))
    section, (large, small) = panel.lesions, result.summary.lesions
    for place, lesion in enumerate((large, small)):
        click(section.table, place)
        lines = slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")
        assert [line.GetLineLengthWorld() for line in lines] == pytest.approx(
            [lesion.long_axis_mm.value, lesion.short_axis_mm.value], abs=0.01
        )
        assert view_centre_ras() == pytest.approx(np.mean(lesion.axes_lps_mm[0], axis=0) * TO_RAS)

    for decision, balls in (("reject", [TUMOR]), ("accept", [TUMOR, SATELLITE]), ("reject", [TUMOR])):
        press(section.decisionButtons[decision])
        np.testing.assert_array_equal(voxels(result, "enhancing_tumor"), head(balls, day=1)[1])
        assert result.isStale() and f"{decision}ed" in shown_text(section.table)
    press(panel.findings.updateButton)
    updated = finish(panel)
    assert [lesion.volume_ml.value for lesion in updated.summary.lesions] == [large.volume_ml.value]
    assert not (
        updated.isStale() or result.isStale() or slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")
    )


def test_a_mask_lists_its_lesions_on_request(panel, inline_worker, tmp_path):
    panel.scans.forms["mask"].lesions.write(True)
    assert len(analyse(panel, *add_visit(tmp_path, "May", 9), samples=3).summary.lesions) == 1
    assert panel.lesions.widget.isVisible()


def test_the_visits_stand_side_by_side_at_a_new_lesion(panel, open_result, inline_worker, tmp_path):
    follow_up = panel.followUp
    for day, balls in enumerate(([TUMOR], [TUMOR, SATELLITE])):
        latest = open_result(written(tmp_path / str(day), balls, day))
        follow_up.visits[day].result.write(latest.record)
    press(follow_up.compareButton)
    finish(panel)
    assert "2. New" in shown_text(follow_up.tracked.table)

    def at_centre(name, layer):
        logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(name)
        shown = getattr(logic, f"Get{layer}Layer")()
        shown.GetReslice().Update()
        width, height, _ = logic.GetSliceNode().GetDimensions()
        return shown.GetReslice().GetOutput().GetScalarComponentAsDouble(width // 2, height // 2, 0, 0)

    click(follow_up.tracked.table, 0)
    assert at_centre("Red", "Background") == at_centre("Yellow", "Background") == 220
    save_and_reload(tmp_path)
    click(follow_up.tracked.table, 1)
    assert at_centre("Red", "Background") < 170 < at_centre("Yellow", "Background")
    assert at_centre("Yellow", "Foreground") > 0.9

    press(follow_up.tracked.leaveButton)
    assert len(panel.state.result.summary.lesions) == 2
    assert slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeYellow").GetOrientation() == "Sagittal"

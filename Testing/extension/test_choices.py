"""The panel's fields: guessed, remembered, forgotten and passed on."""

import pytest
import slicer
from SegmentationUncertaintySlicer.naming import roleNamed

from SegmentationUncertaintyLib.cli.main import build_parser
from Testing.extension.desktop import application
from Testing.extension.scenes import add_scan, apply, save_and_reload, shown_text

NAMES = {
    "t1c": ["BraTS20_001_t1ce", "BraTS-GLI-00000-000-t1c", "7: AX T1 +C", "T1_post_Gd", "sub-1_ce-gad_T1w"],
    "t1": ["sub-01_T1w", "case-t1n", "t1_mprage_sag", "T1 pre contrast", "AX T1 FLAIR", "post-op T1"],
    "flair": ["5: AX T2 FLAIR", "case-t2f", "t2_tirm_tra_dark-fluid", "3DFLAIR", "FLAIR post Gd"],
    "t2": ["sub-01_T2w", "t2_tse_tra"],
    "ed": ["patient001_ED", "end diastole"],
    "es": ["es", "EndSystolic"],
    None: ["MRHead", "patient1", "test2", "t1_seg", "ed_seg", "T2*", "flair mask", "ADC", "edited", "T1 map"],
}


@pytest.mark.parametrize(("name", "role"), [(name, role) for role in NAMES for name in NAMES[role]])
def test_the_sequence_is_guessed_from_the_name(name, role):
    assert roleNamed(name) == role


def chosen(panel):
    return {
        role: field.read().GetName() for role, field in panel.scans.current.selectors.items() if field.read()
    }


def test_scans_loaded_before_and_after_the_panel_opens_are_guessed(tmp_path):
    add_scan(tmp_path / "a", "p_t1ce")
    widget = application.open_panel()
    add_scan(tmp_path / "a", "p_flair")
    assert chosen(widget.panel) == {"t1c": "p_t1ce", "flair": "p_flair"}
    application.close_panel(widget)


def test_a_guess_mixes_no_patients_and_overrules_no_user(panel, tmp_path):
    for name in ("a_t1c", "a_flair"):
        add_scan(tmp_path / "a", name)
    panel.scans.current.selectors["flair"].write(None)
    add_scan(tmp_path / "b", "b_t2")
    assert chosen(panel) == {"t1c": "a_t1c"}


def test_a_deleted_scan_is_not_replaced_by_its_neighbour(panel, tmp_path):
    t1c, _ = (add_scan(tmp_path / "a", name) for name in ("t1c", "flair"))
    slicer.mrmlScene.RemoveNode(t1c)
    assert chosen(panel) == {"flair": "flair"}


def test_apply_waits_for_enough_scans_and_says_which(panel, tmp_path):
    add_scan(tmp_path / "a", "ed")
    assert panel.scans.study.read() == "cardiac"
    assert not panel.running.applyButton.enabled and "End systole" in shown_text(panel.running.hint)
    add_scan(tmp_path / "a", "es")
    assert panel.running.applyButton.enabled and "analyse ed, es" in shown_text(panel.running.hint)


def fill_in_a_heart(panel, folder):
    panel.scans.study.write("cardiac")
    form = panel.scans.current
    form.source.write("folder")
    form.sequences["folder"].write(folder)
    form.settings["ed_frame"].write(0)
    form.settings["height"].write(171.5)
    form.settings["weight"].write(80)
    form.method.write("bbb")
    panel.scans.postOperative.widget.click()
    for name, value in {"samples": 20, "level": 80, "seed": 7, "device": "cpu"}.items():
        panel.advanced.fields[name].write(value)


def test_every_field_reaches_the_command_line(panel, worker, heart_result, tmp_path):
    worker.will(result=heart_result)
    folder = tmp_path / '-odd "path" = 心臓'
    fill_in_a_heart(panel, folder)
    assert apply(panel)
    parsed = vars(build_parser().parse_args(worker.arguments))
    assert {name: parsed[name] for name in parsed.keys() - {"out", "run", "progress"}} == {
        "cine": folder,
        "ed_frame": 0,
        "height_cm": 171.5,
        "weight_kg": 80,
        "method": "bbb",
        "post_operative": True,
        "samples": 20,
        "level": 0.8,
        "seed": 7,
        "device": "cpu",
    }


def test_choices_are_saved_with_the_scene_and_forgotten_when_it_closes(panel, tmp_path):
    def state():
        return panel.state.choice, panel.state.options

    fresh = state()
    add_scan(tmp_path / "a", "t2")
    fill_in_a_heart(panel, tmp_path)
    filled = state()
    save_and_reload(tmp_path)
    assert state() == filled
    assert panel.scans.forms["brain"].selectors["t2"].read().GetName() == "t2"
    slicer.mrmlScene.Clear()
    assert state() == fresh
    assert panel.scans.forms["cardiac"].settings["weight"].read() is None

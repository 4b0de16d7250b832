import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

from SegmentationUncertaintyLib import (
    analyse_brain,
    analyse_cardiac,
    analyse_mask,
    read_summary,
    update_result,
)
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.io.label_tables import Label
from SegmentationUncertaintyLib.methods.nnunet.folder import Dataset, read_trained
from SegmentationUncertaintyLib.methods.nnunet.matching import channel_inputs, structure_labels
from Testing.nnunet.trained import HEART, TUMOUR, painted, write_trained

# Stored neither upright nor with cubic voxels.
GRID = Grid.axial((22, 40, 34), (2.0, 1.1, 1.3)).reordered((1, 0, 2), (2,))
RADIUS_MM = np.linalg.norm(
    (np.indices(GRID.shape).T - (18, 10, 19)).T * GRID.spacing_mm[:, None, None, None], axis=0
)
SHELLS = np.digitize(-RADIUS_MM, [-16, -11, -6])
LAYERS = {"background": 0, "outer": 1, "middle": 2, "inner": 3}


def estimates(result, phase=None):
    samples = result.prediction.phases[phase]
    return {name: part.on_grid(part.estimate, samples.grid) for name, part in samples.structures.items()}


def codes(result):
    return {flag.code for flag in result.summary.qc.flags}


@pytest.mark.parametrize(
    ("labels", "spacing_mm", "more"),
    [
        (LAYERS, (1.5, 1.5, 1.5), {}),
        (LAYERS, (0.9, 1.7), {"transposed": (1, 2, 0)}),
        (TUMOUR, (1.2, 1.5, 1.0), {"reader": "NibabelIOWithReorient", "mirrored": None}),
        (TUMOUR, (1.5, 1.5), {"reader": "SimpleITKIOWithReorient", "folds": [3], "mirrored": (0,)}),
        (LAYERS, (1.5, 1.5, 1.5), {"folds": ["all"], "mirrored": (0, 1, 2), "reader": "NibabelIO"}),
    ],
)
def test_the_estimate_is_what_nnunet_itself_predicts(tmp_path, labels, spacing_mm, more):
    model = write_trained(tmp_path / "model", labels, spacing_mm, wobble=0.15, **more)
    scan = painted(SHELLS, GRID, noise=0.3)
    scan.voxels[:2] = 0
    sitk.WriteImage(scan.to_itk(), tmp_path / "scan_0000.nii.gz")
    predictor = nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(model), more.get("folds"))
    (tmp_path / "own").mkdir()
    predictor.predict_from_files_sequential(
        [[str(tmp_path / "scan_0000.nii.gz")]], [str(tmp_path / "own" / "scan")]
    )
    theirs = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "own" / "scan.nii.gz"))

    result = analyse_mask(image=tmp_path / "scan_0000.nii.gz", model=model)
    assert list(estimates(result)) == list(labels)[1:]
    for name, ours in estimates(result).items():
        own = np.isin(theirs, labels[name])
        assert own.sum() > 200
        assert 2 * (ours & own).sum() / (ours.sum() + own.sum()) >= 0.999
        # The samples lie where the estimate does, and not all alike.
        part = result.prediction.phases[None].structures[name]
        assert part.probability[part.estimate].mean() > 0.7
        assert len(set(part.voxel_counts())) > 4
    members = len(set(result.prediction.phases[None].members))
    assert members == (2 ** len(more["mirrored"]) if "folds" in more else 3)
    assert ("single_fold" in codes(result)) == ("folds" in more)


def test_one_fold_that_may_not_be_mirrored_still_gives_samples(tmp_path):
    model = write_trained(tmp_path / "model", LAYERS, (1.5, 1.5), mirrored=None)
    result = analyse_mask(image=painted(SHELLS, GRID, noise=0.2), model=model / "fold_1")
    (note,) = (flag for flag in result.summary.qc.flags if flag.code == "single_fold")
    assert "its own doubt alone" in note.message
    assert all(found.sample_lower < found.sample_upper for found in result.summary.measurements)


@pytest.fixture(scope="module")
def heart():
    phantom = study_named("cardiac").phantom()
    grid = phantom.scans["ed"].grid
    scans = {
        phase: painted(
            sum(
                value * phantom.truth[f"{name}/{phase}"]
                for value, name in enumerate(("rv", "myocardium", "lv"), 1)
            ),
            grid,
        )
        for phase in ("ed", "es")
    }
    for phase, scan in scans.items():
        # The chest stays, darker than any structure.
        chest = phantom.scans[phase].voxels / phantom.scans[phase].voxels.max()
        scan.voxels[:] = np.where(scan.voxels < 1.5, 0.1 + chest, scan.voxels)
    return scans, 100 * (1 - phantom.volumes_ml["lv/es"] / phantom.volumes_ml["lv/ed"])


def ejection(summary):
    return next(found for found in summary.measurements if found.quantity == "ejection_fraction")


def test_a_heart_gets_its_ejection_fraction_in_the_shell_and_takes_checked_slices(tmp_path, heart, capsys):
    scans, true_percent = heart
    trained = tmp_path / "Dataset001_test" / "nnUNetTrainer__nnUNetPlans__2d"
    write_trained(trained, HEART, scans["ed"].grid.spacing_mm[1:], wobble=0.02)
    for phase, scan in scans.items():
        sitk.WriteImage(scan.to_itk(), tmp_path / f"{phase}.nii.gz")
    words = [word for phase in scans for word in (f"--{phase}", str(tmp_path / f"{phase}.nii.gz"))]
    assert main(["cardiac", *words, "--model", str(trained.parent), "--out", str(tmp_path / "result")]) == 0
    assert "perform_everything" not in capsys.readouterr().out
    summary = read_summary(tmp_path / "result")
    before = ejection(summary)
    assert (before.structure, before.calibrated) == ("lv", False)
    assert before.lower < before.value == pytest.approx(true_percent, abs=0.3)
    assert summary.provenance.conditions.method == "nnunet"
    checked = [own.address for own in summary.slices_to_check]
    after = ejection(update_result(tmp_path / "result", checked=checked, out=tmp_path / "checked").summary)
    assert after.upper - after.lower < before.upper - before.lower


def test_it_follows_a_cine(tmp_path, heart):
    scans, true_percent = heart
    model = write_trained(tmp_path / "model", HEART, scans["ed"].grid.spacing_mm[1:], wobble=0.02)
    frames = np.array([scans[phase].voxels for phase in ("es", "ed", "ed")])
    summary = analyse_cardiac(cine=Cine(frames, scans["ed"].grid, None), model=model).summary
    assert (summary.curve.ed_frame, summary.curve.es_frame) == (1, 0)
    assert ejection(summary).value == pytest.approx(true_percent, abs=0.3)


def test_a_brain_is_read_channel_by_channel_and_lists_its_lesions(tmp_path):
    phantom = study_named("brain").phantom()
    grid, labels = phantom.scans["t1c"].grid, sum(map(np.uint8, phantom.truth.values()))
    model = write_trained(
        tmp_path / "model",
        TUMOUR,
        grid.spacing_mm[1:],
        channels=("T1ce", "Flair"),
        wobble=0,
        folds=(0, 1),
        mirrored=None,
    )
    flair = painted(labels, grid, noise=0.05)
    flair.voxels[phantom.scans["flair"].voxels == 0] = 0
    result = analyse_brain(t1c=phantom.scans["t1c"], flair=flair, model=model)
    assert list(estimates(result)) == list(phantom.truth)
    for name, estimate in estimates(result).items():
        np.testing.assert_array_equal(estimate, phantom.truth[name])
    assert result.summary.lesions[0].structure == "whole_tumor"
    with pytest.raises(InputError, match="aligned and prepared"):
        shorter = flair.cropped((slice(2, grid.shape[0]), *(slice(0, size) for size in grid.shape[1:])))
        analyse_brain(t1c=phantom.scans["t1c"], flair=shorter, model=model)


def dataset(channels=("MRI",), **labels):
    return Dataset(
        {}, list(channels), [Label(name, tuple(np.atleast_1d(own).tolist())) for name, own in labels.items()]
    )


@pytest.mark.parametrize(
    ("study", "labels", "stated", "expected"),
    [
        (
            "cardiac",
            {"LV": 1, "MYO": 2, "RV": 3, "aorta": 4},
            None,
            {"lv": (1,), "myocardium": (2,), "rv": (3,)},
        ),
        ("cardiac", {"left ventricle": 1}, None, {"lv": (1,)}),
        ("cardiac", {"a": 1, "b": 2}, {"RV": [1], "lv": [2]}, {"lv": (2,), "rv": (1,)}),
        (
            "brain",
            {"edema": 1, "non-enhancing tumor": 2, "enhancing tumor": 3},
            None,
            {"whole_tumor": (1, 2, 3), "tumor_core": (2, 3), "enhancing_tumor": (3,)},
        ),
        ("mask", {"liver": 1, "tumour": 2}, {"organ": [1, 2]}, {"organ": (1, 2)}),
    ],
)
def test_structures_are_matched_by_name_or_as_stated(study, labels, stated, expected):
    assert list(structure_labels(study_named(study), dataset(**labels), stated).items()) == list(
        expected.items()
    )


@pytest.mark.parametrize(
    ("study", "labels", "stated", "cause"),
    [
        ("cardiac", {"anterior": 1, "posterior": 2}, None, "draws anterior, posterior.*--labels lv=VALUE"),
        ("brain", {"edema": 1, "dead": 2, "enhancing": 3}, None, "draws dead"),
        ("cardiac", {"a": 1}, {"lv": [3]}, "value 3, which the nnU-Net never draws"),
        ("cardiac", {"a": 1}, {"liver": [1]}, "names liver"),
    ],
)
def test_structures_that_do_not_match_are_refused(study, labels, stated, cause):
    with pytest.raises(InputError, match=cause):
        structure_labels(study_named(study), dataset(**labels), stated)


def test_channels_are_matched_by_name():
    brain, given = study_named("brain"), ["t1c", "flair", "t2", "t1"]
    assert channel_inputs(brain, dataset(["FLAIR", "T1w", "t1gd", "T2w"]), given) == [
        "flair",
        "t1",
        "t1c",
        "t2",
    ]
    assert channel_inputs(brain, dataset(["zscore"]), ["t2"]) == ["t2"]
    for study, channels, scans, cause in (
        (brain, ["T1ce", "T2"], ["t1c", "flair"], "Give --t2 too"),
        (brain, ["FLAIR"], ["t1c"], "Give --flair too"),
        (brain, ["MRI", "MRI"], given, "do not say which sequences"),
        (brain, ["MRI"], given, "do not say which sequences"),
        (study_named("mask"), ["T2", "ADC"], ["image"], "takes one image"),
    ):
        with pytest.raises(InputError, match=cause):
            channel_inputs(study, dataset(channels), scans)


class Intruder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def model(tmp_path):
    return write_trained(tmp_path / "model", LAYERS, (1.5, 1.5))


@pytest.mark.parametrize(
    "save", [torch.save, lambda content, path: path.write_bytes(pickle.dumps(content, 2))]
)
def test_a_checkpoint_runs_no_code(tmp_path, model, save):
    path = model / "fold_1" / "checkpoint_final.pth"
    save(torch.load(path, weights_only=False) | {"logging": Intruder(tmp_path / "ran")}, path)
    with pytest.raises(InputError, match=r"fold_1.*holds more than weights"):
        analyse_mask(image=painted(SHELLS, GRID), model=model)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "known",
    [
        "dynamic_network_architectures.architectures.unet.PlainConvUNet",
        "torch.nn.LeakyReLU",
        "DefaultPreprocessor",
        "NoNormalization",
        "resample_data_or_seg_to_shape",
        "SimpleITKIO",
    ],
)
def test_plans_import_only_known_classes(tmp_path, model, known, monkeypatch):
    (model / "beside.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(model)
    (model / "plans.json").write_text((model / "plans.json").read_text().replace(known, "beside.Net"))
    with pytest.raises(InputError, match=r"asks to run beside\.Net"):
        analyse_mask(image=painted(SHELLS, GRID), model=model)
    assert not (tmp_path / "ran").exists()


def test_faulty_folders_are_refused_with_their_cause(tmp_path, model):
    scan, first = painted(SHELLS, GRID), read_trained(model).digest
    write_trained(tmp_path / "other", LAYERS, (1.5, 1.5, 1.5))
    with pytest.raises(InputError, match=r"several trained networks\. Give one of model, other"):
        analyse_mask(image=scan, model=tmp_path)
    with pytest.raises(InputError, match="needs a trained nnU-Net"):
        analyse_mask(image=scan, method="nnunet")
    (tmp_path / "other" / "fold_0" / "checkpoint_final.pth").replace(
        model / "fold_2" / "checkpoint_final.pth"
    )
    assert read_trained(model).digest != first
    with pytest.raises(InputError, match="do not fit each other"):
        analyse_mask(image=scan, model=model)
    plans = json.loads((model / "plans.json").read_text())
    plans["configurations"]["own"]["previous_stage"] = "3d_lowres"
    (model / "plans.json").write_text(json.dumps(plans))
    with pytest.raises(InputError, match="cascade"):
        analyse_mask(image=scan, model=model)
    for path in model.glob("*/*.pth"):
        path.unlink()
    with pytest.raises(InputError, match="no fold with a checkpoint_final"):
        analyse_mask(image=scan, model=model)

import shutil

import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, analyse_cardiac, analyse_mask, read_image, train
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.progress import silent
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.workflows.evaluation.references import (
    References,
    labelled_cases,
    listed_cases,
)
from SegmentationUncertaintyLib.workflows.training.examples import class_map, examples, softmax_classes
from SegmentationUncertaintyLib.workflows.training.plan import plan_model
from Testing.builders import HEART_GRID, LV, heart_labels, write_hearts

TINY = {
    "widths": (12, 12),
    "members": 1,
    "steps": 100,
    "batch_size": 4,
    "crop_px": 32,
    "pixel_mm": 2.5,
    "learning_rate": 0.06,
    "dropout_rate": 0.05,
    "device": "cpu",
}


@pytest.fixture(scope="module")
def hearts(tmp_path_factory):
    return write_hearts(tmp_path_factory.mktemp("hearts"), 5)


def killed_at(step):
    def progress(fraction, words):
        if f"step {step}," in words:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("posterior", ["central-dropout", "all-dropout", "bbb"])
def test_a_tiny_model_trains_resumes_and_segments(hearts, tmp_path, posterior):
    settings = TINY | {"posterior": posterior, "kl_weight": 1}
    with pytest.raises(KeyboardInterrupt):
        train("cardiac", hearts, out=tmp_path, progress=killed_at(50), **settings)
    steps = []
    train("cardiac", hearts, out=tmp_path, progress=lambda fraction, words: steps.append(words), **settings)
    assert next(words for words in steps if "step" in words).startswith("Member 1, step 49,")
    assert {path.name for path in tmp_path.iterdir()} == {
        "MODEL_CARD.md",
        "decoder.onnx",
        "encoder.onnx",
        "manifest.json",
        "member0.safetensors",
        "model.json",
        "patients.json",
    }

    case = hearts / "heart00"
    result = analyse_cardiac(ed=case / "ed.nrrd", es=case / "es.nrrd", model=tmp_path, samples=6)
    cavity = result.prediction.phases["ed"].structures["lv"]
    found, true = cavity.on_grid(cavity.estimate, HEART_GRID), read_labels(case) == LV
    assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.8
    assert np.ptp(cavity.voxel_counts()) > 0


def read_labels(case):
    return read_image(case / "ed_seg.nrrd").voxels


def test_a_resumed_run_gives_the_very_weights_of_an_undisturbed_one(hearts, tmp_path):
    settings = TINY | {"steps": 12, "posterior": "bbb"}
    with pytest.raises(KeyboardInterrupt):
        train("cardiac", hearts, out=tmp_path / "killed", progress=killed_at(5), **settings)
    with pytest.raises(InputError, match="other settings"):
        train("cardiac", hearts, out=tmp_path / "killed", **settings | {"seed": 1})
    for name in ("killed", "whole"):
        train("cardiac", hearts, out=tmp_path / name, **settings)
    assert len({(tmp_path / name / "member0.safetensors").read_bytes() for name in ("killed", "whole")}) == 1
    with pytest.raises(InputError, match="not empty"):
        train("cardiac", hearts, out=tmp_path / "whole", **settings)


def test_any_structures_can_be_learnt_from_the_shell_and_then_given_a_posterior(hearts, tmp_path, capsys):
    table = tmp_path / "cases.csv"
    table.write_text(
        "case,image,mask\n"
        + "".join(f"{one.name},{one}/ed.nrrd,{one}/ed_seg.nrrd\n" for one in hearts.iterdir())
    )
    common = [
        "train",
        "mask",
        str(table),
        "--labels",
        "blood=3",
        "left heart=2,3",
        "--batch-size=4",
        "--crop-px=32",
    ]
    first = ["--widths", "12", "12", "--members=1", "--steps=100", "--pixel-mm=2.5", "--learning-rate=0.06"]
    assert main([*common, *first, "--out", str(tmp_path / "a")]) == 0
    second = ["--start-from", str(tmp_path / "a"), "--posterior=bbb", "--steps=2", "--learning-rate=1e-4"]
    assert main([*common, *second, "--out", str(tmp_path / "b")]) == 0
    assert "left heart" in capsys.readouterr().out
    summary = analyse_mask(image=hearts / "heart00" / "ed.nrrd", model=tmp_path / "b", samples=4).summary
    true_ml = (read_labels(hearts / "heart00") == LV).sum() * HEART_GRID.voxel_ml
    assert summary.measurement("blood").value == pytest.approx(true_ml, rel=0.3)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (Image(heart_labels(25)[:, :40], Grid.axial((10, 40, 56), (10, 2.5, 2.5))), "does not fit its image"),
        (Image(heart_labels(25), Grid.axial((10, 48, 56), (10, 2, 2))), "does not fit its image"),
        (Image(np.uint8([0, 0, 2, 1])[heart_labels(25)], HEART_GRID), "encloses the right ventricle"),
        (None, "no reference.*es_seg"),
    ],
)
def test_labels_that_do_not_fit_are_refused_before_training(hearts, tmp_path, labels, cause):
    cases = shutil.copytree(hearts, tmp_path / "cases")
    (cases / "heart04" / "es_seg.nrrd").unlink()
    if labels:
        write_image(labels, cases / "heart04" / "es_seg.nrrd")
    with pytest.raises(InputError, match=f"heart04.*{cause}"):
        train("cardiac", cases, out=tmp_path / "model", progress=killed_at(1), **TINY)
    assert not list(tmp_path.glob("model/*"))


def test_a_structure_that_no_case_has_is_refused(hearts, tmp_path):
    with pytest.raises(InputError, match="No case has any scar"):
        train("cardiac", hearts, out=tmp_path, labels={"lv": (3,), "scar": (7,)}, **TINY)


def test_what_nobody_drew_is_not_learnt_as_absent(hearts, tmp_path):
    folder, study = shutil.copytree(hearts, tmp_path / "cases"), study_named("cardiac")
    for path in folder.glob("*/*_seg.nrrd"):
        kept = np.uint8([0, 0, 2 if path.name.startswith("ed") else 0, 3])
        write_image(Image(kept[read_image(path).voxels], HEART_GRID), path)
    cases = labelled_cases(study, listed_cases(study, folder), for_network=True)
    references = References(study, cases, None)
    description = plan_model(study, cases, references.labels, {"members": 2}, None)
    assert list(description.structures) == ["lv", "myocardium"]
    diastole, systole = examples(study, cases[:1], description, references, silent)
    assert (diastole.undrawn, systole.undrawn) == (set(), {"myocardium"})
    assert np.unique(systole.classes).tolist() == [0, *description.structures["lv"]]


def test_nested_structures_become_exclusive_classes_and_back():
    labels = {"whole": (1, 2, 3, 4), "core": (1, 3, 4), "enhancing": (3, 4)}
    structures = softmax_classes(labels)
    assert structures == {"whole": (1, 2, 3), "core": (2, 3), "enhancing": (3,)}
    masks = {name: np.isin(np.arange(5), values) for name, values in labels.items()}
    assert class_map(masks, structures).tolist() == [0, 2, 1, 3, 3]
    assert class_map({"enhancing": masks["enhancing"]}, structures).tolist() == [0, 0, 0, 3, 3]

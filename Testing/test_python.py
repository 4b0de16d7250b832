"""The package as a notebook uses it."""

import ast
import html
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import SegmentationUncertaintyLib as su
from SegmentationUncertaintyLib.io.images.in_memory import adopted
from Testing.images.volumes import numbered, oblique_grid, write_nifti

ROOT = Path(__file__).resolve().parents[1]
# These describe the library's insides, and Slicer's own module.
NOT_FOR_PYTHON_USERS = ("architecture.md", "console.md", "slicer.md")
SCAN = numbered(oblique_grid())


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """A bright block of 1.296 mL, and the result of its mask, with value 7."""
    mask = np.zeros((12, 24, 24), np.uint8)
    mask[3:9, 6:18, 6:18] = 7
    image = mask * 20 + np.random.default_rng(0).normal(50, 5, mask.shape)
    given = sitk.GetImageFromArray(mask)
    given.SetSpacing((0.5, 1.5, 2))
    out = tmp_path_factory.mktemp("python") / "result"
    return mask, su.analyse_mask(image=(image, (2, 1.5, 0.5)), mask=given, samples=8, out=out), out


def test_images_of_simpleitk_and_nibabel_lie_where_their_file_does(tmp_path):
    path = tmp_path / "scan.nii.gz"
    sitk.WriteImage(SCAN.to_itk(), path)
    loaded = nibabel.load(path)
    rebuilt = [
        kind(np.asarray(loaded.dataobj), loaded.affine) for kind in (nibabel.Nifti1Image, nibabel.MGHImage)
    ]
    for foreign in (sitk.ReadImage(path), loaded, *rebuilt):
        found = adopted(foreign, "scan")
        assert found.grid.matches(SCAN.grid) and (found.voxels == SCAN.voxels).all()


def test_nibabels_image_keeps_the_voxel_size_that_its_sform_has_lost(tmp_path):
    unit = su.Grid.axial(SCAN.grid.shape)
    path = write_nifti(tmp_path / "a.nii", SCAN.voxels, sform=unit, pixdim=[1, 1.5, 1.5, 10, 1, 1, 1, 1])
    assert adopted(nibabel.load(path), "scan").grid.spacing_mm == pytest.approx([10, 1.5, 1.5])


def test_a_cine_has_its_phases_first_in_an_array_and_last_in_nibabel():
    frames = np.stack([SCAN.voxels, SCAN.voxels + 1])
    volumes = [su.Image(frame, su.Grid.axial(frame.shape, (8, 2, 1))).to_itk() for frame in frames]
    for foreign in (
        (frames, (8, 2, 1)),
        sitk.JoinSeries(volumes),
        nibabel.Nifti1Image(frames.T, np.diag([1, 2, 8, 1])),
    ):
        cine = adopted(foreign, "cine", cine=True)
        assert (cine.frames == frames).all() and cine.grid.spacing_mm == pytest.approx([8, 2, 1])


@pytest.mark.parametrize(
    ("foreign", "cause"),
    [
        (SCAN.voxels, r"Give \(array, spacing_mm\)"),
        ((SCAN.voxels, (1, 0, 1)), "three sizes"),
        ((SCAN.voxels[0], (1, 1, 1)), "2 axes"),
        ((np.stack([SCAN.voxels] * 2), (1, 1, 1)), "2 volumes"),
        (sitk.Image([4, 4, 4], sitk.sitkVectorUInt8, 3), "colour"),
    ],
)
def test_an_image_that_cannot_be_measured_is_refused(foreign, cause):
    with pytest.raises(su.InputError, match=f"FLAIR.*{cause}"):
        su.analyse_brain(flair=foreign)


def test_a_result_gives_images_on_the_scans_grid_and_plain_rows(judged):
    mask, result, out = judged
    for view in (result, su.read_result(out)):
        assert (sitk.GetArrayFromImage(view.segmentation()) == mask).all()
        assert (sitk.GetArrayFromImage(view.segmentation("label_7")) == (mask > 0)).all()
        probability, uncertainty = view.probability("label_7"), view.uncertainty()
        assert probability.GetSpacing() == uncertainty.GetSpacing() == (0.5, 1.5, 2)
        assert (probability[12, 12, 6], probability[0, 0, 0], uncertainty[0, 0, 0]) == pytest.approx(
            (1, 0, 0), abs=0.02
        )
        assert (view.rows()[0]["structure"], view.rows()[0]["value"]) == ("label_7", pytest.approx(1.296))
    with pytest.raises(su.InputError, match="Choose label_7"):
        result.probability("liver")


def test_a_label_map_is_numbered_as_the_studys_data_sets_are(tmp_path):
    result = su.analyse_demo(samples=2, out=tmp_path)
    assert result.label_values() == {"whole_tumor": 2, "tumor_core": 1, "enhancing_tumor": 3}
    labels, core = (sitk.GetArrayFromImage(result.segmentation(name)) for name in (None, "tumor_core"))
    assert core.any() and (np.isin(labels, (1, 3)) == core).all()


def test_a_result_shows_its_report_in_a_notebook_and_its_numbers_in_a_shell(judged):
    _, result, _ = judged
    page = html.unescape(re.fullmatch(r'<iframe [^<>]*srcdoc="([^"]*)"></iframe>', result._repr_html_())[1])
    assert page.startswith("<!doctype html>") and "1.3 mL" in page
    assert "label_7, volume: 1.3 mL" in repr(result)


def test_a_correction_may_be_an_image_in_memory(judged, tmp_path):
    _, result, out = judged
    edited = result.segmentation()
    edited[:, :, 8] = 0
    assert su.update_result(out, edited=edited, out=tmp_path / "out").rows()[0]["value"] == pytest.approx(
        1.08
    )


def test_all_that_the_manual_names_is_importable_from_the_package():
    defined = {
        node.name
        for path in (ROOT / "SegmentationUncertaintyLib").rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef) or (isinstance(node, ast.FunctionDef) and "_" in node.name[1:])
    }
    named = set()
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        if page.name not in NOT_FOR_PYTHON_USERS and not page.name.startswith("method-"):
            text = page.read_text(encoding="utf-8")
            named |= defined.intersection(re.findall(r"`(\w+)[`(.]", text))
            named |= set(re.findall(r"\bsu\.(\w+)", text))
            for names in re.findall(r"from SegmentationUncertaintyLib[\w.]* import (.+)", text):
                named |= set(names.split(", "))
    assert {"analyse_brain", "Image", "make_phantom", "InputError"} <= named
    assert named - {*su.__all__, *dir(su.Result)} == set()
    assert all(getattr(su, name) for name in su.__all__)

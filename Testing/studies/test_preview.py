import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, analyse_brain, analyse_cardiac
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation


def volumes_ml(path):
    segmentation = read_segmentation(path)
    return {
        segment.name: np.count_nonzero(segment.mask) * segmentation.grid.voxel_ml
        for segment in segmentation.segments
    }


@pytest.mark.parametrize(("method", "tolerance"), [("crf", 1e-6), ("unet", 0.15)])
def test_a_tumours_preview_comes_before_the_samples(real_data, tmp_path, method, tolerance):
    preview, ready = tmp_path / "first.seg.nrrd", []
    result = analyse_brain(
        flair=real_data / "brain" / "Brats18_CBICA_ASG_1" / "flair.nii.gz",
        method=method,
        samples=6,
        preview=preview,
        progress=lambda _, step: step.startswith("Sampling") and ready.append(preview.exists()),
    )
    assert ready and all(ready) and list(tmp_path.iterdir()) == [preview]
    final_ml = result.summary.measurement("whole_tumor").value
    assert volumes_ml(preview) == pytest.approx({"whole_tumor": final_ml}, rel=tolerance)


def test_a_hearts_preview_is_of_end_diastole_and_changes_no_number(real_data, tmp_path):
    files = {phase: real_data / "cardiac" / "patient062" / f"{phase}.nii.gz" for phase in ("ed", "es")}
    summary = analyse_cardiac(**files, samples=6, preview=tmp_path / "first.seg.nrrd").summary
    assert summary.measurements == analyse_cardiac(**files, samples=6).summary.measurements
    final_ml = {
        structure.name: summary.measurement(structure.name, phase="ed").value
        for structure in summary.structures
    }
    assert volumes_ml(tmp_path / "first.seg.nrrd") == pytest.approx(final_ml, rel=0.15)


@pytest.mark.parametrize("name", ["mine.seg.nrrd", "out/a.seg.nrrd", "absent/a.seg.nrrd", "a.nii.gz"])
def test_a_preview_costs_no_file_and_no_run(tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine.seg.nrrd").write_text("mine")
    with pytest.raises(InputError, match="cannot take the preview"):
        analyse_brain(flair="unread.nii", preview=tmp_path / name, out=tmp_path / "out")
    assert (tmp_path / "mine.seg.nrrd").read_text() == "mine"

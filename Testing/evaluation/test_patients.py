import pytest

from Scripts.validation import runs
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.methods.kinds import SHIPPED_MODELS
from SegmentationUncertaintyLib.methods.unet.description import read_description
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.workflows.evaluation.patients import fingerprints_of, renamed_for


def patient_in(model, study, case):
    taken = read_description(SHIPPED_MODELS / model).folds[0].patients
    return renamed_for(SHIPPED_MODELS / model, [case], fingerprints_of(study, [case]), taken)[0].patient


def test_a_training_brain_is_known_at_its_full_size_and_under_another_name(real_data):
    case = Case("ours", {"flair": next((real_data / "brain-full").rglob("flair.nii.gz"))})
    known = patient_in("brain-unet", BRAIN, case)
    assert known.startswith("Brats18") and (real_data / "brain" / known).is_dir()


def test_another_hospitals_patient001_is_new_to_every_member(real_data):
    case = Case("patient001", {"ed": real_data / "sunnybrook/SC-HF-NI-15/ed.nii.gz"})
    patient = patient_in("cardiac-unet", CARDIAC, case)
    assert len(read_description(SHIPPED_MODELS / "cardiac-unet").members_blind_to(patient)) == 6


@pytest.mark.parametrize("changed", ["Models/heart/member0.safetensors", "Atlas/tissues.npz"])
def test_the_validation_cache_is_left_behind_by_other_weights(tmp_path, monkeypatch, changed):
    monkeypatch.setattr(runs, "RESOURCES", tmp_path)
    (tmp_path / changed).parent.mkdir(parents=True)
    digests = set()
    for content in (b"old", b"new", b"old"):
        (tmp_path / changed).write_bytes(content)
        digests.add(runs.product_digest())
    assert len(digests) == 2

from dataclasses import replace

import numpy as np
import pytest

from Scripts.brain_model import mixture
from Scripts.brain_model.simulation.lesions import donor_from, nodule, shrunken, with_lesions
from Scripts.brain_model.simulation.mimics import with_mimics
from Scripts.brain_model.simulation.painting import T1, T1C
from Scripts.brain_model.simulation.surgery import resected, with_clots
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.methods.unet.trainer.folds import plan_folds

GRID = Grid.axial((40, 90, 90), (2, 1, 1))


def distance_mm(centre):
    return np.linalg.norm((np.moveaxis(np.indices(GRID.shape), 0, -1) - centre) * GRID.spacing_mm, axis=-1)


@pytest.fixture(scope="module")
def glioma():
    """Tissue of 1, with oedema around a shell that is 2 on the contrast T1."""
    classes = np.select([distance_mm((20, 30, 45)) < radius for radius in (6, 12, 16)], [2, 3, 1]).astype(
        np.uint8
    )
    channels = np.stack([distance_mm((20, 45, 45)) < 39] * 4).astype(np.float32)
    channels[T1C][classes == 3] = 2
    return LabelledInput("glioma", NetworkInput(channels, GRID), classes)


@pytest.mark.parametrize("make", [shrunken, nodule])
@pytest.mark.parametrize("core_ml", [0.15, 1.0])
def test_a_pasted_lesion_has_its_volume_is_bright_and_spares_the_tumour_and_the_air(glioma, make, core_ml):
    rng = np.random.default_rng(0)
    lesions = [make(donor_from(glioma), core_ml, GRID, rng) for _ in range(4)]
    example, cores = with_lesions(glioma, lesions, rng)
    added = (example.classes >= 2) & (glioma.classes == 0)
    assert added.sum() == sum(core.sum() for _, core in cores)
    assert added.sum() * GRID.voxel_ml == pytest.approx(4 * core_ml, rel=0.2)
    assert example.stack.channels[T1C][added].mean() > 1.3
    spared = (glioma.classes > 0) | (glioma.stack.channels[T1] == 0)
    assert np.array_equal(example.stack.channels[:, spared], glioma.stack.channels[:, spared])


def test_a_tumour_whose_parts_were_not_drawn_is_no_donor(glioma):
    assert donor_from(replace(glioma, undrawn=frozenset({"tumor_core"}))) is None


def test_blood_is_as_bright_without_contrast_and_never_enhances(glioma):
    example = with_clots(glioma, 8, np.random.default_rng(0))
    t1, t1c = example.stack.channels[[T1, T1C]]
    beyond = (t1 > 1.3) & (glioma.classes == 0)
    assert beyond.any() and not example.classes[beyond].any()
    assert np.median(t1c[beyond] / t1[beyond]) == pytest.approx(1, abs=0.12)
    assert not (example.classes[t1 > 1.9] == 3).any() and (example.classes != glioma.classes).any()


def test_a_cavity_takes_most_of_the_core_and_is_no_tumour(glioma):
    example = resected(glioma, np.random.default_rng(0))
    fluid = (example.stack.channels[T1C] < 0.7) & (glioma.classes >= 2)
    assert (example.classes >= 2).sum() < 0.35 * (glioma.classes >= 2).sum()
    assert fluid.any() and not example.classes[fluid].any()


def test_new_patients_join_the_same_pairs_and_donors_reach_only_members_that_train_on_them(
    glioma, monkeypatch
):
    old = {f"old{number}": "brain" for number in range(24)}
    groups = old | {f"new{number}": "lgg" for number in range(18)}
    before = plan_folds(old, 6, seed=0)
    folds = mixture.extended(before, groups)

    def members(folds, role, patient):
        return frozenset(member for member, fold in enumerate(folds) if patient in getattr(fold, role))

    assert all(members(folds, "unseen", name) == members(before, "unseen", name) for name in old)
    assert {members(folds, "unseen", name) for name in groups} == {
        members(before, "unseen", name) for name in old
    }

    monkeypatch.setattr(mixture, "LESIONS_PER_BRAIN", 1)
    monkeypatch.setattr(mixture, "donor_from", lambda example: example.patient)
    monkeypatch.setattr(mixture, "random_lesion", lambda donors, *_: donors)
    monkeypatch.setattr(mixture, "with_lesions", lambda host, lesions, _: [(host.patient, lesions[0])])
    hosts = [("healthy", replace(glioma, patient=name)) for name in old]
    pairs = [(host, donor) for _, (host, donors) in mixture.simulated(hosts, folds) for donor in donors]
    assert any(host != donor for host, donor in pairs)
    assert all(members(folds, "training", host) <= members(folds, "training", donor) for host, donor in pairs)


@pytest.mark.parametrize(("vessels", "ghosts"), [(5, 0), (0, 5)])
def test_mimics_brighten_only_the_contrast_t1_within_the_brain_and_are_no_tumour(glioma, vessels, ghosts):
    host = replace(glioma, stack=NetworkInput(glioma.stack.channels.copy(), GRID))
    host.stack.channels[T1C, 20, 60:70, 45] = 0.5
    example = with_mimics(host, vessels, ghosts, np.random.default_rng(0))
    gain = example.stack.channels - host.stack.channels
    assert gain[T1C].max() > 0.3 and np.delete(gain, T1C, axis=0).max() < 1e-6
    assert not gain[:, host.stack.channels[T1] == 0].any()
    assert np.array_equal(example.classes, host.classes)

import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.brain.generative.tumor_model import tumor_probabilities
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain

ALL = ("t1", "t1c", "t2", "flair")
# Oedema, the enhancing rim, and necrosis.
TUMOR_CONTRASTS = {
    "t1": (-0.8, -0.8, -2),
    "t1c": (-0.8, 5, -2),
    "t2": (2, 1.5, 3.5),
    "flair": (3.5, 2.5, -0.5),
}


def dice(probability, reference):
    mask = probability > 0.5
    return 2 * (mask & reference).sum() / (mask.sum() + reference.sum())


def distances_mm(grid, center_lps_mm):
    indices = np.moveaxis(np.indices(grid.shape), 0, -1)
    return np.linalg.norm(grid.to_lps_mm(indices) - center_lps_mm, axis=-1)


def add_tumor(sequences, brain, grid, center_lps_mm, radii_mm=(22, 14, 9)):
    """Paint concentric oedema, rim and necrosis, and return the three structures."""
    distance_mm = distances_mm(grid, center_lps_mm)
    whole, core, necrosis = balls = [(distance_mm < radius) & brain for radius in radii_mm]
    random = np.random.default_rng(1)
    for name, scan in sequences.items():
        for ball, level in zip(balls, TUMOR_CONTRASTS[name], strict=True):
            scan[ball] = random.normal(level, 0.3, ball.sum())
    return {"whole_tumor": whole, "tumor_core": core, "enhancing_tumor": core & ~necrosis}


@pytest.mark.parametrize(
    ("given", "spacing_mm", "shown"),
    [
        (ALL, (2, 2, 2), {"whole_tumor", "tumor_core", "enhancing_tumor"}),
        (("t1c", "flair"), (2, 1.2, 1.2), {"whole_tumor", "tumor_core", "enhancing_tumor"}),
        (("flair",), (2, 2, 2), {"whole_tumor"}),
        (("t1", "t2"), (2, 2, 2), {"whole_tumor"}),
        (("t1c",), (2, 2, 2), {"tumor_core", "enhancing_tumor"}),
    ],
)
def test_a_tumor_is_found_in_the_structures_that_the_sequences_show(
    healthy_head, head_grid, given, spacing_mm, shown
):
    grid = head_grid(spacing_mm)
    sequences, brain = healthy_head(grid)
    truth = add_tumor(sequences, brain, grid, (32, 10, 28))
    probabilities = tumor_probabilities({name: sequences[name] for name in given}, brain, grid)
    assert set(probabilities) == shown
    for name, probability in probabilities.items():
        assert probability.dtype == np.float32
        assert probability.max() <= 1
        assert not probability[~brain].any()
        assert dice(probability, truth[name]) > 0.85, name


@pytest.mark.parametrize("given", [ALL, ("t2",), ("t1c",)])
def test_a_healthy_brain_gets_no_tumor(healthy_head, head_grid, given):
    grid = head_grid()
    sequences, brain = healthy_head(grid)
    probabilities = tumor_probabilities({name: sequences[name] for name in given}, brain, grid)
    assert max(probability.max() for probability in probabilities.values()) < 0.05


def test_a_tumor_on_the_midline_and_a_small_second_one_are_both_found(healthy_head, head_grid):
    grid = head_grid()
    sequences, brain = healthy_head(grid)
    tumors = [
        add_tumor(sequences, brain, grid, (0, -25, 20)),
        add_tumor(sequences, brain, grid, (-32, 55, 20), radii_mm=(9, 4, 0)),
    ]
    probability = tumor_probabilities(sequences, brain, grid)["whole_tumor"]
    for tumor in tumors:
        assert (probability[tumor["whole_tumor"]] > 0.5).mean() > 0.85


@pytest.mark.parametrize("shape", [(60, 70, 60), (4, 60, 60), (3, 3, 3)])
@pytest.mark.parametrize("deviation", [0, 1])
def test_a_block_that_is_blank_or_noise_gets_no_tumor_and_no_error(shape, deviation):
    random = np.random.default_rng(0)
    sequences = {name: random.normal(0, deviation, shape).astype(np.float32) for name in ALL}
    probabilities = tumor_probabilities(sequences, np.ones(shape, bool), Grid.axial(shape, (2, 2, 2)))
    assert all(probability.max() < 0.5 for probability in probabilities.values())


def test_a_real_healthy_head_has_no_enhancement_until_a_lesion_is_added_at_its_surface(colin_folder):
    prepared = prepare_brain({"t1c": read_image(colin_folder / "ch2bet.nii.gz")})
    scans = prepared.sequences, prepared.brain, prepared.grid
    assert tumor_probabilities(*scans)["tumor_core"].max() < 0.01

    k, j = (round(size * 0.6) for size in prepared.grid.shape[:2])
    center_lps_mm = prepared.grid.to_lps_mm((k, j, prepared.brain[k, j].argmax() + 5))
    truth = add_tumor(*scans, center_lps_mm, radii_mm=(0, 11, 0))
    assert dice(tumor_probabilities(*scans)["enhancing_tumor"], truth["enhancing_tumor"]) > 0.9


def test_a_real_glioma_gets_the_same_outline_at_1_and_2_mm_and_on_every_run(real_data):
    def segmented(folder):
        prepared = prepare_brain({name: read_image(folder / f"{name}.nii.gz") for name in ALL})
        scans = prepared.sequences, prepared.brain, prepared.grid
        labels = read_image(folder / "seg.nii.gz").resampled(
            prepared.grid, interpolator=sitk.sitkNearestNeighbor
        )
        first, second = tumor_probabilities(*scans), tumor_probabilities(*scans)
        np.testing.assert_equal(first, second)
        return dice(first["whole_tumor"], labels.voxels > 0), dice(
            first["enhancing_tumor"], labels.voxels >= 3
        )

    fine, thick = (segmented(real_data / kind / "Brats18_CBICA_ASG_1") for kind in ("brain-full", "brain"))
    assert min(*fine, *thick) > 0.7
    np.testing.assert_allclose(fine, thick, atol=0.03)

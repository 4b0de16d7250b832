"""The brain study on real scans. The shipped model trained on this patient, so this measures no accuracy."""

from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, analyse_brain, measure_change, read_image
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from Testing.images.volumes import stored_as
from Testing.prepare import simulation

FEW = 6


@pytest.fixture(scope="module")
def case(real_data):
    return real_data / "brain" / "Brats18_CBICA_ASG_1"


@pytest.fixture(scope="module")
def scans(case):
    return simulation.study(case)


@pytest.fixture(scope="module")
def plain(scans):
    return analyse_brain(**scans, samples=FEW).summary


def values(summary):
    return [measurement.value for measurement in summary.measurements]


def test_a_default_run_at_1_mm_gives_calibrated_intervals_and_nested_structures(real_data):
    case = real_data / "brain-full" / "Brats18_CBICA_ASG_1"
    result = analyse_brain(**{name: case / f"{name}.nii.gz" for name in BRAIN.inputs})
    labels, samples = read_image(case / "seg.nii.gz"), result.prediction.phases[None]
    assert samples.grid.matches(labels.grid) and result.summary.qc.verdict == "pass"
    for name, part in samples.structures.items():
        true, volume = np.isin(labels.voxels, BRAIN.labels[name]), result.summary.measurement(name)
        assert simulation.dice(part.on_grid(part.estimate, samples.grid), true) > 0.8
        assert volume.calibrated and volume.lower < true.sum() / 1000 < volume.upper
    whole, core, enhancing = (
        part.on_grid(part.mask(7), samples.grid) for part in samples.structures.values()
    )
    assert (whole >= core).all() and (core >= enhancing).all()


def test_no_change_of_storage_changes_the_numbers(scans, plain):
    stored = {
        name: stored_as(Image(image.voxels * 12.5 - 300, image.grid), order, flipped=(order[0],))
        for (name, image), order in zip(
            scans.items(), [(2, 0, 1), (1, 0, 2), (0, 1, 2), (2, 1, 0)], strict=True
        )
    }
    result = analyse_brain(**stored, samples=FEW)
    assert result.prediction.phases[None].grid.matches(stored["t1c"].grid)
    assert values(result.summary) == pytest.approx(values(plain), rel=0.002)


@pytest.mark.parametrize(
    ("given", "reported"), [("t2", ["whole_tumor"]), ("t1c", ["tumor_core", "enhancing_tumor"])]
)
def test_only_what_the_sequences_can_show_is_reported(scans, plain, given, reported):
    summary = analyse_brain(**{given: scans[given]}, samples=FEW).summary
    assert [measurement.structure for measurement in summary.measurements] == reported
    assert values(summary) == pytest.approx([plain.measurement(name).value for name in reported], rel=0.25)


def test_exchanged_sequences_do_not_pass(scans):
    exchanged = scans | {"flair": scans["t1c"], "t1c": scans["flair"]}
    assert analyse_brain(**exchanged, samples=FEW).summary.qc.verdict != "pass"


def test_noise_in_the_shape_of_a_brain_does_not_pass(scans):
    noise = np.random.default_rng(0).random(scans["flair"].grid.shape) * (scans["flair"].voxels > 0)
    try:
        verdict = analyse_brain(flair=replace(scans["flair"], voxels=noise), samples=FEW).summary.qc.verdict
    except InputError:
        verdict = "fail"
    assert verdict == "fail"


def test_a_healthy_head_with_its_skull_gets_no_tumour_and_no_pass(colin_folder):
    summary = analyse_brain(t1c=colin_folder / "ch2.nii.gz", samples=FEW).summary
    assert max(values(summary)) < 1 and summary.qc.verdict != "pass"


def test_a_seed_changes_no_width_by_a_tenth(scans, tmp_path):
    folders = [tmp_path / str(seed) for seed in (0, 1)]
    summaries = [analyse_brain(**scans, seed=seed, out=out).summary for seed, out in enumerate(folders)]
    widths = [
        [
            found.upper - found.lower
            for found in (*summary.measurements, summary.lesions[0].volume_ml, *change.measurements)
        ]
        for summary, change in zip(
            summaries, (measure_change([folders[0], out]) for out in folders), strict=True
        )
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)

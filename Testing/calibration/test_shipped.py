"""When one of these fails, run `python -m Scripts.validation` to refit the shipped calibrations."""

import json

import pytest

from Scripts.validation.calibrations import SHIPPED
from Scripts.validation.runs import RUNS
from Scripts.validation.shipping import PROBES, probe
from Scripts.validation.sources import Roots
from SegmentationUncertaintyLib import read_summary
from SegmentationUncertaintyLib.assess.calibration.calibration import (
    available_calibrations,
    read_calibration,
    read_calibrations,
)
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.resources import RESOURCES, SHIPPED_CALIBRATIONS
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from Testing.benchmarks.timing import ONE_THREAD, avx2_only, can_hide_vnni, python

# Wide enough for another processor's precision.
TOLERANCES = {"volume_ml": 0.01, "pairwise_ml": 0.05, "image_quality": 0.005}


@pytest.mark.parametrize("name", [name for name in SHIPPED if name in RUNS])
def test_a_shipped_calibration_still_matches_its_model_and_preparation(real_data, name):
    trial = RUNS[name].trial(RUNS[name].cases(Roots(real_data))[0], 0)[0]
    assert trial.conditions == read_calibration(SHIPPED_CALIBRATIONS / f"calibration-{name}.json").conditions
    for kind, expected in json.loads(PROBES.read_bytes())[name].items():
        assert probe(trial)[kind] == pytest.approx(expected, rel=TOLERANCES[kind])


@pytest.mark.skipif(not can_hide_vnni(), reason="the processor has no VNNI, or cannot hide it")
@pytest.mark.parametrize("name", ["brain-unet", "brain-unet-t1c", "children-unet"])
def test_processors_with_and_without_integer_instructions_give_the_same_volumes(real_data, tmp_path, name):
    run = RUNS[name]
    scans = [f"--{role}={path}" for role, path in run.cases(Roots(real_data))[0].inputs.items()]
    volumes_ml = []
    for number, environment in enumerate([ONE_THREAD, ONE_THREAD | avx2_only(tmp_path)]):
        words = [run.source.study.name, *scans, "--samples=6", "--out", out := tmp_path / str(number)]
        python("-m", "SegmentationUncertaintyLib", *words, environment=environment)
        volumes_ml.append([own.value for own in read_summary(out).measurements if own.quantity == "volume"])
    assert volumes_ml[0] == pytest.approx(volumes_ml[1], rel=0.005)


def test_every_method_of_our_own_has_a_shipped_calibration():
    calibrated = {
        (read_calibration.conditions.study, read_calibration.conditions.method)
        for read_calibration in read_calibrations(SHIPPED_CALIBRATIONS)
    }
    ours = {(study.name, method.name) for study in (BRAIN, CARDIAC) for method in study.methods}
    assert calibrated == {(study, method) for study, method in ours if method not in ("nnunet", "opinions")}


def test_every_set_of_sequences_that_is_accepted_has_a_calibration():
    sets = {
        frozenset(known.conditions.inputs)
        for known in available_calibrations(BRAIN, Options())
        if known.conditions.method == "unet"
    }
    assert len(sets) == 2**4 - 2 and frozenset(["t1"]) not in sets


def test_the_shipped_models_stay_within_60_megabytes():
    assert 0 < sum(path.stat().st_size for path in (RESOURCES / "Models").glob("*/*")) < 60e6

"""Time the sampler against the careful baseline on the same graph, and check that they agree.

python -m Testing.benchmarks.crf_sampling ../shared/data/brain-full/Brats18_CBICA_ASG_1
"""

import argparse
import time
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.crf.sampler import sample_crf
from SegmentationUncertaintyLib.crf.settings import Perturbation
from SegmentationUncertaintyLib.crf.tumor_layers import tumor_evidence
from SegmentationUncertaintyLib.generative.tumor_model import GENERATIVE_CRF_SETTINGS, tumor_probabilities
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.prepare.brain import prepare_brain
from Testing.benchmarks.crf_baseline import PlainCrf

SAMPLES = 100


def timed(function, *arguments, **options):
    """Return a call's result, and the processor time that it took in seconds."""
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


def generative_evidence(folder):
    """Return the evidence for the case in `folder`, and the seconds that the generative model took."""
    images = {name: read_image(folder / f"{name}.nii.gz") for name in ("t1", "t1c", "t2", "flair")}
    prepared = prepare_brain(images)
    scans = prepared.sequences, prepared.brain, prepared.grid
    probabilities, seconds = timed(tumor_probabilities, *scans)
    return tumor_evidence(probabilities, *scans), seconds


def careful_cuts_seconds(plain, *, timed_cuts=3):
    """Estimate the time of 100 careful cuts with voxel noise from the fastest of a few, set-up aside."""
    random = np.random.default_rng(0)
    return SAMPLES * min(timed(lambda: plain.cut(plain.voxel_noise(random)))[1] for _ in range(timed_cuts))


def sampling_seconds(plain, perturbation):
    """Time 100 samples with their set-up. Fails unless the first equals the plain cut under its noise."""
    samples, seconds = timed(
        sample_crf, plain.evidence, settings=plain.settings, perturbation=perturbation, count=SAMPLES, seed=0
    )
    expected = plain.cut(next(plain.same_noise(perturbation, seed=0)))
    np.testing.assert_array_equal(plain.labelling_of(samples, 0), expected)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds t1, t1c, t2 and flair as .nii.gz")
    evidence, model_seconds = generative_evidence(parser.parse_args().folder)
    print(f"generative model with its registration: {model_seconds:.1f} s")
    plain = PlainCrf(evidence, GENERATIVE_CRF_SETTINGS)
    baseline_seconds = careful_cuts_seconds(plain)
    print(f"{SAMPLES} careful cuts of {len(plain.gains):,} nodes: {baseline_seconds:.0f} s")
    for perturbation in Perturbation:
        seconds = sampling_seconds(plain, perturbation)
        print(f"{SAMPLES} {perturbation} samples: {seconds:.1f} s, {baseline_seconds / seconds:.0f} times")


if __name__ == "__main__":
    main()

"""Time the sampler and the careful baseline on the same graph, and check that they agree."""

import time

import numpy as np

from SegmentationUncertaintyLib.crf.sampler import sample_crf
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.studies.brain.crf_layers import tumor_evidence
from SegmentationUncertaintyLib.studies.brain.generative.tumor_model import tumor_probabilities
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain

SAMPLES = 100


def timed(function, *arguments, **options):
    """Return a call's result, and the processor time that it took in seconds."""
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


def generative_evidence(folder):
    images = {name: read_image(folder / f"{name}.nii.gz") for name in ("t1", "t1c", "t2", "flair")}
    prepared = prepare_brain(images)
    scans = prepared.sequences, prepared.brain, prepared.grid
    return tumor_evidence(tumor_probabilities(*scans), *scans)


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

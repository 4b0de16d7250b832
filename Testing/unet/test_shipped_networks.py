"""The shipped networks on real scans. They trained on these, so this measures no accuracy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib import read_image
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.methods.unet.drawing import locate, member_seeds, sample_unet
from SegmentationUncertaintyLib.methods.unet.loading import open_model
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.brain.stack import brain_stack
from SegmentationUncertaintyLib.studies.cardiac.prepare import heart_stacks, prepare_heart
from Testing.benchmarks.unet_baseline import plain_networks, plain_softmaxes
from Testing.unet.models import in_float32

HEART_MODEL = RESOURCES / "Models" / "cardiac-unet"


@pytest.mark.parametrize("integers", [False, True])
def test_the_tuned_path_is_within_half_a_percent_of_the_plain_loop(real_data, integers):
    ensemble = open_model(HEART_MODEL, "cardiac", device="cpu")
    (stack,) = heart_stacks(prepare_heart([read_image(real_data / "cardiac/patient001/ed.nii.gz")]), None)
    region = ndimage.maximum_filter(locate(ensemble, stack) > 0.5, (1, 9, 9))
    samples = sample_unet(ensemble if integers else in_float32(ensemble), stack, region, count=3, seed=0)
    mean = np.mean(
        list(plain_softmaxes(plain_networks(HEART_MODEL), stack, member_seeds(ensemble, 3, 0))), axis=0
    )
    for index, structure in enumerate(samples.structures.values(), 1):
        assert structure.estimate.sum() == pytest.approx((mean[:, index] > 0.5)[region].sum(), rel=0.005)


def test_a_search_in_integers_finds_the_tumour_that_float32_finds(real_data):
    ensemble = open_model(RESOURCES / "Models" / "brain-unet", "brain", device="cpu").only((0,))
    case, inputs = real_data / "brain" / "BraTS-SSA-00002-000", ensemble.description.inputs
    stack = brain_stack(prepare_brain({name: read_image(case / f"{name}.nii.gz") for name in inputs}), inputs)
    stack = replace(
        stack, channels=stack.channels * (np.arange(stack.grid.shape[0]) // 20 == 2)[:, None, None]
    )
    rough = locate(ensemble, stack)
    exact = locate(in_float32(ensemble), stack)
    assert (exact > 0.5).sum() > 1000 and 0 < np.abs(rough - exact).sum() < 0.03 * exact.sum()


def test_gaussian_kernels_in_integers_find_the_heart_in_the_slices_that_are_searched(real_data):
    ensemble = open_model(RESOURCES / "Models" / "cardiac-bbb", "cardiac", device="cpu").only((0,))
    (stack,) = heart_stacks(prepare_heart([read_image(real_data / "cardiac/patient001/ed.nii.gz")]), None)
    rough = locate(ensemble, stack, slice(1, None, 2))
    exact = locate(in_float32(ensemble), stack)[1::2]
    assert not rough[::2].any() and 0 < np.abs(rough[1::2] - exact).sum() < 0.03 * exact.sum()

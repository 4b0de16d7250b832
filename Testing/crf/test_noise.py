import numpy as np
import pytest

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Perturbation
from SegmentationUncertaintyLib.methods.crf.graph import doubt_graph
from SegmentationUncertaintyLib.methods.crf.noise import logistic, noise_by_sample
from SegmentationUncertaintyLib.methods.crf.potentials import UNITS_PER_LOG_ODDS
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.methods.crf.supervoxels import monogenic_phase, supervoxels
from Testing.crf.evidence_factory import one_layer


def test_logistic_noise_is_the_difference_of_two_gumbel_draws():
    random = np.random.default_rng(0)
    levels = [0.01, 0.1, 0.3, 0.5, 0.8, 0.99]
    expected = np.quantile(random.gumbel(size=400_000) - random.gumbel(size=400_000), levels)
    np.testing.assert_allclose(np.quantile(logistic(400_000, random), levels), expected, atol=0.06)


@pytest.mark.parametrize("spacing_mm", [1, 2])
def test_correlated_noise_has_the_stated_covariance_in_mm(spacing_mm):
    settings = CrfSettings(field_noise=((4.0, 3.0),), structure_noise=2.0)
    graph = doubt_graph(one_layer(np.full((1, 1, 400), 0.5), spacing_mm=(1, 1, spacing_mm)), settings)
    draws = np.array(list(map(noise_by_sample(graph, settings, Perturbation.CORRELATED, 0), range(3000))))
    covariance = np.cov(draws.T / UNITS_PER_LOG_ODDS)
    for distance_mm in (0, 2, 8, 40):
        expected = (distance_mm == 0) * np.pi**2 / 3 + 3**2 * np.exp(-(distance_mm**2) / (4 * 4**2)) + 2**2
        assert covariance.diagonal(distance_mm // spacing_mm).mean() == pytest.approx(expected, abs=0.4)


def test_the_phase_of_a_wave_is_its_position_in_the_cycle_whatever_its_contrast():
    angles = 2 * np.pi * (np.arange(60) + 0.5) / 20
    wave = np.broadcast_to(np.cos(angles), (4, 4, 60))
    for image in (wave, 50 + 0.1 * wave):
        phase = monogenic_phase(image, np.ones(3))
        np.testing.assert_allclose(phase[2, 2], np.arcsin(np.cos(angles)), atol=0.01)


@pytest.mark.parametrize("spacing_mm", [(1, 1, 1), (2, 1, 1), (3, 0.7, 0.7)])
def test_supervoxels_hold_about_a_millilitre(spacing_mm):
    grid = Grid.axial(tuple(round(60 / step) for step in spacing_mm), spacing_mm)
    labels = supervoxels([np.random.default_rng(0).normal(size=grid.shape)], grid)
    assert np.median(np.bincount(labels.ravel())) * grid.voxel_ml == pytest.approx(1, rel=0.3)


def test_supervoxels_straddle_an_edge_less_than_regular_blocks_do():
    grid = Grid.axial((30, 30, 30), (2, 2, 2))
    ball = np.linalg.norm(np.indices(grid.shape) - 14.5, axis=0) < 9

    def misplaced_voxels(guides):
        labels = supervoxels(guides, grid).ravel()
        inside = np.bincount(labels, ball.ravel())
        return np.minimum(inside, np.bincount(labels) - inside).sum()

    assert misplaced_voxels([ball.astype(float)]) < 0.7 * misplaced_voxels([])

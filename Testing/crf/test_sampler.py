from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from SegmentationUncertaintyLib.core.evidence import Evidence, Layer
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Perturbation
from SegmentationUncertaintyLib.methods.crf.perturbation import sample_crf
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.studies.brain.crf_layers import tumor_evidence
from Testing.benchmarks.crf_baseline import PlainCrf
from Testing.crf.evidence_factory import one_layer, random_evidence


def sample(evidence, perturbation=Perturbation.VOXEL, *, count=1, seed=0, **settings):
    return sample_crf(
        evidence, settings=CrfSettings(**settings), perturbation=perturbation, count=count, seed=seed
    )


def lesion_estimate(evidence, **settings):
    lesion = sample(evidence, **settings).structures["lesion"]
    return lesion.on_grid(lesion.estimate, evidence.grid)


def ball(radius_mm, spacing_mm, *, side_mm=36):
    axes = (np.arange(0, side_mm, step) + (step - side_mm) / 2 for step in spacing_mm)
    return np.linalg.norm(np.meshgrid(*axes, indexing="ij"), axis=0) < radius_mm


@pytest.mark.parametrize("perturbation", Perturbation)
@pytest.mark.parametrize(("seed", "edge_weight_mm"), list(enumerate([0.0, 0.3, 1.0, 3.0, 10.0])))
def test_samples_equal_the_plain_cut_under_the_same_noise(perturbation, seed, edge_weight_mm):
    evidence = random_evidence(seed)
    settings = {"edge_weight_mm": edge_weight_mm, "temperature": 2.0, "certainty": 0.002}
    samples = sample(evidence, perturbation, count=8, seed=seed, **settings)
    plain = PlainCrf(evidence, CrfSettings(**settings))

    assert samples.structures["inner"].varying.size
    np.testing.assert_array_equal(plain.labelling_of(samples), plain.cut())
    for index, noise in zip(range(8), plain.same_noise(perturbation, seed), strict=False):
        np.testing.assert_array_equal(plain.labelling_of(samples, index), plain.cut(noise))


@pytest.mark.parametrize("temperature", [1.0, 2.5])
def test_without_edges_the_marginals_are_the_gibbs_ones(temperature):
    chances = np.array([0.01, 0.2, 0.5, 0.7, 0.97])
    evidence = one_layer(np.broadcast_to(chances, (20, 20, 5)))
    lesion = sample(evidence, count=200, edge_weight_mm=0, temperature=temperature).structures["lesion"]
    gibbs = expit(logit(chances) / temperature)
    standard_errors = np.sqrt(gibbs * (1 - gibbs) / (200 * 20 * 20))
    assert (np.abs(lesion.probability.mean(axis=(0, 1)) - gibbs) < 4 * standard_errors).all()


@pytest.mark.parametrize("perturbation", Perturbation)
def test_every_sample_is_nested_and_within_the_domain(perturbation):
    evidence = random_evidence(7)
    structures = sample(evidence, perturbation, count=10).structures
    for index in range(10):
        masks = {
            name: structure.on_grid(structure.mask(index), evidence.grid)
            for name, structure in structures.items()
        }
        for name, layer in evidence.layers.items():
            assert (masks[name] <= masks.get(layer.within, evidence.domain)).all()


@pytest.mark.parametrize("perturbation", Perturbation)
def test_the_seed_alone_decides_the_samples(perturbation):
    def volumes(count, seed):
        return (
            sample(random_evidence(1), perturbation, count=count, seed=seed)
            .structures["outer"]
            .voxel_counts()
        )

    assert volumes(6, seed=3)[:4].tolist() == volumes(4, seed=3).tolist() != volumes(4, seed=4).tolist()


@pytest.mark.parametrize("perturbation", Perturbation)
@pytest.mark.parametrize("share", [0.0, 0.5, 1.0])
def test_probabilities_of_0_and_1_are_hard_constraints(perturbation, share):
    mask = np.random.default_rng(0).random((5, 6, 7)) < share
    evidence = one_layer(mask.astype(float))
    lesion = sample(evidence, perturbation, count=3, edge_weight_mm=20).structures["lesion"]
    np.testing.assert_array_equal(lesion.on_grid(lesion.probability, evidence.grid), mask)
    np.testing.assert_array_equal(lesion.on_grid(lesion.estimate, evidence.grid), mask)


@pytest.mark.parametrize("spacing_mm", [(1, 1, 1), (3, 1, 1), (0.6, 0.6, 1.5)])
def test_edges_wear_away_the_same_shapes_at_any_spacing(spacing_mm):
    # With log-odds of 1, a cube of side s earns s³ and pays 6 s² times the edge weight.
    probability = np.zeros(np.rint(np.divide(18, spacing_mm)).astype(int))
    probability[tuple(slice(round(3 / step), round(12 / step)) for step in spacing_mm)] = expit(1)
    evidence = one_layer(probability, spacing_mm=spacing_mm)
    assert lesion_estimate(
        evidence, edge_weight_mm=9 / 6 * 0.95
    ).sum() * evidence.grid.voxel_ml == pytest.approx(0.729)
    assert not lesion_estimate(evidence, edge_weight_mm=9 / 6 * 1.05).any()


def test_where_evidence_is_silent_the_boundary_follows_the_guide():
    probability = np.where(ball(14, (1, 1, 1)), 0.5, 0) + 0.5 * ball(5, (1, 1, 1))
    bright = ball(9, (1, 1, 1))
    np.testing.assert_array_equal(lesion_estimate(one_layer(probability, guides=(3.0 * bright,))), bright)
    assert lesion_estimate(one_layer(probability)).sum() < bright.sum() / 2


def test_wider_noise_spreads_the_volume_more_and_alike_at_any_spacing():
    def spread_ml(perturbation, spacing_mm):
        evidence = one_layer(0.5 * ball(17, spacing_mm) + 0.5 * ball(8, spacing_mm), spacing_mm=spacing_mm)
        lesion = sample(evidence, perturbation, count=150, edge_weight_mm=0).structures["lesion"]
        return lesion.voxel_counts().std() * evidence.grid.voxel_ml

    voxel, supervoxel, correlated = (spread_ml(perturbation, (1, 1, 1)) for perturbation in Perturbation)
    assert 10 * voxel < supervoxel < correlated / 1.5
    assert spread_ml(Perturbation.CORRELATED, (3, 1.5, 1.5)) == pytest.approx(correlated, rel=0.2)


def test_tumor_layers_nest_whichever_structures_are_present():
    grid = Grid.axial((2, 2, 2))
    t1c, flair, chance = np.zeros((3, *grid.shape))
    probabilities = {"enhancing_tumor": chance, "whole_tumor": chance}
    layers = tumor_evidence(probabilities, {"t1c": t1c, "flair": flair}, chance == 0, grid).layers
    assert [(name, layer.within) for name, layer in layers.items()] == [
        ("whole_tumor", None),
        ("enhancing_tumor", "whole_tumor"),
    ]
    assert [id(guide) for layer in layers.values() for guide in layer.guides] == [id(flair), id(t1c)]


def test_inconsistent_evidence_is_refused():
    evidence = one_layer(np.zeros((2, 3, 4)))
    with pytest.raises(ValueError, match="must come before"):
        replace(evidence, layers={"core": Layer(np.zeros((2, 3, 4)), within="whole")})
    with pytest.raises(ValueError, match="shape"):
        Evidence(Grid.axial((4, 3, 2)), evidence.layers, evidence.domain)

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from SegmentationUncertaintyLib.assess.measures import surfaces
from SegmentationUncertaintyLib.assess.measures.agreement import agreement
from SegmentationUncertaintyLib.core.grid import Grid
from Testing.builders import ball, structure_of

SPACING_MM = np.array([3.0, 0.7, 1.3])


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum()) if a.any() or b.any() else 1


def assd_mm(a, b, spacing_mm):
    if not (a.any() and b.any()):
        size = (a | b).sum() * spacing_mm.prod()
        return 2 * (np.sqrt(size / np.pi) if a.ndim == 2 else np.cbrt(3 * size / 4 / np.pi))
    distances = cdist(*(np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing_mm for mask in (a, b)))
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


@pytest.mark.parametrize("seed", range(6))
def test_every_measure_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    axis = seed % 3
    field = ndimage.gaussian_filter(rng.normal(size=(7, 9, 8)), 1.2)
    estimate, *masks = field + rng.normal(0, 0.03, (12, *field.shape)) > 0.02 * seed
    members = np.arange(11) % 3
    found = agreement(structure_of(masks, estimate), Grid.axial(field.shape, SPACING_MM), axis, members)

    for row, index in enumerate([*found.indices, None]):
        a, *others = [mask if index is None else mask.take(index, axis) for mask in (estimate, *masks)]
        spacing_mm = SPACING_MM if index is None else np.delete(SPACING_MM, axis)
        pairs = [
            (b, c) for m, b in enumerate(others) for n, c in enumerate(others) if members[m] != members[n]
        ]
        assert found.dice[row] == pytest.approx(np.mean([dice(a, b) for b in others]))
        assert found.assd_mm[row] == pytest.approx(np.mean([assd_mm(a, b, spacing_mm) for b in others]))
        assert found.pairwise_dice[row] == pytest.approx(np.mean([dice(*pair) for pair in pairs]))
        differing = np.mean([(b ^ c).sum() for b, c in pairs])
        assert found.pairwise_ml[row] == pytest.approx(differing * SPACING_MM.prod() / 1000)


def test_blank_slices_follow_the_papers_rules():
    estimate, sample = np.zeros((2, 5, 8, 8), bool)
    estimate[1, 2:6, 2:6] = True
    found = agreement(structure_of([sample, sample], estimate), Grid.axial((5, 8, 8)), 0, None)
    assert found.indices.tolist() == [0, 1, 2]
    assert found.dice.tolist() == [1, 0, 1, 0]
    assert found.assd_mm[:3] == pytest.approx([0, 2 * np.sqrt(16 / np.pi), 0])


def test_an_absent_structure_agrees_with_itself():
    found = agreement(structure_of(np.zeros((3, 4, 4, 4))), Grid.axial((4, 4, 4)), 0, None)
    assert (found.indices.size, found.dice[-1], found.assd_mm[-1], found.pairwise_dice[-1]) == (0, 1, 0, 1)


def test_thinning_a_large_surface_changes_its_distance_by_under_two_percent(monkeypatch):
    grid = Grid.axial((50, 50, 50))
    structure = structure_of([np.roll(ball(18, grid), 3, 1)], ball(20, grid))
    thinned = agreement(structure, grid, 0, None).assd_mm[-1]
    monkeypatch.setattr(surfaces, "MAX_QUERIED_POINTS", 10**6)
    assert thinned != agreement(structure, grid, 0, None).assd_mm[-1] == pytest.approx(thinned, rel=0.02)

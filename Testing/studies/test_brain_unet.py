import numpy as np
import pytest

from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.studies.brain.tumor_search import without_faint_pieces
from Testing.builders import structure_of


def test_a_piece_that_convinces_nowhere_is_left_out_and_pointed_to():
    votes = np.array([[[0, 6, 10, 6, 0, 7, 8, 7, 0]]])
    whole = structure_of([votes > sample for sample in range(10)])
    samples, (flag,) = without_faint_pieces(
        Samples(Grid.axial(votes.shape, (10, 10, 10)), {"whole_tumor": whole})
    )
    kept = samples.structures["whole_tumor"]
    assert np.flatnonzero(kept.estimate).tolist() == [1, 2, 3]
    assert kept.probability.ravel() == pytest.approx([0, 0.6, 1, 0.6, 0, 0.5, 0.5, 0.5, 0])
    assert np.array_equal(kept.voxel_counts(), whole.voxel_counts())
    assert "3.0 mL" in flag.message and flag.position_lps_mm == (60, 0, 0)

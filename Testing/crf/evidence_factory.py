import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.core.evidence import Evidence, Layer
from SegmentationUncertaintyLib.core.grid import Grid


def one_layer(probability, *, spacing_mm=(1, 1, 1), guides=()):
    grid = Grid.axial(probability.shape, spacing_mm)
    return Evidence(grid, {"lesion": Layer(probability, guides)}, np.ones(grid.shape, bool))


def random_evidence(seed, shape=(9, 14, 12)):
    """Four layers nested as a tree, at odds with each other and certain in places, on a holed domain."""
    random = np.random.default_rng(seed)

    def field():
        blurred = ndimage.gaussian_filter(random.normal(size=shape), 1.5)
        return (blurred / blurred.std()).astype(np.float32)

    enclosing = {"outer": None, "middle": "outer", "inner": "middle", "beside": "outer"}
    layers = {name: Layer(expit(6 * field() - 2), (field(),), within) for name, within in enclosing.items()}
    return Evidence(Grid.axial(shape, random.uniform(0.7, 2.5, 3)), layers, field() > -1.3)

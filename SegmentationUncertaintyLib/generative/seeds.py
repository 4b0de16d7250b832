"""Where EM starts: dense clusters of voxels too bright for healthy tissue, and for the other hemisphere."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.generative.atlas import FLUID
from SegmentationUncertaintyLib.generative.coarse_brain import SPARSE, CoarseBrain
from SegmentationUncertaintyLib.generative.settings import ModelSettings

CLUSTER_BLUR_MM = 4.0
# Further clusters count as tumour when they have this share of the strongest one's weight.
LEAST_SHARE = 0.25


def tumor_seeds(brain: CoarseBrain, lead: str, settings: ModelSettings) -> np.ndarray:
    """Return a first tumour probability for each voxel. `lead` is the sequence that best shows the tumour."""
    tissue = 1 - brain.priors[FLUID]
    healthy = tissue[SPARSE] ** 2
    brightness = brain.brightness(lead, healthy)
    least = settings.seed_enhancement if lead == "t1c" else settings.seed_brightness
    outliers = expit((brightness - least) / 0.4) * np.minimum(2 * tissue, 1) * brain.depth

    density = brain.blurred(outliers, CLUSTER_BLUR_MM)
    density -= settings.mirror_weight * brain.volume(density).take(brain.mirror)
    clusters = ndimage.label(brain.volume(density) > settings.seed_extent * density.max())[0][brain.mask]
    weights = np.bincount(clusters, outliers * density * np.minimum(brightness, 8))
    weights[0] = 0
    return outliers * (weights > LEAST_SHARE * weights.max())[clusters]

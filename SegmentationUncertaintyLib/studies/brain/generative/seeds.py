"""Where EM starts: dense clusters of voxels too bright for healthy tissue, and for the other hemisphere."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.special import expit

from SegmentationUncertaintyLib.studies.brain.generative.atlas import FLUID, WHITE
from SegmentationUncertaintyLib.studies.brain.generative.coarse_brain import SPARSE, CoarseBrain
from SegmentationUncertaintyLib.studies.brain.generative.settings import ModelSettings

BEYOND_DOUBT_DENSITY = 0.8
# Any other cluster counts only if it has this share of the heaviest one's weight.
LEAST_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Signature:
    """How a tumour stands out on one sequence.

    Attributes
    ----------
    against_white_matter
        Whether brightness is measured from white matter, or else from all tissue.
    outlier, vivid
        The brightness at which a voxel counts as an outlier, and as one and a half. The extra half lets a
        small lesion be found if it is vivid.
    white_matter_bonus
        Favours outliers where the atlas has white matter.
    blur_mm, least_density
        The smoothing that turns outliers into a density, and the peak at which a tumour is as likely as not.
    most_mirrored
        The highest density that the other hemisphere can excuse. A midline tumour mirrors itself.
    """

    against_white_matter: bool = False
    outlier: float
    vivid: float = np.inf
    white_matter_bonus: float = 0.0
    blur_mm: float = 4.0
    least_density: float
    most_mirrored: float


SIGNATURES = {
    "flair": Signature(outlier=1.5, vivid=4.0, least_density=0.55, most_mirrored=0.7),
    # Fluid outshines tumour on T2, and enhancing rims are thin.
    "t2": Signature(outlier=0.7, white_matter_bonus=1.0, least_density=0.65, most_mirrored=1.0),
    "t1c": Signature(
        against_white_matter=True, outlier=3.0, vivid=8.0, blur_mm=3.0, least_density=0.45, most_mirrored=0.5
    ),
}


@dataclass(frozen=True, eq=False)
class Seeds:
    """A first tumour probability for each voxel, and the probability that there is a tumour at all."""

    tumor: np.ndarray
    presence: float


def tumor_seeds(brain: CoarseBrain, lead: str, settings: ModelSettings) -> Seeds:
    """Find the seeds on `lead`, the sequence that best shows the tumour, and beyond doubt on T1c."""
    signatures = {
        "t1c": replace(SIGNATURES["t1c"], least_density=BEYOND_DOUBT_DENSITY),
        lead: SIGNATURES[lead],
    }
    found = [
        _clusters(brain, sequence, signature, settings)
        for sequence, signature in signatures.items()
        if sequence in brain.intensities
    ]
    presence = max(seeds.presence for seeds in found)
    return Seeds(np.max([seeds.tumor for seeds in found if seeds.presence >= presence / 2], axis=0), presence)


def _clusters(brain: CoarseBrain, sequence: str, signature: Signature, settings: ModelSettings) -> Seeds:
    tissue = 1 - brain.priors[FLUID]
    reference = brain.priors[WHITE] ** 2 if signature.against_white_matter else tissue
    brightness = brain.brightness(sequence, reference[SPARSE] ** 2)
    outliers = expit((brightness - signature.outlier) / 0.4) * np.clip(3 * tissue - 1.2, 0, 1) * brain.depth
    # A closed rim stands for the necrosis within it too.
    rim = brain.volume(outliers) > 0.3
    outliers = np.maximum(outliers, (ndimage.binary_fill_holes(rim) & ~rim)[brain.mask])
    # Sinuses and dura lie within some millimetres of the surface.
    counts = outliers * np.clip((brain.surroundings - 0.7) / 0.2, 0, 1)
    counts *= 1 + 0.5 * expit(brightness - signature.vivid)
    counts *= 1 + signature.white_matter_bonus * (brain.priors[WHITE] - 0.4)

    density = brain.blurred(counts, signature.blur_mm)
    mirrored = ndimage.maximum_filter(brain.volume(np.minimum(density, signature.most_mirrored)), 3).take(
        brain.mirror
    )
    density = np.minimum(density - settings.mirror_weight * mirrored, 1)
    labels, count = ndimage.label(brain.volume(density) > settings.seed_extent * max(density.max(), 0))
    clusters = labels[brain.mask]
    weights = np.bincount(clusters, outliers * density * np.clip(brightness, 1, 8), count + 1)
    weights[0] = 0
    kept = weights > LEAST_SHARE * weights.max()
    kept[clusters[density > BEYOND_DOUBT_DENSITY]] = True
    return Seeds(outliers * kept[clusters], float(expit((density.max() - signature.least_density) / 0.03)))

"""The generative model's parameters, as chosen by Scripts/tune_generative.py."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Brightness is counted in standard deviations above the patient's healthy tissue.

    Attributes
    ----------
    mirror_weight
        How far brightness at the same place in the other hemisphere excuses a seed.
    seed_extent
        A seed reaches to where its density of outliers falls to this share of the highest.
    atlas_blur_mm
        The smoothing that turns the tumour's posterior into its latent atlas.
    tumor_log_odds
        Added to the latent atlas. Higher values let the tumour grow further.
    tumor_brightness, tumor_enhancement
        A voxel that reaches neither is implausible as tumour, unless tumour encloses it.
    tumor_enclosure
        The share of directions in which a voxel must meet tumour to be enclosed by it.
    enhancing_brightness
        The least brightness of enhancing tumour.
    enhancing_cut
        Where enhancing tumour begins, from the mean of the rest of the tumour (0) to its own mean (1).
    t1_weight
        How much of the brightness on T1 is subtracted from that on T1c.
    """

    mirror_weight: float = 0.75
    seed_extent: float = 0.38
    atlas_blur_mm: float = 2.5
    tumor_log_odds: float = 0.5
    tumor_brightness: float = 0.6
    tumor_enhancement: float = 2.5
    tumor_enclosure: float = 0.85
    enhancing_brightness: float = 1.5
    enhancing_cut: float = 0.35
    t1_weight: float = 0.55

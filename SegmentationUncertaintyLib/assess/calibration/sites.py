"""The part of an error that a site's readers repeat in every patient."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.declarations import SiteSpread


@dataclass(frozen=True)
class SiteOffset:
    """The offset in units of a `feature`: its `mean`, and its `sd` where the site is not known."""

    feature: str
    mean: float
    sd: float = 0.0

    def at(self, features: Mapping[str, float]) -> tuple[float, float]:
        return self.mean * features[self.feature], self.sd * features[self.feature]


def without_offsets(
    features: Sequence[Mapping[str, float]],
    errors: np.ndarray,
    sites: Sequence[str],
    published: SiteSpread,
    *,
    for_any_site: bool,
) -> tuple[np.ndarray, SiteOffset]:
    """Take from each error the median offset of the other patients of its site, and describe those offsets.

    For a site that is yet to come, their spread is pooled with the `published` one, and grows by the
    uncertainty of their mean.
    """
    units, names = np.array([patient[published.feature] for patient in features]), np.array(sites)
    ratios = errors / np.maximum(units, 1e-6)
    peers = (names[:, None] == names) & ~np.eye(len(names), dtype=bool)
    residuals = errors - units * [np.median(ratios[own]) if own.any() else 0 for own in peers]
    offsets = np.array([np.median(ratios[names == name]) for name in dict.fromkeys(sites)])
    squares = np.sum((offsets - offsets.mean()) ** 2) + (published.sites - 1) * published.sd**2
    variance = squares / (len(offsets) + published.sites - 2) * (1 + 1 / len(offsets)) if for_any_site else 0
    return residuals, SiteOffset(published.feature, float(offsets.mean()), math.sqrt(variance))

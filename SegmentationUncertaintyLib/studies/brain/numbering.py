"""Whether a reading of a label map makes anatomical sense of a tumour."""

from collections.abc import Callable, Mapping

import numpy as np

from SegmentationUncertaintyLib.assess.measures.contact import share_touching
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.prepare.scan import filled

LAYERS = {"whole_tumor": "oedema", "tumor_core": "necrosis", "enhancing_tumor": "enhancing"}
LEAST_JUDGED_ML = 0.1
# Whatever lies around a mass has about half of its surface, or more, on the outside.
ENCLOSED_SHARE = 0.3
SURROUNDING_SHARE = 0.75
# Blood and calcium are bright too, so only a clear difference counts: in the tumour's interquartile ranges.
CLEARLY_BRIGHTER = 0.5


def misreading(
    masks: Mapping[str, np.ndarray], grid: Grid, scan: Callable[[str], Image | None], *, stated: bool
) -> str | None:
    if masks.keys() == {"tumor_core"} and not stated:
        return "a single label may be the whole tumour, or any part of it"
    # Each layer is a structure without the next one inside it.
    nested = {layer: masks[name] for name, layer in LAYERS.items() if name in masks}
    whole, *inner = nested.values()
    layers = {
        layer: mask
        for (layer, outer), hole in zip(nested.items(), [*inner, np.zeros_like(whole)], strict=True)
        if (mask := outer & ~hole).sum() * grid.voxel_ml >= LEAST_JUDGED_ML
    }
    if len(layers) < 2:
        return None
    # A ring of enhancement around an unlabelled necrosis has no outside there.
    outside = ~filled(whole)
    exposed = {layer: share_touching(mask, outside, grid) for layer, mask in layers.items()}
    if exposed.get("oedema", 1) < max([ENCLOSED_SHARE, *(() if stated else exposed.values())]):
        return "what is taken for oedema lies within the core, not around it"
    if stated:
        return None
    if "oedema" not in nested and exposed["necrosis"] > SURROUNDING_SHARE:
        return "what is taken for necrosis lies around the rest, as oedema does"
    if t1c := scan("t1c"):
        brightness = t1c.resampled(grid).voxels
        medians = {layer: float(np.median(brightness[mask])) for layer, mask in layers.items()}
        margin = CLEARLY_BRIGHTER * np.ptp(np.percentile(brightness[whole], [25, 75]))
        if max(medians.values()) > medians.get("enhancing", np.inf) + margin:
            return "what is taken for enhancing tumour is darker than the rest on the contrast T1"
        if outside.any() and medians.get("oedema", -np.inf) > np.percentile(brightness[outside], 90):
            return "what is taken for oedema enhances on the contrast T1"
    return None

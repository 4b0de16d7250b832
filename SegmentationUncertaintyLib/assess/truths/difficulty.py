"""Features that tell how large a quantity's error may be, each in the quantity's own unit."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.assess.measures.evidence import Doubts
from SegmentationUncertaintyLib.assess.measures.findings import Findings, with_derived
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key, Measured

NUDGE_ML = 1e-3
# How far a careful reader's contour lies off all round: about the spread that is seen between core
# laboratories. Where voxels are much finer, so is the anatomy.
READER_OFFSET_MM, MOST_READER_OFFSET_VOXELS = 0.75, 1.2


class Extent(NamedTuple):
    """A structure or a lesion: its size, and the mean volume on which two members' samples differ.

    It is `hesitant` on the volume where two samples of one member differ. After checks, it also has the
    doubts that they leave.
    """

    volume_ml: float
    area_mm2: float
    disputed_ml: float
    after_checks_ml: Doubts = Doubts()
    hesitant_ml: float = 0.0
    pieces: int = 1

    def features(self, finest_spacing_mm: float) -> dict[str, float]:
        offset_mm = min(READER_OFFSET_MM, MOST_READER_OFFSET_VOXELS * finest_spacing_mm)
        return {
            "disputed": self.disputed_ml,
            "hesitant": self.hesitant_ml,
            "scattered": self.disputed_ml * math.log(max(self.pieces, 1)),
            "boundary": self.volume_ml ** (2 / 3),
            "soft": math.sqrt(self.volume_ml * self.disputed_ml),
            "outline": self.area_mm2 * offset_mm / 1000,
            **self.after_checks_ml._asdict(),
        }


def extent_of(findings: Findings, part: Part) -> Extent:
    disputed_ml = float(findings.agreements[part].pairwise_ml[-1])
    doubts_ml = evidence.doubts_ml if (evidence := findings.evidence.get(part)) else Doubts()
    further = doubts_ml, findings.hesitant_ml.get(part, 0), findings.piece_counts.get(part, 1)
    return Extent(findings.centres_ml[part], findings.areas_mm2[part], disputed_ml, *further)


def difficulty(findings: Findings) -> dict[Key, dict[str, float]]:
    """Carry each volume's features into every quantity, through the quantity's derivatives."""
    parts = list(findings.agreements)
    own = [extent_of(findings, part).features(findings.finest_spacing_mm) for part in parts]
    table_ml = np.array([list(features.values()) for features in own])
    # The first column is not nudged. One more millilitre keeps a ratio finite where a structure is empty.
    nudges_ml = 1 + NUDGE_ML * np.eye(len(parts), len(parts) + 1, 1)
    centres_ml, found = findings.centres_ml, {}
    nudged_ml = {part: centres_ml[part] + nudge_ml for part, nudge_ml in zip(parts, nudges_ml, strict=True)}
    for key, values in values_at(findings, nudged_ml).items():
        sizes = np.linalg.norm((values[1:, None] - values[0]) / NUDGE_ML * table_ml, axis=0)
        found[key] = {"constant": 1.0, **dict(zip(own[0], sizes.tolist(), strict=True))}
    return found


def values_at(findings: Findings, volumes_ml: Mapping[Part, np.ndarray]) -> dict[Key, np.ndarray]:
    """Return every quantity as it would be if each part had these volumes, and kept its shape."""
    study, measured = findings.study, {}
    for key, values in findings.values.items():
        if isinstance(quantity := study.quantity(key), Measured):
            after_ml = np.maximum(volumes_ml[key.structure, key.phase], 0)
            growth = after_ml / (findings.values[key._replace(quantity=VOLUME.name)][0] or np.inf)
            measured[key] = after_ml if quantity is VOLUME else values[0] * growth ** (quantity.dimension / 3)
    return with_derived(study, measured)

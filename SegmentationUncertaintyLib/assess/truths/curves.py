"""The volumes over a cine's cycle, with the bounds of its two measured phases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key
from SegmentationUncertaintyLib.io.results.summary import Measurement


def bounded_curve(
    curve: VolumeCurve, phases: Sequence[Phase], measurements: Mapping[Key, Measurement]
) -> VolumeCurve:
    """Bend the rough curve through the table. A frame errs as the phases next to it in time do."""
    known, volumes_ml = [curve.ed_frame, curve.es_frame], {}
    for name, rows in curve.volumes_ml.items():
        if Key(name, phases[0], VOLUME.name) in measurements:
            rough_ml = np.array([row[0] for row in rows])
            found = [measurements[Key(name, phase, VOLUME.name)] for phase in phases]
            steps_ml = np.array([[own.value, own.lower, own.upper] for own in found]).T - rough_ml[known]
            bent_ml = [
                rough_ml + np.interp(range(len(rows)), known, own, period=len(rows)) for own in steps_ml
            ]
            volumes_ml[name] = np.transpose(bent_ml).clip(min=0).tolist()
    return replace(curve, volumes_ml=volumes_ml, band=VolumeCurve.band)

"""A whole study in one module, as docs/architecture.md describes it: bright kidneys, and their split."""

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Code
from SegmentationUncertaintyLib.core.declarations import Input, Setting, StructureTerms
from SegmentationUncertaintyLib.core.evidence import Evidence, Layer
from SegmentationUncertaintyLib.core.filters import backdrop
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.quantities import VOLUME, Derived, Key, Measured
from SegmentationUncertaintyLib.core.sampler import Prepared
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.images.in_memory import image_from
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.methods.kinds import Crf

LENGTH = Measured(
    name="length",
    unit="mm",
    code=Code("410668003", "SCT", "Length"),
    measure=lambda mask, grid: mask.any(axis=(1, 2)).sum() * grid.spacing_mm[0],
    dimension=1,
)
SPLIT = Derived(
    name="share",
    unit="%",
    code=Code("118586006", "SCT", "Ratio"),
    limits=(0, 100),
    structure="left",
    sources=(Key("left", None, "volume"), Key("right", None, "volume")),
    formula=lambda left_ml, right_ml: 100 * left_ml / np.maximum(left_ml + right_ml, 1e-9),
)


class Thresholded(Prepared):
    def __init__(self, image, threshold):
        self.image, self.threshold = image, threshold

    def evidence(self, probabilities):
        bright = 1 / (1 + np.exp((self.threshold - self.image.voxels) / 8))
        left = np.arange(bright.shape[2]) >= bright.shape[2] // 2
        layers = {"left": Layer(bright * left), "right": Layer(bright * ~left)}
        return Evidence(self.image.grid, layers, np.ones(bright.shape, bool))


class Kidneys(Study):
    name = "kidneys"
    label = "Kidneys"
    summary = "measure both kidneys"
    inputs = {"scan": Input("Scan", "a scan with contrast", other_names=("nephrogram",))}
    settings = {"threshold": Setting("Threshold", "the kidneys are brighter", "threshold", limits=(0, 999))}
    structures = {"left": StructureTerms("Left kidney", (1,)), "right": StructureTerms("Right kidney", (2,))}
    quantities = (VOLUME, LENGTH, SPLIT)
    methods = (Crf(settings=CrfSettings(), samples=6),)

    def predict(self, inputs, sampler, progress, threshold=50.0):
        image = image_from(inputs["scan"])
        samples = sampler.sample(Thresholded(image, threshold), progress)
        return Prediction(
            conditions=sampler.conditions(inputs),
            structures=self.described(samples.structures),
            phases={None: samples},
            backdrops={None: {"scan": backdrop(image, 0, 120)}},
        )

    def check(self, prediction):
        for name, kidney in prediction.phases[None].structures.items():
            if not kidney.estimate.any():
                yield Flag("kidney_missing", f"The {name} kidney was not found.", structure=name)


STUDY = Kidneys()

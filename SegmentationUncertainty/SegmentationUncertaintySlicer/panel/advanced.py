"""The options that few users need."""

from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.options import SAMPLE_LIMITS, Options, Perturbation
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.state import State

LARGEST_QT_INT = 2**31 - 1
OWN = {name for study in studies().values() for method in study.methods for name in method.own_options}
"""The options that only some methods read."""


class AdvancedSection:
    def __init__(self, state: State) -> None:
        self._state = state
        self._form = fields.Form("Advanced", collapsed=True)
        self.widget = self._form.widget
        self.fields = {}
        default = Options()
        perturbations = sorted(Perturbation, key=lambda kind: kind != default.perturbation)
        recalibrate = "With other than the default, no shipped calibration holds."
        for name, field, tip in (
            (
                "level",
                fields.number(50, 99, value=round(100 * default.level), suffix="%"),
                "The share of patients whose true value an interval is to hold.",
            ),
            ("samples", fields.optionalNumber(*SAMPLE_LIMITS, unset="Default"), recalibrate),
            (
                "perturbation",
                fields.choice({str(kind): kind.capitalize() for kind in perturbations}),
                f"How far the CRF's noise reaches. {recalibrate}",
            ),
            ("seed", fields.number(0, LARGEST_QT_INT, value=default.seed), "One seed gives one result."),
            ("device", fields.choice({"auto": "Automatic", "cpu": "CPU", "cuda": "GPU (CUDA)"}), ""),
            ("model", fields.path(folder=True), "A folder made by train. Empty: the shipped model."),
            (
                "calibration",
                fields.path(folder=True),
                "For this scene only. Empty: as under Site calibration.",
            ),
        ):
            self._form.add(name.capitalize(), field.widget, tip)
            self.fields[name] = state.memory.keep(name, field)
        state.adopted.append(lambda _: setattr(self.widget, "collapsed", True))

    def refresh(self) -> None:
        study, arguments, *_ = self._state.choice
        own = set(study.method_named(arguments["method"]).own_options).difference(arguments)
        given = {name: field.read() for name, field in self.fields.items() if name in own or name not in OWN}
        self._state.options = given | {"level": given["level"] / 100}
        for name, field in self.fields.items():
            self._form.setShown(field.widget, name in given)

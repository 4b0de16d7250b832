"""The options that few users need."""

from typing import TYPE_CHECKING, Any

from SegmentationUncertaintyLib.crf.settings import Perturbation
from SegmentationUncertaintyLib.options import SAMPLE_LIMITS, Options
from SegmentationUncertaintySlicer.panel import fields

if TYPE_CHECKING:
    from SegmentationUncertaintySlicer.panel.core import Panel

LARGEST_QT_INT = 2**31 - 1


class AdvancedSection:
    def __init__(self, panel: "Panel") -> None:
        self._scans = panel.scans
        self._form = fields.Form("Advanced", collapsed=True)
        self.widget = self._form.widget
        self.fields = {}
        default = Options()
        perturbations = sorted(Perturbation, key=lambda one: one != default.perturbation)
        recalibrate = "With other than the default, results give sample ranges."
        for name, field, tip in (
            (
                "level",
                fields.number(50, 99, value=round(100 * default.level), suffix="%"),
                "The share of patients whose true value an interval is to hold.",
            ),
            ("samples", fields.optionalNumber(*SAMPLE_LIMITS, unset="Default"), recalibrate),
            (
                "perturbation",
                fields.choice({str(one): one.capitalize() for one in perturbations}),
                f"How far the CRF's noise reaches. {recalibrate}",
            ),
            ("seed", fields.number(0, LARGEST_QT_INT, value=default.seed), "One seed gives one result."),
            ("device", fields.choice({"auto": "Automatic", "cpu": "CPU", "cuda": "GPU (CUDA)"}), ""),
            ("model", fields.path(folder=True), "A folder made by train. Empty: the shipped model."),
            ("calibration", fields.path(folder=True), "A folder made by calibrate. Empty: the shipped one."),
        ):
            self._form.add(name.capitalize(), field.widget, tip)
            self.fields[name] = panel.memory.keep(name, field)

    def arguments(self) -> dict[str, Any]:
        given = {name: field.read() for name, field in self.fields.items() if self._applies(name)}
        return given | {"level": given["level"] / 100}

    def refresh(self) -> None:
        for name, field in self.fields.items():
            self._form.setShown(field.widget, self._applies(name))

    def _applies(self, option: str) -> bool:
        method = self._scans.current.method.read()
        if option == "perturbation":
            return method.endswith("crf")
        return method != "crf" or option not in ("device", "model")

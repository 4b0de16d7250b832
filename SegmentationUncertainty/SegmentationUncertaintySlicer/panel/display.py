"""How the current result is drawn."""

from collections.abc import Callable
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import Phase, studies
from SegmentationUncertaintySlicer import plots, views
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult

LEAST_THRESHOLD = 0.05


class DisplaySection:
    def __init__(self, state: State) -> None:
        self._state = state
        self._refreshing = False
        self.phases = {
            name: fields.choice({phase: terms.label.capitalize() for phase, terms in study.phases.items()})
            for name, study in studies().items()
        }
        self.threshold, self.opacity = fields.slider(LEAST_THRESHOLD), fields.slider(0)
        self.curveButton = fields.button("Plot the volume curve", self._plot, "The volumes in every frame.")
        self._form = fields.Form("Display")
        for field in self.phases.values():
            self._form.add("Phase", field.widget)
            self._bind(field, self._showPhase)
        self._form.add("Shown from", self.threshold.widget, "Hides lower uncertainty. 1 bit is a toss-up.")
        self._form.add("Opacity", self.opacity.widget, "Of the uncertainty overlay.")
        self._form.addWide(self.curveButton)
        self.widget = self._form.widget
        self._bind(self.threshold, views.setThreshold)
        self._bind(self.opacity, views.setOpacity)

    def refresh(self) -> None:
        result = self._state.result
        self.widget.setVisible(bool(result))
        if not result:
            return
        for study, field in self.phases.items():
            self._form.setShown(field.widget, study == result.study.name and len(result.summary.phases) > 1)
        self._form.setShown(self.curveButton, bool(result.node("chart")))
        self._refreshing = True
        self.phases[result.study.name].write(views.shownPhase(result))
        self.threshold.write(views.threshold(result))
        self.opacity.write(views.opacity(result))
        self._refreshing = False

    def _bind(self, field: fields.Field, change: Callable[[SceneResult, Any], None]) -> None:
        def changed() -> None:
            if self._state.result and not self._refreshing:
                change(self._state.result, field.read())

        field.onChange(changed)

    def _showPhase(self, result: SceneResult, phase: Phase) -> None:
        views.show(result, phase)
        self._state.refresh()

    def _plot(self) -> None:
        if self._state.result:
            plots.show(self._state.result.node("chart"))

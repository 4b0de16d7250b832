"""How the current result is drawn."""

from collections.abc import Callable
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import Phase, studies
from SegmentationUncertaintyLib.report.wording import OVERLAY_EXTENTS, OVERLAY_PERCENTS, OVERLAY_TITLE
from SegmentationUncertaintySlicer import plots, views
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult

HIDE_KEY = "H"


class DisplaySection:
    def __init__(self, state: State) -> None:
        self._state = state
        self._refreshing = False
        self.phases = {
            name: fields.choice({phase: terms.label.capitalize() for phase, terms in study.phases.items()})
            for name, study in studies().items()
        }
        self.extent = fields.choice(OVERLAY_EXTENTS)
        self.threshold = fields.slider(1, OVERLAY_PERCENTS[1], decimals=0)
        self.opacity = fields.slider(0, 1, decimals=2)
        self.curveButton = fields.button("Plot the volume curve", self._plot, "The volumes in every frame.")
        self._form = fields.Form("Display")
        for field in self.phases.values():
            self._form.add("Phase", field.widget)
            self._bind(field, self._showPhase)
        self._form.add(f"Overlay ({HIDE_KEY})", self.extent.widget, f"{OVERLAY_TITLE}. The key hides it.")
        self._form.add("Shown from %", self.threshold.widget, "Hides lower chances. 50% is a toss-up.")
        self._form.add("Opacity", self.opacity.widget, "Of the overlay.")
        self._form.addWide(self.curveButton)
        self.widget = self._form.widget
        self.key = fields.key(HIDE_KEY, self.widget, self._toggle)
        self._bind(self.extent, views.setExtent)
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
        self.extent.write(views.extent(result))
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

    def _toggle(self) -> None:
        if self._state.result:
            views.toggleOverlay(self._state.result)
            self.refresh()

    def _plot(self) -> None:
        if self._state.result:
            plots.show(self._state.result.node("chart"))

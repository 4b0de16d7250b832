"""Going through the current result's doubtful regions, and correcting them."""

from functools import partial
from typing import TYPE_CHECKING, Any

from SegmentationUncertaintyLib.core.catalogue import part_label
from SegmentationUncertaintySlicer import correction, surfaces, views
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.result import SceneResult

if TYPE_CHECKING:
    from SegmentationUncertaintySlicer.review import Review

DECISIONS = {
    "accept": ("Accept region", "All of the region belongs to the structure."),
    "reject": ("Reject region", "None of the region belongs to the structure."),
    "confirm": ("Confirm contour", "The contour is right here as it is drawn."),
}
FAINT_OPACITY = 0.15
"""A region lies where the overlay is brightest, and is judged on the scan."""
BESIDE = {"nothing": "Nothing", "bounds": "Inner and outer contours", "sample": "Another plausible contour"}


class ReviewSection:
    """Reads the samples only once the user asks for something that needs them."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._result: SceneResult | None = None
        self._review: Review | None = None
        self._drawn: tuple = ()
        self.region = 0
        self.description = fields.richLabel()
        self.previousButton = fields.button("Previous", partial(self._step, -1), "The region before.")
        self.nextButton = fields.button(
            "Next", partial(self._step, 1), "The region with the next most at stake."
        )
        self.decisionButtons = {
            decision: fields.button(text, partial(self._decide, decision), tip)
            for decision, (text, tip) in DECISIONS.items()
        }
        self.editButton = fields.button(
            "Correct in Segment Editor", self._edit, "Then come back, and press Update."
        )
        self.beside, self.sample = fields.choice(BESIDE), fields.number(1, 1, value=1)
        self.sample.widget.wrapping = True
        for field in (self.beside, self.sample):
            field.onChange(self.refresh)
        self._decisions = fields.row(*self.decisionButtons.values())
        self._form = fields.Form("Review and correct", collapsed=True)
        self._form.addWide(
            self.description, fields.row(self.previousButton, self.nextButton), self._decisions
        )
        self._form.add("Also draw", self.beside.widget, "The doubtful voxels lie between inner and outer.")
        self._form.add("Number", self.sample.widget, "Each is one of the result's samples.")
        self._form.addWide(self.editButton)
        self.widget = self._form.widget

    def refresh(self) -> None:
        result = self._state.result
        if result is not self._result:
            self._result, self._review, self.region, self._drawn = result, None, 0, ()
            surfaces.drawGuides()
            self.beside.write("nothing")
        self.widget.setVisible(bool(result))
        if not result:
            return
        self._form.setShown(self.sample.widget, self.beside.read() == "sample")
        self._form.setShown(self._decisions, bool(self.region))
        self._decisions.enabled = not self._state.run
        self.previousButton.enabled = self.region > 1
        self.nextButton.enabled = (
            not self._review or not self.region or self.region < len(self._review.regions)
        )
        self.description.text = self._description(result)
        with self._state.attempt():
            self._draw(result)

    def _edit(self) -> None:
        if self._result:
            segment = self._review.segmentOf(self.region) if self._review and self.region else None
            correction.openEditor(self._result, segment)

    def _opened(self, result: SceneResult) -> "Review":
        from SegmentationUncertaintySlicer.review import Review

        self._review = self._review or Review(result)
        return self._review

    def _description(self, result: SceneResult) -> str:
        if not (self._review and self.region):
            return "Next outlines each doubtful region in magenta, the most volume at stake first."
        region = self._review.regions[self.region - 1]
        structure = part_label(result.summary.label_of(region.structure), region.phase)
        decided = f", {result.decisions[self.region]}ed" if self.region in result.decisions else ""
        return (
            f"<b>Region {self.region} of {len(self._review.regions)}{decided}</b>"
            f"&nbsp; {fields.escaped(structure)}: {region.at_stake_ml:.2f} mL at stake<br>"
        ) + texts.small(
            f"As measured, {region.inside_ml:.2f} mL of it lie inside the structure, and "
            f"{region.outside_ml:.2f} mL outside."
        )

    def _draw(self, result: SceneResult) -> None:
        beside = self.beside.read()
        wanted: dict[str, Any] = {
            # Once a region is decided, its outline would hide the new contour.
            "region": None if self.region in result.decisions else self.region,
            "bounds": beside == "bounds",
            "sample": self.sample.read() if beside == "sample" else None,
        }
        if (drawing := (views.shownPhase(result), wanted)) == self._drawn:
            return
        self._drawn = drawing
        if not any(wanted.values()):
            surfaces.drawGuides()
            return
        review = self._opened(result)
        self.sample.widget.setRange(1, review.sampleCount)
        self.sample.widget.setSuffix(f" of {review.sampleCount}")
        review.draw(**wanted | {"sample": wanted["sample"] and self.sample.read()})

    def _step(self, step: int) -> None:
        if not self._result:
            return
        with self._state.attempt():
            review = self._opened(self._result)
            if review.regions:
                self.region += step
                review.goTo(self.region)
                views.setOpacity(self._result, min(views.opacity(self._result), FAINT_OPACITY))
            else:
                self._state.say("No region is in doubt.")
        self._state.refresh()

    def _decide(self, decision: str) -> None:
        if self._review:
            with self._state.attempt():
                self._review.decide(self.region, decision)
            self._state.refresh()

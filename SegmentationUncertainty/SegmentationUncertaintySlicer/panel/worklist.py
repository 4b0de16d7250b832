"""Going through a cohort's cases. Each decision is written to the cohort's folder at once."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import qt
import slicer

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintySlicer import cases, correction, views
from SegmentationUncertaintySlicer.panel import fields, texts
from SegmentationUncertaintySlicer.panel.state import State, installWithConsent

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.workflows.cohort.entries import Cohort, Entry

COHORT_FOLDER = "cohort.folder"
SELECTIONS = {
    "all": "All, the most urgent first",
    "budget": "The riskiest, and a random audit",
    "draw": "A random draw, for a reader to contour",
}
USUAL_COUNT, MOST_CASES = 50, 100_000
AHEAD_MS = 300
UNSAVED = "{} has edits that are not in the cohort yet. Open it again, and press Update."


class WorklistSection:
    """Its `bar` has what each case needs, and its `widget` the rest."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._folder = ""
        self._cohort: Cohort | None = None
        self._entries: list[Entry] = []
        self._selected: tuple = ()
        self._drawn: int | None = None
        self._noted: cases.Link | None = None
        self.openButton = fields.button(
            "Open cohort…", self._open, "The folder that the cohort command wrote."
        )
        self.selection = state.memory.keep("cohort.selection", fields.choice(SELECTIONS))
        self.count = state.memory.keep("cohort.count", fields.number(1, MOST_CASES, value=USUAL_COUNT))
        self.outlook = fields.richLabel()
        self.listing, self.note = fields.Listing(self._goTo), fields.text("A note, saved with the decision")
        self.previousButton = fields.button("Previous", partial(self._step, -1), "Open the case before.")
        self.nextButton = fields.button("Next", partial(self._step, 1), "Open the next case.")
        self.acceptButton = fields.button(
            "Accept case", partial(self._decide, "accept_case"), "Vouch for the contours, and go on."
        )
        self.editButton = fields.button("Edit case", self._edit, "Update then saves your edit in the cohort.")
        self.rejectButton = fields.button(
            "Reject case",
            partial(self._decide, "reject_case"),
            "Mark the numbers as not to be used, and go on.",
        )
        self.tableButton = fields.button(
            "Write the table for calibrate", self._writeTable, "Once all have your contours."
        )
        self._decisions = fields.row(self.acceptButton, self.editButton, self.rejectButton)
        self._details = details = fields.Form()
        details.add("Go through", self.selection.widget)
        details.add("Cases", self.count.widget, "How many you have time for. The audit adds one per ten.")
        details.addWide(self.outlook, self.tableButton)
        self._bar = fields.Form()
        self._bar.addWide(fields.row(self.listing.widget, self.previousButton, self.nextButton, widest=0))
        self._bar.addWide(self._decisions, self.note.widget)
        self.bar = self._bar.widget
        self._ahead = qt.QTimer()
        self._ahead.setSingleShot(True)
        self._ahead.connect("timeout()", self._prepareNext)
        state.closing.append(self._ahead.stop)
        form = fields.Form("Cohort worklist", collapsed=True)
        form.addWide(self.openButton, details.widget)
        self.widget = form.widget
        self.note.onChange(lambda: setattr(state, "note", self.note.read()))
        state.updated.append(self._reread)

    def refresh(self) -> None:
        if (folder := self._state.logic.getParameterNode().GetParameter(COHORT_FOLDER)) != self._folder:
            self._folder = folder
            self._reread()
        for widget in (self._details.widget, self.bar):
            widget.setVisible(bool(self._cohort))
        self.widget.enabled = self.bar.enabled = not self._state.run
        if not self._cohort:
            return
        if (selected := (self.selection.read(), self.count.read())) != self._selected:
            self._selected = selected
            self._select(self._cohort, *selected)
        position, result, isDraw = self._position(), self._state.result, selected[0] == "draw"
        if (link := cases.linkOf(result)) != self._noted:
            self._noted = link
            self.note.write("" if position is None else self._entries[position].note)
        self.listing.show([entry.name if isDraw else _line(entry) for entry in self._entries], position)
        self.previousButton.enabled = bool(position)
        self.nextButton.enabled = bool(self._entries) and position != len(self._entries) - 1
        self._decisions.enabled = position is not None
        self.acceptButton.enabled = not (result and result.isStale())
        self._details.setShown(self.count.widget, selected[0] != "all")
        self._details.setShown(self.tableButton, isDraw)
        for widget in (self.note.widget, self._decisions):
            widget.setVisible(not isDraw)

    def _reread(self) -> None:
        self._cohort, self._selected = None, ()
        if self._folder:
            with self._state.attempt():
                self._cohort = library.read_cohort(self._folder)

    def _select(self, cohort: "Cohort", selection: str, count: int) -> None:
        from SegmentationUncertaintyLib.workflows.cohort.draw import DRAW_ADVICE

        self._entries, outlook, self._drawn = cohort.worklist, "", None
        if selection == "budget":
            plan = library.plan_review(cohort, count)
            self._entries, outlook = plan.riskiest + plan.audit, plan.outlook
        elif selection == "draw":
            try:
                self._entries, outlook = library.draw_for_calibration(cohort, count), DRAW_ADVICE
            except InputError as error:
                self._entries, outlook = [], str(error)
        decided = sum(bool(entry.decision) for entry in self._entries)
        tally = (
            f"{len(self._entries)} drawn"
            if selection == "draw"
            else f"{decided} of {len(self._entries)} decided"
        )
        failed = f" Without a result: {len(cohort.failed)}; cohort.html says why." if cohort.failed else ""
        self.outlook.text = f"<b>{fields.escaped(cohort.folder.name)}: {tally}.</b>{failed}" + (
            f"<br>{texts.small(outlook)}" if outlook else ""
        )

    def _position(self) -> int | None:
        """Return the place in the list of the result on show, so that a decision is always about that."""
        if self.selection.read() == "draw":
            return self._drawn
        link = cases.linkOf(self._state.result)
        names = [entry.name for entry in self._entries]
        return names.index(link.case) if link and link.cohort == self._folder and link.case in names else None

    def _open(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, "Open a cohort's output folder"):
            self._state.say("")
            with self._state.attempt():
                installWithConsent()
                self._folder = str(library.read_cohort(folder).folder)
                self._state.logic.getParameterNode().SetParameter(COHORT_FOLDER, self._folder)
                self._reread()
                self.refresh()
                self._goToUndecided(0)

    def _step(self, step: int) -> None:
        position = self._position()
        self._goTo(0 if position is None else position + step)

    def _goToUndecided(self, start: int) -> None:
        undecided = (n for n, entry in enumerate(self._entries) if n >= start and not entry.decision)
        if (position := next(undecided, None)) is not None:
            self._goTo(position)

    def _goTo(self, position: int) -> None:
        entry, left = self._entries[position], self._state.result
        isUnsaved = left and cases.linkOf(left) and left.isStale() and position != self._position()
        notes = [UNSAVED.format(left.name)] if left and isUnsaved else []
        with self._state.attempt():
            if self._cohort and self.selection.read() == "draw":
                self._state.withdraw()
                cases.tidy(None)
                self._drawn = position
                notes.append(cases.showScansAlone(self._cohort, entry))
            else:
                with slicer.util.RenderBlocker():
                    result = cases.switchTo(cases.Link(self._folder, entry.name))
                    self._state.adopt(result)
                    views.goTo(result, entry.worst_phase, entry.worst_position_lps_mm)
                    cases.tidy(result)
                self._ahead.start(AHEAD_MS)
                if entry.reason and not entry.edited:
                    notes.append(f"Unusual in this cohort. {entry.reason}")
            self._state.say("\n".join(notes))
        self._state.refresh()

    def _prepareNext(self) -> None:
        """Load the next case while the user looks at this one."""
        position = self._position()
        if position is None or not self._state.result or self._state.run:
            return
        if following := next((own for own in self._entries[position + 1 :] if not own.decision), None):
            # A case that cannot be loaded says so when its turn comes.
            with suppress(InputError, OSError), slicer.util.RenderBlocker():
                views.prepare(cases.switchTo(cases.Link(self._folder, following.name)))

    def _edit(self) -> None:
        if self._state.result:
            correction.openEditor(self._state.result)

    def _decide(self, function: str) -> None:
        position, result = self._position(), self._state.result
        if position is None or not result:
            return
        with self._state.attempt():
            cases.requireCurrent(result)
            try:
                getattr(library, function)(self._folder, self._entries[position].name, note=self.note.read())
            finally:
                # The decision is saved even if a table, open in a spreadsheet, cannot be.
                self._reread()
                self.refresh()
            self._goToUndecided(position + 1)

    def _writeTable(self) -> None:
        with self._state.attempt():
            table = library.write_calibration_table(library.read_cohort(self._folder), self.count.read())
            self._state.say(f"Give this table to calibrate: {table}")


def _line(entry: "Entry") -> str:
    decision = f" ({entry.decision_text})" if entry.decision_text else ""
    return f"{entry.name}: {'unusual' if entry.reason else entry.verdict}{decision}"

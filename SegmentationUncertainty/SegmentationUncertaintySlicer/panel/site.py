"""The calibration that this site uses for each study. It belongs to the user, and outlasts every scene."""

import csv
import json
from pathlib import Path

import qt
import slicer

from SegmentationUncertaintyLib.core.options import named_calibrations
from SegmentationUncertaintyLib.core.resources import CALIBRATION_FILES
from SegmentationUncertaintyLib.report.wording import number_text
from SegmentationUncertaintySlicer.packages import extrasFor
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.sheet import askForNewFolder
from SegmentationUncertaintySlicer.panel.state import SITE_SETTING, State
from SegmentationUncertaintySlicer.panel.texts import small
from SegmentationUncertaintySlicer.run import Job

OWN_SETTING = "SegmentationUncertainty/OwnCalibration/{}"


class SiteSection:
    def __init__(self, state: State) -> None:
        self._state = state
        self._shipped = {name: _studiesOf(folder) for name, folder in named_calibrations().items()}
        self._offered: list[str] = []
        self.listing = fields.Listing(lambda position: self._use(self._study, self._offered[position]))
        self.calibrateButton = fields.button(
            "Calibrate on a table…",
            self._calibrate,
            "A CSV file with each case's scans and reported numbers.",
        )
        self.folderButton = fields.button("Use a folder…", self._choose, "One that calibrate wrote earlier.")
        self.coverage = fields.richLabel()
        form = fields.Form("Site calibration", collapsed=True)
        form.addWide(self.listing.widget, self.coverage, fields.row(self.calibrateButton, self.folderButton))
        self.widget = form.widget

    @property
    def _study(self) -> str:
        return self._state.choice.study.name

    def refresh(self) -> None:
        lines = {"": "The default"} | {
            name: name for name, own in self._shipped.items() if self._study in own
        }
        if folder := slicer.app.userSettings().value(OWN_SETTING.format(self._study)):
            lines[folder] = f"This site's: {Path(folder).name}"
        self._offered, used = list(lines), slicer.app.userSettings().value(SITE_SETTING.format(self._study))
        label = self._state.choice.study.label
        position = self._offered.index(used) if used in lines else 0
        self.listing.show([f"{label}: {line}" for line in lines.values()], position)
        self.coverage.text = _coverageText(Path(folder)) if folder and used == folder else ""
        self.coverage.setVisible(bool(self.coverage.text))
        self.widget.enabled = not self._state.run

    def _use(self, study: str, calibration: str, *, isOwn: bool = False) -> None:
        for setting in (SITE_SETTING, OWN_SETTING) if isOwn else (SITE_SETTING,):
            slicer.app.userSettings().setValue(setting.format(study), calibration)
        self._state.refresh()

    def _choose(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, "Choose a calibration's folder"):
            self._use(self._study, folder, isOwn=True)

    def _calibrate(self) -> None:
        """It holds for the method and the advanced options with which it was made."""
        state, (study, arguments, *_) = self._state, self._state.choice
        table = qt.QFileDialog.getOpenFileName(self.widget, "Choose the table of cases", "", "Tables (*.csv)")
        if not (table and (out := askForNewFolder(self.widget, f"{Path(table).stem} calibration"))):
            return

        def adopt(folder: Path) -> None:
            self._use(study.name, str(folder), isOwn=True)
            state.say(f"From now on, Apply uses the calibration in {folder}")
            fields.reveal(self.widget)

        method = {name: arguments[name] for name in ("method", "model") if name in arguments}
        options = state.options | method | {"calibration": None, "out": out}
        job = Job(words=["calibrate", study.name, table], options=options, finish=lambda _: Path(str(out)))
        state.launch(lambda _: job, adopt, extrasFor("calibrate", options))


def _coverageText(folder: Path) -> str:
    """Tell how the intervals did on patients that they were not fitted on, if the folder still says so."""
    try:
        with (folder / "intervals.csv").open(encoding="utf-8-sig", newline="") as table:
            lines = [
                f"{row['quantity'].replace('/', ', ').replace('_', ' ')}: {float(row['coverage']):.0%} of "
                f"{row['cases']}, at a width of {number_text(float(row['median_width']))} {row['unit']}"
                for row in csv.DictReader(table)
                if row["intervals"] == "calibrated"
            ]
    except (OSError, ValueError, KeyError):
        return ""
    return "The intervals held the true value in:<br>" + small("\n".join(lines)) if lines else ""


def _studiesOf(folder: Path) -> set[str]:
    # Plain JSON, since the panel opens before any package is installed.
    return {json.loads(file.read_bytes())["conditions"]["study"] for file in folder.glob(CALIBRATION_FILES)}

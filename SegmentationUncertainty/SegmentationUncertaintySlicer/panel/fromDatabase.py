"""Ask for an examination of the DICOM database, and load the series that the study chooses."""

from typing import Any

import qt
import slicer

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintySlicer import database, views
from SegmentationUncertaintySlicer.examinations import SEQUENCE, proxyOf
from SegmentationUncertaintySlicer.panel.state import State, installWithConsent

LABEL = "From the DICOM database…"
TIP = "Pick an examination. Its series are chosen and loaded for you."


def askAndLoad(state: State, study: Study) -> dict[str, Any]:
    """Return the loaded scans by input, or none if the user cancels or has been told why not."""
    with state.attempt():
        if not (known := database.studiesByDescription()):
            raise InputError("The DICOM database is empty. Import the examination in the DICOM module first.")
        if not (line := _ask(list(known))):
            return {}
        installWithConsent()
        with slicer.util.WaitCursor():
            scans, statement = database.loadChosen(study, known[line])
        first = next(iter(scans.values()))
        shown = proxyOf(first) if first.IsA(SEQUENCE) else first
        views.hideMasks()
        slicer.util.setSliceViewerLayers(background=shown, foreground=None, fit=True)
        state.say(statement)
        return scans
    return {}


def _ask(lines: list[str]) -> str | None:
    dialog = qt.QInputDialog(slicer.util.mainWindow())
    dialog.setWindowTitle("DICOM database")
    dialog.setLabelText("Examination")
    dialog.setOption(qt.QInputDialog.UseListViewForComboBoxItems)
    dialog.setComboBoxItems(lines)
    dialog.resize(520, 360)
    line = dialog.textValue() if dialog.exec_() else None
    dialog.deleteLater()
    return line

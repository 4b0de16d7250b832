"""Run by desktop Slicer: take each examination in FOLDER/exports through the panel, and note the outcome."""

import json
import sys
import traceback
from pathlib import Path

import qt
import slicer
from DICOMLib import DICOMUtils


def take(scans, study, patient):
    def answer():
        dialog = slicer.app.activeModalWidget()
        dialog.setTextValue(next(line for line in dialog.comboBoxItems() if patient in line))
        dialog.grab().save(str(folder / "dialog.png"))
        dialog.accept()

    scans.study.write(study)
    qt.QTimer.singleShot(200, answer)
    scans.fromDatabase.click()
    slicer.app.processEvents()
    slicer.util.forceRenderAllViews()
    slicer.util.mainWindow().grab().save(str(folder / f"{patient}.png"))
    return {role: described(node) for role, node in scans.current.usersChoices().items()}


def described(node):
    from SegmentationUncertaintySlicer.examinations import whose
    from SegmentationUncertaintySlicer.export import _databaseFiles
    from SegmentationUncertaintySlicer.handover import ijkToRas

    volume = node.GetNthDataNode(1) if node.IsA("vtkMRMLSequenceNode") else node
    return {
        "name": node.GetName(),
        "whose": whose(node),
        "files": len(_databaseFiles(node)),
        "ijk_to_ras": ijkToRas(volume).tolist(),
        "brightest": int(slicer.util.arrayFromVolume(volume).max()),
    }


folder = Path(sys.argv[1])
try:
    slicer.util.mainWindow().resize(1500, 950)
    slicer.util.selectModule("SegmentationUncertainty")
    panel = slicer.util.getModuleWidget("SegmentationUncertainty").panel
    said = []
    panel.state.say.append(lambda text, **_: said.append(text))
    with DICOMUtils.TemporaryDICOMDatabase(str(folder / "database")) as database:
        DICOMUtils.importDicom(str(folder / "exports"), database)
        pairs = (("brain", "Brain"), ("cardiac", "Heart"), ("brain", "Heart"))
        taken = [take(panel.scans, study, patient) for study, patient in pairs]
    (folder / "taken.json").write_text(json.dumps({"taken": taken, "said": list(filter(None, said))}))
except Exception:
    traceback.print_exc()
    sys.exit(1)
sys.exit(0)

"""Runs in desktop Slicer: load the reports in each given folder, and note what the scene then holds."""

import json
import sys
from pathlib import Path

import ctk
import numpy as np
import slicer
import vtk
from DICOMLib import DICOMUtils


def segments(node):
    """Return each segment's name, with the LPS positions of its voxels."""
    found = {}
    for identifier in node.GetSegmentation().GetSegmentIDs():
        volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
        slicer.modules.segmentations.logic().ExportSegmentsToLabelmapNode(node, [identifier], volume)
        to_ras = vtk.vtkMatrix4x4()
        volume.GetIJKToRASMatrix(to_ras)
        affine = slicer.util.arrayFromVTKMatrix(to_ras)[:3]
        positions_ras = np.argwhere(slicer.util.arrayFromVolume(volume).T) @ affine[:, :3].T + affine[:, 3]
        found[node.GetSegmentation().GetSegment(identifier).GetName()] = (
            positions_ras * [-1, -1, 1]
        ).tolist()
    return found


def loaded(folder):
    slicer.mrmlScene.Clear()
    with DICOMUtils.TemporaryDICOMDatabase(str(folder / "database")) as database:
        ctk.ctkDICOMIndexer().addListOfFiles(database, [str(path) for path in folder.glob("*/*.dcm")])
        for report in sorted(folder.glob("out/measurements*.dcm")):
            plugin = slicer.modules.dicomPlugins["DICOMTID1500Plugin"]()
            assert plugin.load(*plugin.examineFiles([str(report)]))
    cells = [
        [table.GetCellText(row, 0), table.GetColumnName(column), float(table.GetCellText(row, column))]
        for table in slicer.util.getNodesByClass("vtkMRMLTableNode")
        for row in range(table.GetNumberOfRows())
        for column in range(1, table.GetNumberOfColumns())
    ]
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return {"cells": cells, "segmentations": [[node.GetName(), segments(node)] for node in nodes]}


try:
    for folder in map(Path, sys.argv[1:]):
        (folder / "loaded.json").write_text(json.dumps(loaded(folder)))
except Exception as error:
    print(repr(error))
    sys.exit(1)
sys.exit(0)

"""Print the seconds from Apply to the overlay, for a first run and then for a second.

    second_apply.py STUDY NAME=VALUE...

With `reference=FILE`, a brain's proposed slices are drawn as there, and their update is timed instead. It
runs in desktop Slicer or on a checkout's stand-in, and otherwise uses only what release 0.2.0 has too.
"""

import sys
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import slicer


def drawn_as(reference, result):
    """Correct the slices that the result proposes, and return their numbers."""
    numbers, node = [own.slice for own in result.summary.slices_to_check], result.node("segmentation")
    rows, labels = np.subtract(numbers, 1), slicer.util.arrayFromVolume(reference)
    for name, values in result.study.labels.items():
        mask = slicer.util.arrayFromSegmentBinaryLabelmap(node, name, reference)
        mask[rows] = np.isin(labels[rows], values)
        node.GetSegmentation().SeparateSegmentLabelmap(name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask, node, name, reference)
    return numbers


def main(study, *words):
    if getattr(slicer, "app", None) is None:
        from Testing.extension.desktop import application

        application.start()
    from SegmentationUncertainty import SegmentationUncertaintyLogic

    load = slicer.modules.volumes.logic().AddArchetypeVolume
    arguments = {
        name: load(value, name, 0) if Path(value).is_file() else value
        for name, value in (word.split("=", 1) for word in words)
    }
    logic, reference = SegmentationUncertaintyLogic(), arguments.pop("reference", None)
    for _ in range(2):
        timed = partial(logic.analyse, study, **arguments)
        if reference:
            timed = partial(logic.update, result := timed(), checked=drawn_as(reference, result))
        slicer.app.processEvents()
        start = time.perf_counter()
        timed()
        slicer.app.processEvents()
        print(f"seconds {time.perf_counter() - start}", flush=True)


try:
    main(*sys.argv[1:])
except Exception:  # Slicer would stay open.
    traceback.print_exc()
    sys.exit(1)
sys.exit(0)

"""Print the seconds from Apply to the overlay, for a first run and then for a second.

    second_apply.py STUDY NAME=VALUE...

It runs in desktop Slicer or on a checkout's stand-in, and uses only what release 0.1.0 has too.
"""

import sys
import time
import traceback
from pathlib import Path

import slicer


def main(study, *words):
    if getattr(slicer, "app", None) is None:
        from Testing.extension.desktop import application

        application.start()
    from SegmentationUncertainty import SegmentationUncertaintyLogic

    load = slicer.modules.volumes.logic().AddArchetypeVolume
    arguments = {
        name: load(value, name, 0) if Path(value).is_file() else int(value)
        for name, value in (word.split("=", 1) for word in words)
    }
    logic = SegmentationUncertaintyLogic()
    for _ in range(2):
        start = time.perf_counter()
        logic.analyse(study, **arguments)
        slicer.app.processEvents()
        print(f"seconds {time.perf_counter() - start}", flush=True)


try:
    main(*sys.argv[1:])
except Exception:  # Slicer would stay open.
    traceback.print_exc()
    sys.exit(1)
sys.exit(0)

"""The child process: `PythonSlicer worker.py JOB_FILE` checks the scans' files, and runs the command line."""

import faulthandler
import json
import os
import sys
import threading
from pathlib import Path

SAME_SPACING = 1e-3
LIFELINE_POLL_S = 0.2


def checkOriginal(*, file: str, name: str, spacingMm: list[float]) -> None:
    """Refuse a volume that Slicer has misread. It pads truncated files, and misses some voxel sizes."""
    import numpy as np

    from SegmentationUncertaintyLib.errors import InputError
    from SegmentationUncertaintyLib.images.files import HEADER_READERS, read_image

    if not any(file.lower().endswith(suffixes) for suffixes in HEADER_READERS):
        return
    trueMm = read_image(Path(file)).grid.spacing_mm[::-1]
    if not np.allclose(spacingMm, trueMm, rtol=SAME_SPACING, atol=0):
        loaded, true = (" × ".join(f"{side:.6g}" for side in sides) for sides in (spacingMm, trueMm))
        raise InputError(
            f"Slicer loaded {name} with voxels of {loaded} mm, but its file says {true} mm, so volumes would "
            "be wrong. Enter the true image spacing in the Volumes module, and apply again."
        )


def endWithSlicer(lifeline: str) -> None:
    """Watch the lock that Slicer holds. An orphan would keep a cohort from being resumed."""
    from filelock import FileLock

    def watch() -> None:
        with FileLock(lifeline).acquire(poll_interval=LIFELINE_POLL_S):
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def work(jobFile: Path) -> int:
    job = json.loads(jobFile.read_bytes())
    # In place of this script's folder, whose modules must not hide any others.
    sys.path[0] = job["library"]
    endWithSlicer(job["lifeline"])
    from SegmentationUncertaintyLib.cli.main import main
    from SegmentationUncertaintyLib.errors import InputError

    try:
        if job["originals"]:
            from SegmentationUncertaintyLib.threads import in_threads

            list(in_threads(lambda original: checkOriginal(**original), job["originals"]))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return main(job["arguments"])


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(work(Path(sys.argv[1])))

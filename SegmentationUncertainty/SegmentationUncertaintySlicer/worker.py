"""What the child process does for Slicer: it checks the scans' files, and runs the command line."""

import sys
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.errors import InputError

SAME_SPACING = 1e-3


def checkOriginal(*, file: str, name: str, spacingMm: list[float]) -> None:
    """Refuse a volume that Slicer has misread. It pads truncated files, and misses some voxel sizes."""
    import numpy as np

    from SegmentationUncertaintyLib.io.images.files import read_image
    from SegmentationUncertaintyLib.io.images.formats import HEADER_READERS

    if not any(file.lower().endswith(suffixes) for suffixes in HEADER_READERS):
        return
    trueMm = read_image(Path(file)).grid.spacing_mm[::-1]
    if not np.allclose(spacingMm, trueMm, rtol=SAME_SPACING, atol=0):
        loaded, true = (" × ".join(f"{side:.6g}" for side in sides) for sides in (spacingMm, trueMm))
        raise InputError(
            f"Slicer loaded {name} with voxels of {loaded} mm, but its file says {true} mm, so volumes would "
            "be wrong. Enter the true image spacing in the Volumes module, and apply again."
        )


def run(arguments: list[str], originals: list[dict[str, Any]]) -> Any:
    """Return the exit status."""
    try:
        if originals:
            from SegmentationUncertaintyLib.core.threads import in_threads

            list(in_threads(lambda original: checkOriginal(**original), originals))
        return main(arguments)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except SystemExit as stop:
        return stop.code

"""Slicer --no-splash --no-main-window --python-script run.py COMMAND [OPTIONS] [--install-packages]

Slicer reads this file in the locale's encoding, so it stays ASCII.
"""

import sys
import traceback
from pathlib import Path

# Slicer stays open after an exception, so every way out is an exit.
try:
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parents[1]))
    import SegmentationUncertainty  # noqa: F401  Puts the library on the path.
    from SegmentationUncertaintySlicer.batch import main

    status = main(sys.argv[1:])
except (Exception, KeyboardInterrupt):
    traceback.print_exc()
    status = 1
sys.exit(status)

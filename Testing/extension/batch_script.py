from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "SegmentationUncertainty" / "Batch" / "run.py"
# Stands for `Slicer --no-main-window --python-script`.
SLICER = """
import runpy, sys
from Testing.extension.desktop import application
application.start(application.ROOT / "nowhere")
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""

"""Slicer --python-script run.py FOLDER MODULE.STEP...: walk through the steps, and note what went wrong."""

import json
import pkgutil
import sys
import traceback
from pathlib import Path

try:
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parents[2]))
    from Testing.tutorial import window

    folder, problems = Path(sys.argv[1]), {}
    panel = window.open_panel()
    window.start_afresh()
    for name in sys.argv[2:]:
        known = len(window.logged_problems()) if problems else 0
        problems[name] = []
        try:
            pkgutil.resolve_name(f"Testing.tutorial.{name}")(panel, folder)
            window.check_layout()
        except Exception:
            problems[name].append(traceback.format_exc())
            window.grab(folder / f"failed {name}.png")
        for section in (panel.review, panel.followUp, panel.worklist, panel.site):
            section.widget.collapsed = True
        window.start_afresh()
        problems[name] += window.logged_problems()[known:]
        (folder / "problems.json").write_text(json.dumps(problems, indent=1))
except BaseException:
    # Slicer stays open after an exception.
    traceback.print_exc()
    sys.exit(1)
sys.exit(0)

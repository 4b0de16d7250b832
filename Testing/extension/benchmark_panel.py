"""Apply against the shell: `python -m Testing.extension.benchmark_panel brain|cardiac CASE_FOLDER METHOD`.

Times are processor seconds, the child's included, from Apply until the overlay is in the views' layers.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from SegmentationUncertaintyLib.catalogue import STUDIES
from Testing.extension.desktop import application
from Testing.extension.scenes import apply, load

REPEATS = 3


def processor_s(work):
    before = os.times()
    assert work()
    return sum(os.times()[:4]) - sum(before[:4])


def main(study, case, method):
    application.start()
    widget = application.open_panel()
    files = {role: path for role in STUDIES[study].inputs for path in Path(case).glob(f"{role}.nii*")}
    for path in files.values():
        load(path)
    widget.panel.scans.current.method.write(method)
    command = [sys.executable, "-m", "SegmentationUncertaintyLib", study, f"--method={method}"]
    command += [f"--{role}={path}" for role, path in files.items()]

    def shell():
        with TemporaryDirectory() as out:
            return subprocess.run([*command, f"--out={out}"], check=True, capture_output=True)

    pairs = [(processor_s(shell), processor_s(lambda: apply(widget.panel))) for _ in range(REPEATS)]
    shell_s, panel_s = map(min, zip(*pairs, strict=True))
    print(f"shell {shell_s:.2f} s, panel {panel_s:.2f} s, ratio {panel_s / shell_s:.2f}")
    application.close_panel(widget)


if __name__ == "__main__":
    main(*sys.argv[1:])

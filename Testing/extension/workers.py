"""Cheap workers: the test's side of `stand_in_worker.py`, and one that needs no process."""

import io
import json
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from SegmentationUncertaintyLib.cli.main import main

SCRIPT = Path(__file__).with_name("stand_in_worker.py")


def inline_process():
    """Return a `Process` that runs the real command here, when it is first polled, to save imports."""
    from SegmentationUncertaintySlicer import process, run

    class InlineProcess(process.Process):
        def __init__(self, arguments, originals=()):
            self.step, self.crash, self._worker, self._arguments = "Starting", None, None, arguments

        def hasEnded(self):
            with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
                self.status = main(self._arguments)
            self._lines = output.getvalue().splitlines()
            return True

        @staticmethod
        def bypassed():
            return patch.object(run, "Process", process.Process)

    return InlineProcess


class StandInWorker:
    def __init__(self, exchange):
        self.exchange = exchange

    def will(self, *, result=None, output=b"", status=0, preview=None):
        """Print `output`, and deliver a copy of the folder `result` if the status is 0."""
        plan = {"result": str(result), "output": output.decode("latin-1"), "status": status}
        (self.exchange / "plan.json").write_text(json.dumps(plan | {"preview": preview and str(preview)}))

    def hold(self):
        """Stay at half way until released."""
        (self.exchange / "hold").touch()

    def release(self):
        (self.exchange / "hold").unlink(missing_ok=True)

    def handed(self, name):
        return self.exchange / "handed" / f"{name}.nrrd"

    @property
    def arguments(self):
        return json.loads((self.exchange / "arguments.json").read_bytes())

    @property
    def pid(self):
        return int((self.exchange / "pid").read_text())

    def is_alive(self):
        """Say whether it is still at work. Afterwards it may stay warm."""
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(self.pid)], capture_output=True, text=True)
        return state.stdout.strip()[:1] not in ("", "Z") and not (self.exchange / "done").exists()

"""The test's side of `stand_in_worker.py`."""

import json
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).with_name("stand_in_worker.py")


class StandInWorker:
    def __init__(self, exchange):
        self.exchange = exchange

    def will(self, *, result=None, output=b"", status=0):
        """Print `output`, and deliver a copy of the folder `result` if the status is 0."""
        plan = {"result": str(result), "output": output.decode("latin-1"), "status": status}
        (self.exchange / "plan.json").write_text(json.dumps(plan))

    def hold(self):
        """Stay at half way until released."""
        (self.exchange / "hold").touch()

    def release(self):
        (self.exchange / "hold").unlink(missing_ok=True)

    def handed(self, name):
        return self.exchange / "handed" / f"{name}.nrrd"

    @property
    def arguments(self):
        return json.loads((self.exchange / "handed" / "job.json").read_bytes())["arguments"]

    @property
    def pid(self):
        return int((self.exchange / "pid").read_text())

    def is_alive(self):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(self.pid)], capture_output=True, text=True)
        return state.stdout.strip()[:1] not in ("", "Z")

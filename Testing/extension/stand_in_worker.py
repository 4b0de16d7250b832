"""Runs in the worker's place: keeps a copy of what it was handed, and follows the test's `plan.json`."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

job, exchange = Path(sys.argv[1]), Path(os.environ["STAND_IN_EXCHANGE"])
plan = json.loads((exchange / "plan.json").read_bytes())
shutil.rmtree(exchange / "handed", ignore_errors=True)
shutil.copytree(job.parent, exchange / "handed")
(exchange / "pid").write_text(str(os.getpid()))
if plan["preview"]:
    Path(plan["preview"]).replace(job.parent / "preview.seg.nrrd")
print("progress 0.500 Sampling")
while (exchange / "hold").exists():
    time.sleep(0.02)
sys.stderr.buffer.write(plan["output"].encode("latin-1"))
if plan["status"] == 0:
    shutil.copytree(plan["result"], job.parent / "result")
sys.exit(plan["status"])

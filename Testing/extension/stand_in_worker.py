"""The worker, with a command that keeps a copy of what it was handed and follows the test's `plan.json`."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT), str(ROOT / "SegmentationUncertainty")]


def run(arguments, originals):
    exchange = Path(os.environ["STAND_IN_EXCHANGE"])
    plan = json.loads((exchange / "plan.json").read_bytes())
    out = next((Path(word.removeprefix("--out=")) for word in arguments if word.startswith("--out=")), None)
    shutil.rmtree(exchange / "handed", ignore_errors=True)
    if out:
        shutil.copytree(out.parent, exchange / "handed")
    (exchange / "arguments.json").write_text(json.dumps(arguments))
    (exchange / "done").unlink(missing_ok=True)
    (exchange / "pid").write_text(str(os.getpid()))
    if plan["preview"]:
        Path(plan["preview"]).replace(out.parent / "preview.seg.nrrd")
    print("progress 0.500 Sampling")
    while (exchange / "hold").exists():
        time.sleep(0.02)
    sys.stderr.buffer.write(plan["output"].encode("latin-1"))
    if plan["status"] > 2:
        os._exit(plan["status"])
    if plan["status"] == 0 and out:
        shutil.copytree(plan["result"], out)
    (exchange / "done").touch()
    return plan["status"]


if __name__ == "__main__":
    from SegmentationUncertaintySlicer import worker

    from SegmentationUncertaintyLib.io.child import script

    worker.run = run
    script.main()

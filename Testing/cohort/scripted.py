"""An analysis that costs nothing: a case's `flair.nii` is a script of JSON that says what happens."""

import csv
import ctypes
import gzip
import json
import os
import signal
import time
from types import SimpleNamespace

from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.summary import (
    IntervalBasis,
    Measurement,
    Provenance,
    Quality,
    Summary,
    Verdict,
)

# As many as a heart has with height and weight.
MEASUREMENTS = 18
WAIT_LIMIT_S = 120


def write_cases(source, **scripts):
    for name, script in scripts.items():
        (source / name).mkdir(parents=True, exist_ok=True)
        (source / name / "flair.nii").write_text(json.dumps(script))
    return source


def analyse(*, flair, out, overwrite, seed, post_operative, **options):
    script = json.loads(flair.read_text())
    with flair.with_name("runs.log").open("a") as log:
        print(os.getpid(), os.getppid(), file=log)
    print("Noise from a library.")
    _misbehave(script.get("fault"), flair.parent)
    risk, volume = script.get("risk", 0.1), script.get("volume", 10) + seed
    bounds = {"unit": "mL", "lower": 0, "upper": 99, "level": options["level"], "calibrated": False}
    summary = Summary(
        study="brain",
        phases=[None],
        structures=[],
        measurements=[
            Measurement(f"part{part}", None, "volume", value=volume, **bounds) for part in range(MEASUREMENTS)
        ],
        provenance=Provenance(
            conditions=Conditions(study="brain", method="crf", model=None, inputs=[], settings={})
        ),
        intervals=IntervalBasis(None, "they are made up"),
        qc=Quality(
            verdict=Verdict.PASS if risk < 0.2 else Verdict.REVIEW,
            risk=risk,
            priority=script.get("priority", risk),
            expected_dice=0.9,
            risk_fitted=True,
            flags=[Flag("post_operative", "After surgery.", Severity.REVIEW)] if post_operative else [],
            structures=[],
        ),
    )
    with staged(out, Output.RESULT, overwrite=overwrite) as folder:
        (folder / "segmentation.seg.nrrd").write_bytes(b"header\n\n" + gzip.compress(f"{volume} mL".encode()))
        (folder / "report.html").write_text("report")
        (folder / "result.json").write_text(summary.to_json())
    return SimpleNamespace(summary=summary, slices=[], prediction=SimpleNamespace(phases={}))


def _misbehave(fault, case):
    if fault == "refuse":
        raise InputError("The scan is blank.")
    if fault == "bug":
        raise ZeroDivisionError("division by zero")
    if fault == "no package":
        raise MissingPackageError("Install it.")
    if fault == "crash":
        os.write(2, b"Not enough memory \xff\n")
        os._exit(3)
    if fault == "hang":
        # As a hang in compiled code does, this keeps the interpreter lock.
        ctypes.PyDLL(None).sleep(1000) if os.name == "posix" else time.sleep(1000)
    if fault == "kill worker":
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(1000)
    if fault == "stall once" and len(runs(case)) == 1:
        time.sleep(1000)


def runs(case):
    """Return the ids of the process and of its parent, for each time that the case was begun."""
    log = case / "runs.log"
    return [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []


def wait_for(condition):
    deadline = time.monotonic() + WAIT_LIMIT_S
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))

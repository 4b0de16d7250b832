"""Timing whole processes, on Linux. It loads nothing large: a child's peak memory includes its parent's."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from SegmentationUncertaintyLib.workflows.cohort.workers import ONE_THREAD

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
BRAIN_FOLDER = DATA / "brain-full" / "Brats18_CBICA_ASG_1"
BRAIN_FILES = {name: BRAIN_FOLDER / f"{name}.nii.gz" for name in ("t1", "t1c", "t2", "flair")}
BRAIN_LABELS = BRAIN_FOLDER / "seg.nii.gz"
HEART_FOLDER = DATA / "cardiac" / "patient001"
HEART_FILES = {phase: HEART_FOLDER / f"{phase}.nii.gz" for phase in ("ed", "es")}
CINE_FOLDER = DATA / "cine-dicom"


class Cost(NamedTuple):
    """`peak_gb` is the resident memory of the largest process."""

    seconds: float
    peak_gb: float
    printed: str


def run(words, checkout=ROOT, environment=None):
    """Run a program on a checkout's code, with no limit on threads but those of `environment`."""
    inherited = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    environment = inherited | {"PYTHONPATH": str(checkout)} | (environment or {})
    with TemporaryFile() as errors:
        start = time.perf_counter()
        words = list(map(str, words))
        with subprocess.Popen(
            words, cwd=checkout, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{words} failed:\n{printed}{errors.read().decode(errors='replace')}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e9, printed)


def python(*words, **where):
    return run([sys.executable, *words], **where)


def avx2_only(folder):
    """Return the environment in which a program runs as on a processor without AVX-512 and VNNI."""
    library, source = folder / "avx2_only.so", Path(__file__).with_name("avx2_only.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library)}


def can_hide_vnni():
    described = Path("/proc/cpuinfo")
    flags = described.read_text() if described.exists() and shutil.which("cc") else ""
    return "cpuid_fault" in flags and "vnni" in flags


def write_hearts(path, count):
    """Write a cohort's table. It spreads over the diagnoses, and repeats patients if it must."""
    patients = sorted((DATA / "cardiac").glob("patient*"))
    chosen = patients[:: max(len(patients) // count, 1)]
    folders = (chosen[number % len(chosen)] for number in range(count))
    rows = (f"heart{number},{case}/ed.nii.gz,{case}/es.nii.gz\n" for number, case in enumerate(folders))
    path.write_text("case,ed,es\n" + "".join(rows), "utf-8")
    return path


@contextmanager
def busy_processes(count):
    with ExitStack() as stack:
        for _ in range(count):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def machine():
    described = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", described)
    instructions = "with VNNI" if "vnni" in described else "without VNNI"
    return f"{len(os.sched_getaffinity(0))} cores of {name[1] if name else 'a processor'}, {instructions}"

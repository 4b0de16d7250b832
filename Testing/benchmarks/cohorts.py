"""Measure cohorts.

python -m Testing.benchmarks.cohorts [acdc] [workers] [scale] [--cases N] [--large N] [--real]

acdc     hearts and broken cases: against one command each, and killed and resumed in the shell and in batch
workers  two workers against one, and two independent cohorts against one; needs two free cores
scale    --large cases against a tenth of them, and resuming; scripted cases unless --real
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import psutil

from SegmentationUncertaintyLib.cases.finder import find_cases
from SegmentationUncertaintyLib.results.tables import write_table
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from Testing.cohort.scripted import table, write_cases
from Testing.conftest import SHARED_DATA
from Testing.extension.batch_script import SCRIPT, SLICER

COMMAND = [sys.executable, "-m", "SegmentationUncertaintyLib"]
BATCH = [sys.executable, "-c", SLICER, SCRIPT]
SINGLE_RUNS = 10
SCRIPTED_COHORT = """
import sys
from SegmentationUncertaintyLib import run_cohort
from Testing.cohort.scripted import analyse
workers = int(sys.argv[3]) or None
cohort = run_cohort("brain", sys.argv[1], out=sys.argv[2], analysis=analyse, method="crf", workers=workers)
assert not cohort.failed
"""
TABLES = ("cohort.csv", "measurements.csv")
SAMPLE_EVERY_S = 0.1


class Cost(NamedTuple):
    """Of a command with all its descendants, sampled. `peak_mb` is their summed resident memory."""

    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} CPU-s, {self.peak_mb:.0f} MB"


def cost(*commands, status=0):
    """Run commands side by side."""
    start, cpu_s, peak_bytes = time.perf_counter(), {}, 0
    running = [psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) for command in commands]
    while any(one.poll() is None for one in running):
        resident = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                cpu_s[process] = sum(process.cpu_times()[:2])
                resident += process.memory_info().rss
        peak_bytes = max(peak_bytes, resident)
        time.sleep(SAMPLE_EVERY_S)
    assert [one.returncode for one in running] == [status] * len(running)
    return Cost(time.perf_counter() - start, sum(cpu_s.values()), peak_bytes / 2**20)


def hearts(count):
    """Spread over the diagnoses, and repeat the patients if there are too few."""
    cases = find_cases(CARDIAC, SHARED_DATA / "cardiac")
    chosen = islice(cycle(cases[:: max(len(cases) // count, 1)]), count)
    return [{"case": f"{number:04} {case.name}", **case.inputs} for number, case in enumerate(chosen)]


def saved(path, rows):
    write_table(path, rows, ["case", "ed", "es"])
    return path


def cohort(source, out, workers=0):
    return [*COMMAND, "cohort", "cardiac", source, "--out", out, *(["--workers", workers] if workers else [])]


def workers(folder, arguments):
    rows = hearts(arguments.cases)
    one, two = (
        cost(cohort(saved(folder / "all.csv", rows), folder / f"w{count}", count)) for count in (1, 2)
    )
    halves = (cohort(saved(folder / f"{half}.csv", rows[half::2]), folder / f"h{half}", 1) for half in (0, 1))
    apart = cost(*halves)
    assert all(table(folder / "w1" / name) == table(folder / "w2" / name) for name in TABLES)
    print(f"{len(rows)} hearts, equal tables. One worker: {one}. Two: {two}. Two halves apart: {apart}.")
    print(f"{one.wall_s / two.wall_s:.2f} times; the machine's limit is {one.wall_s / apart.wall_s:.2f}")


def scale(folder, arguments):
    def command(count):
        source, out = folder / f"cases{count}", folder / f"out{count}"
        if arguments.real:
            return cohort(saved(source, hearts(count)), out, arguments.workers)
        write_cases(source, **{f"case{number}": {"risk": number / count} for number in range(count)})
        return [sys.executable, "-c", SCRIPTED_COHORT, source, out, arguments.workers]

    start_up = cost(command(1))
    print(f"1 case: {start_up}")
    for count in (arguments.large // 10, arguments.large):
        line = command(count)
        whole = cost(line)
        each_ms = [1000 * (whole[field] - start_up[field]) / (count - 1) for field in (0, 1)]
        print(f"{count} cases: {whole}; each further case {each_ms[0]:.1f} ms, {each_ms[1]:.1f} CPU-ms")
    resumed = cost(line)
    print(f"Resuming {count}: {resumed}; {resumed.wall_s / whole.wall_s:.1%} of its run time")


def acdc(folder, arguments):
    rows = hearts(arguments.cases)
    ed, es = rows[0]["ed"], rows[0]["es"]
    (folder / "cut.nii.gz").write_bytes(ed.read_bytes()[: ed.stat().st_size // 2])
    (folder / "text.nii.gz").write_text("no image")
    broken = [{"case": name, "ed": folder / f"{name}.nii.gz", "es": es} for name in ("cut", "text", "absent")]
    mixed = list(rows)
    for place, row in enumerate(broken):
        mixed.insert(place * len(rows) // len(broken), row)
    source, calm = saved(folder / "mixed.csv", mixed), folder / "calm"
    undisturbed = cost(cohort(source, calm, arguments.workers), status=1)
    assert [row["case"] for row in table(calm / TABLES[0]) if row["reason"]] == [
        row["case"] for row in broken
    ]
    print(f"{len(rows)} hearts and {len(broken)} broken cases, undisturbed: {undisturbed}.")

    singles = []
    for row in rows[:: max(len(rows) // SINGLE_RUNS, 1)]:
        out = folder / row["case"]
        singles.append(cost([*COMMAND, "cardiac", "--ed", row["ed"], "--es", row["es"], "--out", out]).wall_s)
        assert table(out / TABLES[1]) == table(calm / row["case"] / TABLES[1])
    ratio = fmean(singles) * len(rows) / undisturbed.wall_s
    print(f"{len(singles)} single commands: equal numbers, {fmean(singles):.1f} s each; ratio {ratio:.2f}")

    for name, program in {"shell": COMMAND, "batch script": BATCH}.items():
        out = folder / name
        line = [*program, *cohort(source, out, arguments.workers)[len(COMMAND) :]]
        finished = killed_midway(line, out, len(rows))
        cost(line, status=1)
        assert all((out / one).read_bytes() == (calm / one).read_bytes() for one in TABLES)
        print(
            f"Through the {name}, killed after {finished} and resumed: the tables are equal, byte for byte."
        )


def killed_midway(line, out, count):
    """Return how many cases were finished. Nothing may outlive the command."""

    def finished():
        return len(list(out.glob("[!.]*/result.json")))

    with psutil.Popen(list(map(str, line)), stdout=subprocess.DEVNULL) as victim:
        while finished() < count // 2:
            assert victim.poll() is None
            time.sleep(SAMPLE_EVERY_S)
        descendants = victim.children(recursive=True)
        victim.kill()
    left = psutil.wait_procs(descendants, timeout=10)[1]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left) and finished() < count
    return finished()


def main():
    parts = {part.__name__: part for part in (acdc, workers, scale)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--cases", type=int, default=100, help="hearts for acdc and workers")
    parser.add_argument("--large", type=int, default=1000, help="cases for scale")
    parser.add_argument("--real", action="store_true", help="scale with real hearts, repeated")
    parser.add_argument("--workers", type=int, default=0, help="for acdc and scale; 0: no Dask")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy the outputs here")
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments)
            if arguments.keep:
                shutil.copytree(folder, arguments.keep / name)


if __name__ == "__main__":
    main()

"""Measure cohorts.

python -m Testing.benchmarks.cohorts [throughput] [workers] [scale] [kill] [--cases N] [--large N] [--real]

throughput  one cohort against one command per heart
workers     two workers against one, and two independent cohorts against one; needs two free cores
scale       --large cases against a tenth of them, and resuming; scripted cases unless --real
kill        hearts and broken cases, killed in the middle and resumed, against an undisturbed run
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
from typing import NamedTuple

import psutil

from SegmentationUncertaintyLib.cases.finder import find_cases
from SegmentationUncertaintyLib.catalogue import CARDIAC
from SegmentationUncertaintyLib.results.tables import write_table
from Testing.cohort.scripted import table, write_cases
from Testing.conftest import SHARED_DATA

COMMAND = [sys.executable, "-m", "SegmentationUncertaintyLib"]
SCRIPTED_COHORT = """
import sys
from SegmentationUncertaintyLib import run_cohort
from Testing.cohort.scripted import analyse
workers = int(sys.argv[3]) or None
cohort = run_cohort("brain", sys.argv[1], out=sys.argv[2], analysis=analyse, method="crf", workers=workers)
assert not cohort.failed
"""
TABLES = ("cohort.csv", "measurements.csv")
SAMPLE_EVERY_S = 0.2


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


def throughput(folder, arguments):
    rows = hearts(arguments.cases)
    singles = [
        cost([*COMMAND, "cardiac", "--ed", row["ed"], "--es", row["es"], "--out", folder / row["case"]])
        for row in rows
    ]
    in_turn = Cost(*(sum(one[field] for one in singles) for field in (0, 1)), max(one[2] for one in singles))
    together = cost(cohort(saved(folder / "hearts.csv", rows), folder / "out", arguments.workers))
    for row in rows:
        assert table(folder / row["case"] / TABLES[1]) == table(folder / "out" / row["case"] / TABLES[1])
    print(f"{len(rows)} hearts, equal numbers. One command each: {in_turn}. Cohort: {together}.")
    print(
        f"{in_turn.wall_s / together.wall_s:.2f} times, or {in_turn.cpu_s / together.cpu_s:.2f} in CPU time"
    )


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


def kill(folder, arguments):
    rows = hearts(arguments.cases)
    ed, es = rows[0]["ed"], rows[0]["es"]
    (folder / "cut.nii.gz").write_bytes(ed.read_bytes()[: ed.stat().st_size // 2])
    (folder / "text.nii.gz").write_text("no image")
    broken = [{"case": name, "ed": folder / f"{name}.nii.gz", "es": es} for name in ("cut", "text", "absent")]
    for place, row in enumerate(broken):
        rows.insert(place * len(rows) // len(broken), row)
    source = saved(folder / "mixed.csv", rows)
    undisturbed = cost(cohort(source, folder / "calm"), status=1)

    out = folder / "killed"
    line = list(map(str, cohort(source, out, arguments.workers)))
    with psutil.Popen(line, stdout=subprocess.DEVNULL) as victim:
        while len(list(out.glob("[!.]*/result.json"))) < arguments.cases // 2:
            assert victim.poll() is None
            time.sleep(SAMPLE_EVERY_S)
        time.sleep(SAMPLE_EVERY_S)
        descendants = victim.children(recursive=True)
        victim.kill()
    left = psutil.wait_procs(descendants, timeout=5)[1]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
    finished = len(list(out.glob("[!.]*/result.json")))
    resumed = cost(line, status=1)
    assert finished < arguments.cases
    assert all((out / name).read_bytes() == (folder / "calm" / name).read_bytes() for name in TABLES)
    assert [row["case"] for row in table(out / TABLES[0]) if row["reason"]] == [row["case"] for row in broken]
    print(f"{arguments.cases} hearts and {len(broken)} broken cases, undisturbed: {undisturbed}.")
    print(f"Killed after {finished}, and resumed: {resumed}. The tables are equal, byte for byte.")


def main():
    parts = {part.__name__: part for part in (throughput, workers, scale, kill)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--cases", type=int, default=100, help="hearts for throughput, workers and kill")
    parser.add_argument("--large", type=int, default=1000, help="cases for scale")
    parser.add_argument("--real", action="store_true", help="scale with real hearts, repeated")
    parser.add_argument("--workers", type=int, default=0, help="for throughput, scale and kill; 0: no Dask")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy the outputs here")
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments)
            if arguments.keep:
                shutil.copytree(folder, arguments.keep / name)


if __name__ == "__main__":
    main()

"""Time release 0.1.0 and this checkout in turn, and write the tables into docs/speed.md.

It needs an idle Linux machine and about five minutes. The page gives the method.
"""

import argparse
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from Testing.benchmarks.timing import (
    BRAIN_FILES,
    BRAIN_LABELS,
    CINE_FOLDER,
    HEART_FILES,
    HEART_FOLDER,
    ONE_THREAD,
    ROOT,
    busy_processes,
    machine,
    python,
    run,
    write_hearts,
)

PAGE = ROOT / "docs" / "speed.md"
START, END = "<!-- speed: start -->", "<!-- speed: end -->"
COHORT_HEARTS = 16
BUSY_PROCESSES = 3
HEADERS = {
    "release": ("Against release 0.1.0", "0.1.0", "Now", "Times as fast", "Peak memory of 0.1.0", "Now"),
    "other": ("Against other baselines", "Baseline", "Ours", "Times as fast"),
    "feature": ("Further commands and inputs", "Time", "Peak memory"),
}


def options(files):
    return [f"--{name}={path}" for name, path in files.items()]


HEART, BRAIN = ["cardiac", *options(HEART_FILES)], ["brain", *options(BRAIN_FILES)]
CINE = ["cardiac", f"--cine={CINE_FOLDER}"]


class Benchmark:
    """Each part adds rows to the tables. A `trial` only finds errors, with the least work."""

    PARTS = ("hearts", "brains", "cohort", "apply", "busy", "nnunet", "features", "sizes")

    def __init__(self, release, folder, *, trial):
        self.checkouts, self.folder = (release, ROOT), folder
        self.repeats, self.cohort_hearts = (1, 2) if trial else (2, COHORT_HEARTS)
        self.settings = {"samples": 2} if trial else {}
        self.rows = {table: [] for table in HEADERS}
        self.latest = {}

    def hearts(self):
        self.against_release("`cardiac`, from ED and ES", HEART)
        self.against_release("`cardiac`, from a DICOM cine", CINE)
        self.against_release("`cardiac --method bbb`", [*HEART, "--method=bbb"])

    def brains(self):
        self.against_release("`brain`, prepared", BRAIN)
        self.against_release("`brain`, raw", ["brain", *self.scans("raw_head")], repeats=1)

    def cohort(self):
        words = ["cohort", "cardiac", write_hearts(self.folder / "hearts.csv", self.cohort_hearts)]
        seconds = [self.command(words, checkout).seconds / self.cohort_hearts for checkout in self.checkouts]
        self.compare("release", f"`cohort` of {self.cohort_hearts} hearts, per case", *seconds, "", "")

    def apply(self):
        script = Path(__file__).with_name("second_apply.py")

        def seconds(program, checkout, study, files):
            words = [f"{name}={value}" for name, value in (files | self.settings).items()]
            printed = run([*program(checkout), script, study, *words], checkout).printed
            return float(re.findall(r"seconds ([\d.]+)", printed)[1])

        def both(place, program):
            for study, files in (("cardiac", HEART_FILES), ("brain", BRAIN_FILES)):
                times = [seconds(program, checkout, study, files) for checkout in self.checkouts]
                self.compare("release", f"A second Apply of `{study}`, {place}", *times, "", "")

        def desktop(checkout):
            module = checkout / "SegmentationUncertainty"
            return [slicer, "--no-splash", "--additional-module-paths", module, "--python-script"]

        if slicer := os.environ.get("DESKTOP_SLICER"):
            # The release needs torch, which that Slicer may lack.
            with suppress(RuntimeError):
                return both("in desktop Slicer", desktop)
        return both("on Slicer's libraries", lambda _: [sys.executable, "-P"])

    def busy(self):
        with busy_processes(BUSY_PROCESSES):
            costs = self.in_turn(HEART, [(ROOT, ONE_THREAD), (ROOT, None)], self.repeats)
        title = f"`cardiac` beside {BUSY_PROCESSES} busy processes, against itself on one thread"
        self.compare("other", title, *(cost.seconds for cost in costs))

    def nnunet(self):
        patches, seconds = map(float, python("-m", "Testing.benchmarks.nnunet_baseline").printed.split())
        title = f"`brain`, against one fold of nnU-Net: {patches:.0f} patches of {seconds:.1f} s"
        self.compare("other", title, patches * seconds, self.ours(BRAIN)[0].seconds)

    def features(self):
        brain, cine = self.ours(BRAIN)[1], self.ours(CINE)[1]
        grown = ["brain", *self.scans("large_tumour")]
        mask = ["mask", f"--image={BRAIN_FILES['flair']}", "--mask"]
        heart_masks = options(
            {f"{phase}-mask": HEART_FOLDER / f"{phase}_seg.nii.gz" for phase in HEART_FILES}
        )
        (edited,) = self.made("correction", brain).iterdir()
        self.feature("`brain --scans`, from 620 DICOM files", ["brain", "--scans", self.made("dicom_export")])
        self.feature("`brain --method unet-crf`", [*BRAIN, "--method=unet-crf"])
        self.feature("`brain --method crf`", [*BRAIN, "--method=crf"])
        self.feature("`brain --mask`, a second opinion", [*BRAIN, "--mask", BRAIN_LABELS])
        self.feature("`cardiac --ed-mask --es-mask`, a second opinion", [*HEART, *heart_masks])
        opinions = sorted(self.made("opinions").iterdir())
        self.feature("`mask --lesions`, of a tumour", [*mask, opinions[0], "--lesions"])
        self.feature("`mask`, of three opinions", [*mask, *opinions])
        self.feature("`update` of a brain, with one region corrected", ["update", brain, "--edited", edited])
        self.feature("`brain`, with the tumour grown to 300 mL", grown)
        self.feature("`change` from the first brain to that one", ["change", brain, self.ours(grown)[1]])
        self.feature("`export --dicom` of the cine", ["export", cine, "--dicom"])

    def sizes(self):
        self.feature("`brain`, at 0.5 mm", ["brain", *self.scans("fine_brain")])
        self.feature("`cardiac`, with ten times the pixels", ["cardiac", *self.scans("fine_heart")])

    def made(self, name, *arguments):
        (folder := self.folder / name).mkdir()
        python("-m", "Testing.benchmarks.inputs", name, folder, *arguments)
        return folder

    def scans(self, name):
        return options({path.stem: path for path in sorted(self.made(name).iterdir())})

    def command(self, words, checkout=ROOT, environment=None):
        out = Path(mkdtemp(dir=self.folder))
        settings = options(self.settings) if words[0] in ("brain", "cardiac", "cohort") else []
        line = ["-m", "SegmentationUncertaintyLib", *words, *settings, "--out", out]
        cost = python(*line, checkout=checkout, environment=environment)
        if checkout == ROOT:
            self.latest[tuple(words)] = cost, out
        return cost

    def ours(self, words):
        """Return a command's cost and its result folder, from an earlier row if there is one."""
        if tuple(words) not in self.latest:
            self.command(words)
        return self.latest[tuple(words)]

    def in_turn(self, words, ways, repeats):
        """Return each way's shortest time, with its highest peak of memory."""
        rounds = [[self.command(words, *way) for way in ways] for _ in range(repeats)]
        return [
            min(costs)._replace(peak_gb=max(cost.peak_gb for cost in costs))
            for costs in zip(*rounds, strict=True)
        ]

    def against_release(self, title, words, repeats=None):
        old, new = self.in_turn(words, [(checkout,) for checkout in self.checkouts], repeats or self.repeats)
        self.latest[tuple(words)] = new, self.ours(words)[1]
        self.compare("release", title, old.seconds, new.seconds, *(f"{c.peak_gb:.2f} GB" for c in (old, new)))

    def feature(self, title, words):
        cost = self.command(words)
        self.add("feature", title, f"{cost.seconds:.1f} s", f"{cost.peak_gb:.2f} GB")

    def compare(self, table, title, baseline_s, ours_s, *further):
        self.add(
            table, title, f"{baseline_s:.1f} s", f"{ours_s:.1f} s", f"{baseline_s / ours_s:.1f}", *further
        )

    def add(self, table, *cells):
        self.rows[table].append(cells)
        print(*cells, sep=" | ", flush=True)

    def text(self):
        tables = (
            "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *self.rows[table]))
            for table, header in HEADERS.items()
        )
        return "\n\n".join([START, f"Measured on {machine()}.", *tables, END])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of commit 147e38a")
    parser.add_argument("--only", nargs="+", choices=Benchmark.PARTS, help="the page then stays as it is")
    parser.add_argument("--trial", action="store_true", help="2 samples and no repeats; the page stays too")
    given, failed = parser.parse_args(), []
    with TemporaryDirectory() as folder:
        benchmark = Benchmark(given.release.resolve(), Path(folder), trial=given.trial)
        for checkout in benchmark.checkouts:
            python("-m", "compileall", "-q", "SegmentationUncertaintyLib", checkout=checkout)
        for part in given.only or Benchmark.PARTS:
            try:
                getattr(benchmark, part)()
            except RuntimeError as error:
                print(error, file=sys.stderr)
                failed.append(part)
    if not (given.only or given.trial):
        before, rest = PAGE.read_text("utf-8").split(START)
        PAGE.write_text(before + benchmark.text() + rest.split(END)[1], "utf-8")
    if failed:
        sys.exit(f"Rows are missing, since these parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

"""Time release 0.2.0 and this checkout in turn, and write the tables into docs/speed.md.

It needs an idle Linux machine and about a quarter of an hour. The page gives the method.
"""

import argparse
import csv
import json
import os
import re
import shutil
import sys
from functools import cached_property
from itertools import product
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
    avx2_only,
    busy_processes,
    can_hide_vnni,
    machine,
    python,
    run,
    write_hearts,
)

PAGE = ROOT / "docs" / "speed.md"
START, END = "<!-- speed: start -->", "<!-- speed: end -->"
COHORT_HEARTS = 16
BUSY_PROCESSES = 3
AS_IT_IS, AVX2_ONLY = "Against release 0.2.0", "The same with AVX2 only"
HEADERS = {
    **{
        title: (title, "0.2.0", "Now", "Times as fast", "Peak memory of 0.2.0", "Now")
        for title in (AS_IT_IS, AVX2_ONLY)
    },
    "interface": ("Through each interface", "Shell", "Python", "Slicer"),
    "other": ("Against other baselines", "Baseline", "Ours", "Times as fast"),
    "feature": ("Further commands and inputs", "Time", "Peak memory"),
}


def options(files):
    return [f"--{name}={path}" for name, path in files.items()]


HEART, BRAIN = ["cardiac", *options(HEART_FILES)], ["brain", *options(BRAIN_FILES)]
CINE = ["cardiac", f"--cine={CINE_FOLDER}"]
SLICER = os.environ.get("DESKTOP_SLICER")


def second_seconds(cost):
    return float(re.findall(r"seconds ([\d.]+)", cost.printed)[1])


class Benchmark:
    """Each part adds rows to the tables. A `trial` only finds errors, with the least work."""

    PARTS = (
        "hearts",
        "brains",
        "update",
        "apply",
        "nnunet",
        "cohort",
        "interfaces",
        "busy",
        "features",
        "sizes",
    )

    def __init__(self, release, folder, *, trial):
        self.checkouts, self.folder = (release, ROOT), folder
        self.repeats, self.cohort_hearts = (1, 6) if trial else (3, COHORT_HEARTS)
        self.settings = {"samples": 2} if trial else {}
        self.processors = {AS_IT_IS: {}} | ({AVX2_ONLY: avx2_only(folder)} if can_hide_vnni() else {})
        self.rows = {table: [] for table in HEADERS}
        self.results, self.shortest_s = {}, {}

    def hearts(self):
        self.against_release("`cardiac`, from ED and ES", HEART)
        self.against_release("`cardiac`, from a DICOM cine", CINE)
        self.against_release("`cardiac --method bbb`", [*HEART, "--method=bbb"])

    def brains(self):
        self.against_release("`brain`, prepared", BRAIN)
        self.against_release("`brain`, raw", ["brain", *self.scans("raw_head")])

    def update(self):
        """Each version updates a result of its own."""
        results = [self.result(BRAIN, checkout) for checkout in self.checkouts]
        words = [["update", own, "--edited", *self.made("correction", own).iterdir()] for own in results]
        self.against_release("`update` of a brain, with one region corrected", *words)

    def apply(self):
        place = "in desktop Slicer" if SLICER else "on Slicer's libraries"
        studies = {"cardiac": HEART_FILES, "brain": BRAIN_FILES}
        for (table, environment), (study, files) in product(self.processors.items(), studies.items()):
            rounds = [
                [self.in_slicer(study, files, checkout, environment) for checkout in self.checkouts]
                for _ in range(min(self.repeats, 2))
            ]
            self.compare(
                table, f"A second Apply of `{study}`, {place}", *map(min, zip(*rounds, strict=True)), "", ""
            )

    def cohort(self):
        seconds = [
            self.command(self.cohort_words, own).seconds / self.cohort_hearts for own in self.checkouts
        ]
        self.compare(AS_IT_IS, f"`cohort` of {self.cohort_hearts} hearts, per case", *seconds, "", "")

    def interfaces(self):
        brain = self.result(BRAIN)
        (edited,) = self.made("checked", brain).iterdir()
        proposed = json.loads((brain / "result.json").read_bytes())["slices_to_check"]
        checked = [own["slice"] for own in proposed]
        self.through_each(
            "Three checked slices of a brain",
            self.command(["update", brain, "--edited", edited, "--checked", *checked]).seconds,
            self.in_python("update_result", brain, edited=edited, checked=checked, out=self.new_folder()),
            self.in_slicer("brain", BRAIN_FILES | {"reference": BRAIN_LABELS}),
        )
        own = {path.stem: path for path in self.made("network").iterdir()}
        self.through_each(
            "A small nnU-Net of three folds",
            self.command(["mask", *options(own)]).seconds,
            self.in_python("analyse", "mask", **own, out=self.new_folder()),
            self.in_slicer("mask", own, desktop=None),
        )
        cohort = self.result(self.cohort_words)
        python("-m", "SegmentationUncertaintyLib", "review", "draw", cohort, self.cohort_hearts)
        with self.cohort_words[-1].open(encoding="utf-8") as table:
            for row, phase in product(csv.DictReader(table), HEART_FILES):
                (folder := cohort / "review" / "independent" / row["case"]).mkdir(parents=True, exist_ok=True)
                shutil.copy(Path(row[phase]).with_name(f"{phase}_seg.nii.gz"), folder)
        self.through_each(
            f"The estimates of {self.cohort_hearts} contoured hearts, with figures",
            python("-m", "SegmentationUncertaintyLib", "review", "estimate", cohort).seconds,
            self.in_python("estimate_means", cohort),
            None,
        )

    def busy(self):
        with busy_processes(BUSY_PROCESSES):
            costs = self.in_turn([(HEART, ROOT, ONE_THREAD), (HEART, ROOT, None)])
        title = f"`cardiac` beside {BUSY_PROCESSES} busy processes, against itself on one thread"
        self.compare("other", title, *(cost.seconds for cost in costs))

    def nnunet(self):
        for table, environment in self.processors.items():
            printed = python("-m", "Testing.benchmarks.nnunet_baseline", environment=environment).printed
            patches, seconds = map(float, printed.split())
            title = f"`brain`, against one fold of nnU-Net: {patches:.0f} patches of {seconds:.1f} s"
            ours_s = self.shortest_s.get((table, *BRAIN)) or self.command(BRAIN, ROOT, environment).seconds
            self.compare("other", title + ", with AVX2 only" * bool(environment), patches * seconds, ours_s)

    def features(self):
        brain, cine = self.result(BRAIN), self.result(CINE)
        grown = ["brain", *self.scans("large_tumour")]
        mask = ["mask", f"--image={BRAIN_FILES['flair']}", "--mask"]
        heart_masks = options(
            {f"{phase}-mask": HEART_FOLDER / f"{phase}_seg.nii.gz" for phase in HEART_FILES}
        )
        self.feature("`brain --scans`, from 620 DICOM files", ["brain", "--scans", self.made("dicom_export")])
        self.feature("`brain --method unet-crf`", [*BRAIN, "--method=unet-crf"])
        self.feature("`brain --method crf`", [*BRAIN, "--method=crf"])
        self.feature("`brain --mask`, a second opinion", [*BRAIN, "--mask", BRAIN_LABELS])
        self.feature("`cardiac --ed-mask --es-mask`, a second opinion", [*HEART, *heart_masks])
        opinions = sorted(self.made("opinions").iterdir())
        self.feature("`mask --lesions`, of a tumour", [*mask, opinions[0], "--lesions"])
        self.feature("`mask`, of three opinions", [*mask, *opinions])
        self.feature("`brain`, with the tumour grown to 300 mL", grown)
        self.feature("`change` from the first brain to that one", ["change", brain, self.result(grown)])
        self.feature("`export --dicom` of the cine", ["export", cine, "--dicom"])

    def sizes(self):
        self.feature("`brain`, at 0.5 mm", ["brain", *self.scans("fine_brain")])
        self.feature("`cardiac`, with ten times the pixels", ["cardiac", *self.scans("fine_heart")])

    @cached_property
    def cohort_words(self):
        return ["cohort", "cardiac", write_hearts(self.folder / "hearts.csv", self.cohort_hearts)]

    def new_folder(self):
        return Path(mkdtemp(dir=self.folder))

    def made(self, name, *arguments):
        folder = self.new_folder()
        python("-m", "Testing.benchmarks.inputs", name, folder, *arguments)
        return folder

    def scans(self, name):
        return options({path.stem: path for path in sorted(self.made(name).iterdir())})

    def command(self, words, checkout=ROOT, environment=None):
        out = self.new_folder()
        settings = options(self.settings) if words[0] in ("brain", "cardiac", "cohort") else []
        line = ["-m", "SegmentationUncertaintyLib", *words, *settings, "--out", out]
        cost = python(*line, checkout=checkout, environment=environment)
        self.results[checkout, *words] = out
        return cost

    def result(self, words, checkout=ROOT):
        """Return a command's result folder, from an earlier row if there is one."""
        if (checkout, *words) not in self.results:
            self.command(words, checkout)
        return self.results[checkout, *words]

    def in_python(self, function, first, **keywords):
        words = function, first, json.dumps(keywords, default=str)
        return second_seconds(python("-m", "Testing.benchmarks.second_call", *words))

    def in_slicer(self, study, files, checkout=ROOT, environment=None, desktop=SLICER):
        module, script = checkout / "SegmentationUncertainty", Path(__file__).with_name("second_apply.py")
        started = [desktop, "--no-splash", "--additional-module-paths", module, "--python-script"]
        words = [f"{name}={value}" for name, value in (files | self.settings).items()]
        program = started if desktop else [sys.executable, "-P"]
        return second_seconds(run([*program, script, study, *words], checkout, environment))

    def in_turn(self, ways):
        """Return each way's shortest time, with its highest peak of memory."""
        rounds = [[self.command(*way) for way in ways] for _ in range(self.repeats)]
        return [
            min(costs)._replace(peak_gb=max(cost.peak_gb for cost in costs))
            for costs in zip(*rounds, strict=True)
        ]

    def against_release(self, title, words, our_words=None):
        for table, environment in self.processors.items():
            old, new = self.in_turn(
                [(words, self.checkouts[0], environment), (our_words or words, ROOT, environment)]
            )
            self.shortest_s[table, *words] = new.seconds
            self.compare(table, title, old.seconds, new.seconds, *(f"{c.peak_gb:.2f} GB" for c in (old, new)))

    def through_each(self, title, *times_s):
        self.add("interface", title, *(f"{seconds:.1f} s" if seconds else "" for seconds in times_s))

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
            if self.rows[table]
        )
        return "\n\n".join([START, f"Measured on {machine()}.", *tables, END])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of commit 0f7b411")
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

"""Time every feature through every interface, in seconds on the clock. Needs an idle machine.

    python -m Testing.benchmarks.interfaces [WORD...]

The words choose among the analyses, by their titles. The shell and the panel give the shorter of two runs.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import slicer

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.images.segmentation_sources import read_segmentation
from Testing.benchmarks import inputs
from Testing.benchmarks.correction import write_top_region_corrected
from Testing.benchmarks.inputs import BRAIN_FILES, BRAIN_FOLDER, CINE_FOLDER, HEART_FILES
from Testing.extension.batch_script import SCRIPT, SLICER
from Testing.extension.desktop import application
from Testing.extension.scenes import finish, load, shown_text
from Testing.extension.visits import redraw

REPEATS = 2
ANALYSES = {
    "Brain, four sequences at 1 mm": ("brain", lambda _: BRAIN_FILES, {}),
    "Brain at 1 mm by `unet-crf`": ("brain", lambda _: BRAIN_FILES, {"method": "unet-crf"}),
    "Brain at 1 mm by `crf`": ("brain", lambda _: BRAIN_FILES, {"method": "crf"}),
    "Brain at 0.5 mm": ("brain", partial(inputs.finer, BRAIN_FILES, 2), {}),
    "Tumour of 300 mL": ("brain", inputs.large_tumour, {}),
    "Lesion of 0.5 mL, T1c with skull": ("brain", inputs.small_lesion, {}),
    "Heart, ED and ES": ("cardiac", lambda _: HEART_FILES, {}),
    "Cine of 20 phases, DICOM": ("cardiac", lambda _: {"cine": CINE_FOLDER}, {}),
    "Cine of 30 phases": ("cardiac", inputs.long_cine, {}),
    "Mask of a tumour": (
        "mask",
        lambda _: {"image": BRAIN_FILES["flair"], "mask": BRAIN_FOLDER / "seg.nii.gz"},
        {},
    ),
}


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_python(arguments):
    with redirect_stdout(io.StringIO()):
        assert main(arguments) == 0


def in_child(program, arguments):
    subprocess.run([sys.executable, *program, *arguments], check=True, capture_output=True)


def show_row(title, words, in_panel, folder):
    """Returns a result folder that the words gave."""
    doors = [
        in_python,
        partial(in_child, ["-m", "SegmentationUncertaintyLib"]),
        lambda _: in_panel(),
        partial(in_child, ["-c", SLICER, SCRIPT]),
    ]
    outs = [[tempfile.mkdtemp(dir=folder) for _ in range(runs)] for runs in (1, REPEATS, REPEATS, 1)]
    times = [
        min(seconds(partial(door, [*map(str, words), f"--out={out}"])) for out in own)
        for door, own in zip(doors, outs, strict=True)
    ]
    print(
        "", title, *(f"{one:.1f}" for one in times), f"{times[2] / times[1]:.2f}", "", sep=" | ", flush=True
    )
    return Path(outs[0][0])


def analysis_row(panel, title, folder):
    command, make, options = ANALYSES[title]
    files = make(Path(tempfile.mkdtemp(dir=folder)) / "inputs")
    slicer.mrmlScene.Clear()
    nodes = {role: path if role in ("cine", "mask") else load(path) for role, path in files.items()}

    def apply():
        panel.state.start(command, **nodes, **options)
        finish(panel)
        assert panel.state.result and not shown_text(panel.running.message)

    words = [command, *(f"--{name}={value}" for name, value in (files | options).items())]
    return show_row(title, words, apply, folder)


def brain_rows(logic, result, folder):
    edited = write_top_region_corrected(result, folder)
    segmentation = read_segmentation(edited)
    opened = [logic.openResult(result) for _ in range(REPEATS)]
    show_row("`change` of two brains", ["change", result, result], lambda: logic.compare(opened), folder)
    for one in opened:
        for segment in segmentation.segments:
            redraw(one, segment.name, segment.on_grid(segmentation.grid))
    words = ["update", result, f"--edited={edited}"]
    show_row("`update` of a brain", words, lambda: logic.update(opened.pop()), folder)


def cine_rows(logic, result, folder):
    opened = logic.openResult(result)

    def export():
        logic.exportDicom(opened, tempfile.mkdtemp(dir=folder), sources=[CINE_FOLDER])

    show_row("`export` of that cine", ["export", result, "--dicom"], export, folder)


def benchmark(words, folder):
    application.start()
    widget = application.open_panel()
    library.analyse_cardiac(**HEART_FILES, samples=2)  # So that no row pays for this process's imports.
    further = {"Brain, four sequences at 1 mm": brain_rows, "Cine of 20 phases, DICOM": cine_rows}
    print(f"{os.cpu_count()} cores\n| | Python | Shell | Panel | Batch | Panel / shell |")
    for title in ANALYSES:
        if not words or any(word in title for word in words):
            result = analysis_row(widget.panel, title, folder)
            if title in further:
                further[title](widget.logic, result, folder)
    application.close_panel(widget)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        benchmark(sys.argv[1:], Path(temporary))

"""Time sampling and whole commands against their baselines, in one run. For Linux.

    OMP_NUM_THREADS=1 taskset -c 0 python -m Testing.benchmarks.speed [crf] [unet] [sizes]

Times are processor seconds. A command's include start-up, imports, reading, writing and the report.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.crf.settings import Perturbation
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.methods.networks import NetworkSampler
from SegmentationUncertaintyLib.options import UNET_SAMPLES, Options
from SegmentationUncertaintyLib.studies.brain import GENERATIVE_CRF_SETTINGS
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.analysis import BrainScans
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.studies.cardiac.prepare import heart_stacks, prepare_heart
from SegmentationUncertaintyLib.studies.cardiac.region import find_heart
from SegmentationUncertaintyLib.unet.pytorch.network import UNet
from SegmentationUncertaintyLib.unet.sampler import opinions
from Testing.benchmarks.crf_baseline import PlainCrf
from Testing.benchmarks.crf_sampling import careful_cuts_seconds, generative_evidence, sampling_seconds, timed
from Testing.benchmarks.inputs import BRAIN_FILES, BRAIN_FOLDER, HEART_FILES, finer
from Testing.benchmarks.unet_baseline import PAPER_ARCHITECTURE, plain_networks, plain_softmaxes

# The child reports on itself: the peak that its parent is told of includes the parent's own memory.
MEASURED_COMMAND = """
import re, sys, time
from SegmentationUncertaintyLib.cli.main import main
assert main() == 0
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def command(name, files, *options):
    """Return a command's processor seconds and peak gigabytes."""
    with tempfile.TemporaryDirectory() as out:
        inputs = [f"--{option}={path}" for option, path in files.items()]
        arguments = [sys.executable, "-c", MEASURED_COMMAND, name, *inputs, *options, "--out", out]
        seconds, kilobytes = subprocess.check_output(arguments, text=True).split()[-2:]
    return float(seconds), int(kilobytes) * 1024 / 1e9


def show(title, baseline_seconds, seconds, gigabytes=None):
    memory = f"{gigabytes:.2f} GB" if gigabytes else ""
    print(
        title,
        f"{baseline_seconds:.0f} s",
        f"{seconds:.1f} s",
        f"{baseline_seconds / seconds:.1f}",
        memory,
        sep=" | ",
    )


def crf():
    plain = PlainCrf(generative_evidence(BRAIN_FOLDER), GENERATIVE_CRF_SETTINGS)
    baseline_seconds = careful_cuts_seconds(plain)
    for perturbation in Perturbation:
        show(f"CRF sampling, {perturbation}", baseline_seconds, sampling_seconds(plain, perturbation))
    for method in (method.name for method in BRAIN.methods):
        show(
            f"`brain --method {method}`", baseline_seconds, *command("brain", BRAIN_FILES, "--method", method)
        )


def plain_loop_seconds(networks, stacks, plan):
    """Scale the fastest of the plan's passes up to the full number of samples."""
    passes = [
        timed(lambda one=one: [list(plain_softmaxes(networks, stack, [one])) for stack in stacks])
        for one in plan
    ]
    return UNET_SAMPLES * min(seconds for _, seconds in passes)


def unet():
    heart = prepare_heart([read_image(path) for path in HEART_FILES.values()])
    stacks = heart_stacks(heart, None)
    for method in CARDIAC.methods:
        sampler = NetworkSampler(CARDIAC, Options(method=method.name, device="cpu"))
        networks = plain_networks(method.model_folder(sampler.options))
        plain_seconds = plain_loop_seconds(networks, stacks, opinions(sampler.ensemble, 3, 0))
        seconds = timed(lambda sampler=sampler: list(map(sampler.sample, find_heart(sampler, heart)[1])))[1]
        show(f"Heart sampling, {method.name}", plain_seconds, seconds)
    sampler = NetworkSampler(BRAIN, Options(device="cpu"))
    scans = BrainScans(prepare_brain({name: read_image(path) for name, path in BRAIN_FILES.items()}))
    networks = plain_networks(sampler.method.model_folder(sampler.options))
    stack = scans.stack(sampler.ensemble.description.inputs)
    plain_seconds = plain_loop_seconds(networks, [stack], opinions(sampler.ensemble, 2, 0))
    show("Brain sampling", plain_seconds, timed(sampler.sample, scans)[1])
    papers = UNet(PAPER_ARCHITECTURE, 1, 4).eval()
    show("`cardiac`", plain_loop_seconds([papers], stacks, [(0, 0)] * 2), *command("cardiac", HEART_FILES))


def sizes():
    """Give each command ten times the voxels, in the same field of view."""
    for name, files, factors in (
        ("brain", BRAIN_FILES, [10 ** (1 / 3)] * 3),
        ("cardiac", HEART_FILES, [1, 10**0.5, 10**0.5]),
    ):
        with tempfile.TemporaryDirectory() as folder:
            usual, large = command(name, files), command(name, finer(files, factors, Path(folder) / name))
        time_ratio, memory_ratio = np.divide(large, usual)
        print(f"{name}, ten times the voxels: time ×{time_ratio:.1f}, memory ×{memory_ratio:.1f}", large)


if __name__ == "__main__":
    parts = {"crf": crf, "unet": unet, "sizes": sizes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="all by default")
    for name in parser.parse_args().parts or parts:
        parts[name]()

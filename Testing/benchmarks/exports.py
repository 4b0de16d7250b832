"""How long choosing takes among 5,000 files, and how often the images alone tell the sequences.

python -m Testing.benchmarks.exports speed FOLDER
python -m Testing.benchmarks.exports looks CASES...
"""

import shutil
import sys
import time
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import Dataset

from SegmentationUncertaintyLib import Cine, Grid, InputError, choose_scans
from Testing.images.dicom_series import cine_series, save
from Testing.survey.protocols import SIEMENS, datasets_of

FILES = 5000
SEQUENCES = ("t1", "t1c", "t2", "flair")


@cache
def vendors_bulk():
    """Private elements before and after the image's own, and 256×256 pixels, as a scanner writes."""
    dataset = Dataset()
    for group, count in ((0x0009, 60), (0x0019, 120), (0x0021, 40), (0x0043, 100)):
        block = dataset.private_block(group, "VENDOR", create=True)
        for element in range(count):
            block.add_new(element, "LO", "0.125")
    dataset.Rows = dataset.Columns = 256
    dataset.PixelData = bytes(2 * 256 * 256)
    return dataset


def with_vendors_bulk(dataset):
    dataset.update(vendors_bulk())
    return dataset


def write_brain(folder):
    count = sum(len(datasets_of(scan)) for scan in SIEMENS)
    diffusion = SIEMENS[4]._replace(number=20, extent_mm=6 * (FILES - count))
    for scan in (*SIEMENS, diffusion):
        save(list(map(with_vendors_bulk, datasets_of(scan))), folder)


def write_heart(folder):
    """Ten stacks of 20 slices and 25 phases, all of them candidates."""
    cine = Cine(np.zeros((25, 20, 2, 2), np.int16), Grid.axial((20, 2, 2), (8, 1, 1)), np.arange(25) * 35.0)
    for number in range(1, 11):
        save(list(map(with_vendors_bulk, cine_series(cine, number, SeriesDescription="cine SA"))), folder)


def speed(root):
    for study, write in (("brain", write_brain), ("cardiac", write_heart)):
        folder = Path(root) / study
        if not folder.exists():
            write(folder)
        if not folder.with_suffix(".zip").exists():
            with zipfile.ZipFile(
                folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED, compresslevel=1
            ) as archive:
                for file in folder.iterdir():
                    archive.write(file, file.name)
        for source in (folder, folder.with_suffix(".zip")):
            wall, processor = time.perf_counter(), time.process_time()
            numbers = choose_scans(study, source).numbers
            wall, processor = time.perf_counter() - wall, time.process_time() - processor
            print(f"{source.name}: {processor:.1f} s of one core, {wall:.1f} s in all; {numbers}")


def looks(*cases):
    """Hide each case's names, and count the cases in which all that is picked is right."""
    outcomes = Counter()
    for case in map(Path, cases):
        with TemporaryDirectory() as folder:
            truth = {}
            for number, name in zip(np.random.default_rng(0).permutation(4), SEQUENCES, strict=True):
                if (case / f"{name}.nii.gz").exists():
                    truth[name] = Path(
                        shutil.copy(case / f"{name}.nii.gz", Path(folder) / f"{number}.nii.gz")
                    )
            try:
                picked = choose_scans("brain", folder).inputs
            except InputError:
                outcome = "asked"
            else:
                outcome = (
                    "right"
                    if picked == truth
                    else "some left out"
                    if picked.items() < truth.items()
                    else "wrong"
                )
        outcomes[outcome] += 1
        print(case.name, outcome, flush=True)
    print(dict(outcomes))


if __name__ == "__main__":
    {"speed": speed, "looks": looks}[sys.argv[1]](*sys.argv[2:])

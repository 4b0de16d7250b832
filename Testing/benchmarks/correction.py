"""Guided correction and `mask`: what reviewing our regions gains, and how long things take.

python -m Testing.benchmarks.correction benefit RESULT... [--plot FILE]
python -m Testing.benchmarks.correction ct FOLDER

Each RESULT is a brain or cardiac result of a labelled case in ../shared/data.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import StructureSamples
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.images.segmentation import Segment
from SegmentationUncertaintyLib.io.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.io.results.names import segmentation_file
from SegmentationUncertaintyLib.io.results.reading import read_sources
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.workflows.correction import regions as ranking
from SegmentationUncertaintyLib.workflows.correction.views import read_phases

EFFORT = 20
TARGET_EFFORT = 5
RANDOM_ORDERS = 20
CT_GRID = Grid.axial((600, 512, 512), (1.5, 0.8, 0.8))
ORGAN_RADII_MM = {"kidney": (55, 28, 25), "liver": (65, 70, 85)}
BENCHMARK_BRAIN = Path(__file__).resolve().parents[3] / "shared" / "data" / "brain-full"


def references(result, phases):
    """Return the reference mask of each structure and phase."""
    folder = next(iter(read_sources(result).values())).parent
    values = study_named(read_summary(result).study).labels
    masks = {}
    for phase, samples in phases.items():
        labels = read_image(folder / (f"{phase}_seg.nii.gz" if phase else "seg.nii.gz")).voxels
        masks |= {(name, phase): np.isin(labels, values[name]) for name in samples.structures}
    return masks


def within_ball(points_mm, centre_mm):
    return np.square(points_mm - centre_mm).sum(axis=1) <= ranking.RADIUS_MM**2


def remaining_share(errors_mm, visits):
    """Return the share of wrong voxels left after each visit, which corrects one structure in one ball."""
    errors_mm = dict(errors_mm)
    left = [sum(map(len, errors_mm.values()))]
    for part, centre_mm in visits[:EFFORT]:
        errors_mm[part] = errors_mm[part][~within_ball(errors_mm[part], centre_mm)]
        left.append(sum(map(len, errors_mm.values())))
    return np.pad(left, (0, EFFORT + 1 - len(left)), mode="edge") / left[0]


def random_visits(boundaries_mm, random):
    """Draw places evenly along all boundaries, never one that has been reviewed already."""
    parts, points_mm = list(boundaries_mm), np.vstack(list(boundaries_mm.values()))
    owners = np.repeat(range(len(parts)), [len(boundarie_mm) for boundarie_mm in boundaries_mm.values()])
    visits = []
    while len(visits) < EFFORT and len(owners):
        drawn = random.integers(len(owners))
        visits.append((parts[owners[drawn]], points_mm[drawn]))
        kept = ~(within_ball(points_mm, points_mm[drawn]) & (owners == owners[drawn]))
        points_mm, owners = points_mm[kept], owners[kept]
    return visits


def ranked_visits(phases):
    return [
        ((rank_region.structure, rank_region.phase), rank_region.position_lps_mm)
        for rank_region in ranking.rank_regions(phases)
    ]


def error_curves(result):
    phases = read_phases(result)
    truths = references(result, phases)
    errors_mm, boundaries_mm = {}, {}
    knowing = {phase: replace(samples, structures={}) for phase, samples in phases.items()}
    for (name, phase), truth in truths.items():
        grid, one = phases[phase].grid, phases[phase].structures[name]
        estimate = one.on_grid(one.estimate, grid)
        errors_mm[name, phase] = grid.to_lps_mm(np.argwhere(estimate != truth))
        boundaries_mm[name, phase] = grid.to_lps_mm(np.argwhere(estimate & ~ndimage.binary_erosion(estimate)))
        knowing[phase].structures[name] = StructureSamples.from_masks(truth[None], estimate, truth)
    random = np.random.default_rng(0)
    at_random = [
        remaining_share(errors_mm, random_visits(boundaries_mm, random)) for _ in range(RANDOM_ORDERS)
    ]
    return {
        "Random, along the boundary": np.mean(at_random, axis=0),
        "By millilitres at stake": remaining_share(errors_mm, ranked_visits(phases)),
        "Knowing the reference": remaining_share(errors_mm, ranked_visits(knowing)),
    }


def benefit(results, plot):
    cases = [error_curves(result) for result in results]
    removed = np.array([[1 - curve[TARGET_EFFORT] for curve in case.values()] for case in cases])
    print(f"Error removed by {TARGET_EFFORT} regions: {'; '.join(cases[0])}")
    for name, row in [
        *zip((result.name for result in results), removed, strict=True),
        ("mean", removed.mean(axis=0)),
    ]:
        print(f"{name:24}", *(f"{share:6.1%}" for share in row), f" ours / random {row[1] / row[0]:.2f}")
    if plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 3.4), layout="constrained")
        axes = figure.subplots()
        for order, style in zip(cases[0], ("C1--", "C0-", "k:"), strict=True):
            axes.plot(100 * np.mean([case[order] for case in cases], axis=0), style, label=order)
        axes.set(
            xlabel="Regions corrected",
            ylabel="Wrong volume that remains (%)",
            xlim=(0, EFFORT),
            ylim=(0, 100),
        )
        axes.set(xticks=range(0, EFFORT + 1, TARGET_EFFORT), title=f"Mean of {len(cases)} patients")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        figure.savefig(plot, dpi=110)


def command_cost(*arguments):
    """Return the processor seconds and the peak gigabytes of one command (Linux)."""
    command = [sys.executable, "-m", "SegmentationUncertaintyLib", *map(str, arguments), "--overwrite"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def write_corrected(result, phases, phase, is_corrected, folder):
    """Copy the reference where `is_corrected` says so of a voxel's indices, as a user would by painting."""
    samples, truths, segments = phases[phase], references(result, phases), []
    for name, part in samples.structures.items():
        mask = part.on_grid(part.estimate, samples.grid)
        wrong = np.argwhere(mask != truths[name, phase])
        mask[tuple(wrong[is_corrected(wrong)].T)] ^= True
        segments.append(Segment(name, mask, tuple(slice(0, size) for size in mask.shape)))
    write_segmentation(segments, samples.grid, folder / segmentation_file(phase))
    return folder / segmentation_file(phase)


def write_top_region_corrected(result, folder):
    phases = read_phases(result)
    region = ranking.rank_regions(phases)[0]

    def is_near(indices):
        return within_ball(phases[region.phase].grid.to_lps_mm(indices), region.position_lps_mm)

    return write_corrected(result, phases, region.phase, is_near, folder)


def ellipsoid(centre, radii_mm):
    reach = np.ceil(radii_mm / CT_GRID.spacing_mm).astype(int)
    offsets = np.ix_(
        *(np.arange(-n, n + 1) * s / r for n, s, r in zip(reach, CT_GRID.spacing_mm, radii_mm, strict=True))
    )
    box = tuple(slice(middle - n, middle + n + 1) for middle, n in zip(centre, reach, strict=True))
    return box, sum(offset**2 for offset in offsets) < 1


def write_ct(folder):
    """Simulate a noisy CT: a kidney, a liver, 93 smaller structures and five tubes of its whole length."""
    random = np.random.default_rng(0)
    labels = np.zeros(CT_GRID.shape, np.uint8)
    shapes = [
        ellipsoid((60, 256, 90), ORGAN_RADII_MM["kidney"]),
        ellipsoid((60, 256, 300), ORGAN_RADII_MM["liver"]),
    ]
    shapes += [
        ellipsoid((220 + 240 * k, 46 + 70 * j, 46 + 70 * i), random.uniform(8, 26, 3))
        for k, j, i in np.ndindex(2, 7, 7)
    ][:93]
    for value, (box, mask) in enumerate(shapes, 1):
        labels[box][mask] = value
    rows, columns = np.ogrid[:512, :512]
    for number, k in np.ndindex(5, CT_GRID.shape[0]):
        row, column = 410 + 40 * np.sin(k / 70 + number), 76 + 90 * number + 25 * np.cos(k / 90)
        tube = (rows - row) ** 2 + (columns - column) ** 2 < (14 + 6 * number) ** 2
        labels[k][tube & (labels[k] == 0)] = 96 + number
    hounsfield = np.r_[20, 100, 65, random.uniform(40, 300, 98)].astype(np.float32)
    planes = [
        ndimage.gaussian_filter(hounsfield[label], 1) + random.normal(0, 15, label.shape) for label in labels
    ]
    write_image(Image(np.array(planes, np.int16), CT_GRID), folder / "ct.nrrd")
    for name, voxels in {"kidney": labels == 1, "liver": labels == 2, "all": labels}.items():
        write_image(Image(voxels, CT_GRID), folder / f"{name}.nrrd")


def ct(folder):
    if not (folder / "all.nrrd").exists():
        folder.mkdir(parents=True, exist_ok=True)
        # In a process of its own, because a command inherits this one's peak memory.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_ct, folder).result()
    scans = [
        f"--{name}={next(BENCHMARK_BRAIN.rglob(f'{name}.nii.gz'))}" for name in study_named("brain").inputs
    ]
    runs = {"brain": ["brain", "--method=crf", *scans]} | {
        name: ["mask", "--image", folder / "ct.nrrd", "--mask", folder / f"{name}.nrrd"]
        for name in (*ORGAN_RADII_MM, "all")
    }
    for name, arguments in runs.items():
        seconds, gigabytes = command_cost(*arguments, "--out", folder / name)
        volume_ml = sum(measurement.value for measurement in read_summary(folder / name).measurements)
        print(f"{name:8}{volume_ml:6.0f} mL{seconds:6.1f} s{gigabytes:6.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("benefit", "ct"))
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    match given.measure:
        case "benefit":
            benefit(given.folders, given.plot)
        case "ct":
            ct(given.folders[0])

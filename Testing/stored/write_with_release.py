"""Write `release-0.2.0.tar.xz`: one of each thing that a user of release 0.2.0 can have stored.

All scans are phantoms. This is a program for that release, so run it in a checkout of commit 0f7b411:

    PYTHONPATH=. python path/to/write_with_release.py path/to/release-0.2.0.tar.xz

That commit holds the version of this program that wrote the archive of 0.1.0. The archives stand for what
lies on users' disks. Never write one again to make a test pass.
"""

import json
import os
import shutil
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from SegmentationUncertaintyLib.images.segmentation import Segment
from SegmentationUncertaintyLib.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.images.segmentation_sources import read_segmentation
from SegmentationUncertaintyLib.results import pictures
from SegmentationUncertaintyLib.results.result import write_result

import SegmentationUncertaintyLib as su
from SegmentationUncertaintyLib.studies.phantom import make_phantom
from Testing.builders import BALL_GRID, HEART_GRID, ball, heart_labels, write_hearts
from Testing.evaluation.test_commands import write_cases
from Testing.evaluation.test_reported import reports

# Results and cohorts note absolute paths, so they are written where the path says nothing of anybody.
SITE = Path("/tmp/site")
SAMPLES = 6
RESULTS = ("brain", "heart", "cine", "mask", "later-mask", "edited")
HEART = {"ed": "scans/ed.nrrd", "es": "scans/es.nrrd"}
TINY_MODEL = {
    "widths": (12, 12),
    "members": 1,
    "steps": 400,
    "batch_size": 4,
    "crop_px": 32,
    "pixel_mm": 2.5,
    "learning_rate": 0.06,
    "dropout_rate": 0.05,
}


def write_ball(folder, radius_mm, mask_radius_mm=None):
    folder.mkdir(parents=True)
    whole = tuple(slice(0, size) for size in BALL_GRID.shape)
    segments = [
        Segment("Läsion", ball(mask_radius_mm or radius_mm), whole, (0.2, 0.4, 0.6), identifier="Segment_7"),
        Segment("centre", ball(6), whole, (0.9, 0.1, 0.5), identifier="Segment_9"),
    ]
    voxels = sum(20 * ball(radius_mm + step_mm) for step_mm in range(-2, 3)) + 40 * ball(6)
    write_image(Image(voxels.astype(np.int16), BALL_GRID), folder / "image.nrrd")
    write_segmentation(segments, BALL_GRID, folder / "mask.seg.nrrd")
    return {"image": folder / "image.nrrd", "mask": folder / "mask.seg.nrrd"}


def write_grown(result, path):
    drawn = read_segmentation(Path(result) / "segmentation.seg.nrrd")
    lesion, centre = drawn.segments
    grown = lesion.on_grid(drawn.grid)
    grown[8:12, 10:14, 12:21] = True
    whole = tuple(slice(0, size) for size in grown.shape)
    write_segmentation([replace(lesion, mask=grown, box=whole), centre], drawn.grid, path)
    return path


def write_models():
    su.train("cardiac", write_hearts(Path("scratch/training"), 5), out="model", device="cpu", **TINY_MODEL)
    hearts = write_hearts(Path("scratch/hearts"), 15)
    for number in range(5):
        shutil.rmtree(hearts / f"heart{number:02}")
    # The release refuses references that equal its own contours.
    for path in hearts.glob("*/*_seg.nrrd"):
        labels = su.read_image(path)
        write_image(replace(labels, voxels=np.roll(labels.voxels, 1, axis=2)), path)
    for out, model in (("model-calibration", "model"), ("shipped-weights-calibration", None)):
        su.calibrate("cardiac", hearts, out=out, model=model, samples=SAMPLES, population="ten phantoms")
        # The plots are for people. Nothing reads them back.
        for plot in Path(out).glob("*.png"):
            plot.unlink()


def write_mask_calibrations():
    """From contours that lie 2 mm outside the masks, and from reports of 1.3 times their volume."""
    cases = {
        "contour": write_cases(Path("scratch/contoured"), 20, 0),
        "reported": reports(Path("scratch/reported"), 20, 0, 1.3),
    }
    case = write_cases(Path("scans/site"), 1, 1) / "site1-0"
    for kind, source in cases.items():
        out = Path(f"{kind}-calibration")
        su.calibrate("mask", source, out=out, samples=SAMPLES, population="twenty balls")
        su.analyse_mask(image=case / "image.nrrd", mask=case / "mask.nrrd", calibration=out, out=f"by-{kind}")
        for plot in out.glob("*.png"):
            plot.unlink()


def coarse(image):
    return image.resampled(image.grid.resized(tuple(np.rint(image.grid.extent_mm / 4).astype(int).tolist())))


def heart(cavity_mm):
    return Image(np.array([10, 200, 90, 400], np.int16)[heart_labels(cavity_mm)], HEART_GRID)


def write_results():
    sequences = {name: coarse(make_phantom().scans[name]) for name in ("flair", "t1c")}
    brain = su.analyse_brain(**sequences, method="crf", samples=SAMPLES)
    # The release keeps the prepared scans at 1 mm, which would fill the archive twice over.
    backdrops = {None: {name: coarse(scan) for name, scan in brain.prediction.backdrops[None].items()}}
    write_result(replace(brain, prediction=replace(brain.prediction, backdrops=backdrops)), Path("brain"))

    write_image(heart(27), Path(HEART["ed"]))
    write_image(heart(19), Path(HEART["es"]))
    network = {"model": "model", "calibration": "model-calibration", "samples": SAMPLES}
    su.analyse_cardiac(**HEART, **network, height_cm=180, weight_kg=80, out="heart")
    cine = sitk.JoinSeries([heart(cavity_mm).to_itk() for cavity_mm in (26, 22, 18, 21, 25)], 0, 0.16)
    sitk.WriteImage(cine, "scans/cine.nii.gz")
    su.analyse_cardiac(cine="scans/cine.nii.gz", **network, out="cine")

    su.analyse_mask(**write_ball(Path("scans/january"), 11), samples=SAMPLES, out="mask")
    su.analyse_mask(**write_ball(Path("scans/may"), 16), samples=SAMPLES, out="later-mask")
    su.update_result("mask", edited=write_grown("mask", Path("scans/grown.seg.nrrd")), out="edited")
    su.measure_change(["mask", "later-mask"], dates=["2024-01-31", "2024-05-02"], out="comparison")


def write_cohort():
    for name, radius_mm in (("accepted", 10), ("edited", 11), ("rejected", 12), ("open", 13)):
        write_ball(Path("cases") / name, radius_mm)
    write_ball(Path("cases/broken"), 9)["image"].write_bytes(b"NRRD")
    su.run_cohort("mask", "cases", out="cohort", samples=SAMPLES)
    su.accept_case("cohort", "accepted", note="Looks right")
    grown = write_grown("cohort/edited", Path("scratch/grown.seg.nrrd"))
    su.edit_case("cohort", "edited", edited=grown, note="Größer")
    su.reject_case("cohort", "rejected", note="Motion")


def write_scene():
    """Two analysed visits and their comparison, and an opened cine with a stroke that awaits an update."""
    import slicer

    from Testing.extension.desktop import application

    application.start()
    from SegmentationUncertainty import SegmentationUncertaintyLogic
    from Testing.extension.scenes import load
    from Testing.extension.visits import redraw, voxels

    widget = application.open_panel()
    logic, visits = SegmentationUncertaintyLogic(), []
    for month in ("january", "may"):
        image = load(Path(f"scans/{month}/image.nrrd").absolute(), month)
        mask = Path(f"scans/{month}/mask.seg.nrrd").absolute()
        visits.append(logic.analyse("mask", image=image, mask=mask, samples=SAMPLES))
    logic.compare(visits, dates=["2024-01-31", "2024-05-02"]).chart()
    logic.openResult(Path("cine").absolute())
    redraw(visits[1], "Segment_9", voxels(visits[1], "Segment_9") | ball(8))
    logic.show(visits[0])
    slicer.app.processEvents()
    assert slicer.mrmlScene.WriteToMRB(str(SITE / "scene.mrb"))
    application.close_panel(widget)


def write_expected():
    """Note what the release itself reads from the files that are not plain text."""
    expected = {}
    for result in RESULTS:
        counts = {
            f"{phase}/{name}": [int(structure.mask(index).sum()) for index in range(SAMPLES)]
            for phase, samples in su.read_sampled(result).phases.items()
            for name, structure in samples.structures.items()
        }
        regions = [
            [region.structure, region.phase, region.at_stake_ml] for region in su.uncertain_regions(result)
        ]
        expected[result] = {"sample_voxels": counts, "regions": regions}
    Path("expected.json").write_text(json.dumps(expected, indent=1))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    assert su.__version__ == "0.2.0"
    archive_path = Path(sys.argv[1]).absolute()
    (SITE / "scans").mkdir(parents=True)
    os.chdir(SITE)
    # Nothing reads a report back, and its pictures would be most of the archive.
    pictures.SIDE_PX = 32
    for step in (
        write_models,
        write_mask_calibrations,
        write_results,
        write_cohort,
        write_scene,
        write_expected,
    ):
        step()
    shutil.rmtree("scratch")
    with tarfile.open(archive_path, "w:xz", preset=9) as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=anonymous)

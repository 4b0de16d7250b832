"""A series' name counts for less than its header and its pixels. The scans are one real patient's."""

import numpy as np
import pytest
from pydicom import uid

from SegmentationUncertaintyLib import InputError, choose_scans, read_image
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.studies.brain.naming import guess_input
from Testing.images.dicom_series import save
from Testing.survey.protocols import GADOLINIUM, Scan, datasets_of, stand_in

T1 = ("GR", 8, 2.4)
FLAIR = Scan(1, "FLAIR", ("SE\\IR", 9000, 90, 2500))


@pytest.fixture(scope="module")
def images(real_data):
    plain, enhanced = (
        read_image(real_data / f"brain/Brats18_CBICA_ARZ_1/{name}.nii.gz") for name in ("t1", "t1c")
    )
    inside, noise = enhanced.voxels > 0, np.random.default_rng(0).rayleigh(4, plain.grid.shape)
    gain = np.median(enhanced.voxels[inside]) / np.median(plain.voxels[inside])
    voxels = {
        "plain": plain.voxels,
        "enhanced": enhanced.voxels,
        "fat": 0.03 * enhanced.voxels + noise * inside,
        "difference": (enhanced.voxels - gain * plain.voxels).clip(0),
    }
    return {name: Image(own.astype(np.int16), plain.grid) for name, own in voxels.items()}


def chosen(folder, images, *series):
    """Each series is a description, what it shows, and perhaps tags. They are numbered from 2."""
    save(datasets_of(FLAIR), folder)
    for number, (description, shown, *tags) in enumerate(series, 2):
        save(datasets_of(Scan(number, description, T1, tags=dict(*tags)), images.get(shown)), folder)
    return {
        name: int(number) for name, number in choose_scans("brain", folder).numbers.items() if name != "flair"
    }


@pytest.mark.parametrize(
    "name", ["T1 voor contrast", "T1 przed kontrastem", "T1 kontrast öncesi", "T1 prior to Gd"]
)
def test_a_name_that_is_not_understood_leaves_it_to_the_pixels(tmp_path, images, name):
    assert chosen(tmp_path / "a", images, (name, "plain")) == {"t1": 2}
    assert chosen(tmp_path / "b", images, (name, "enhanced")) == {"t1c": 2}
    with pytest.raises(InputError, match="nothing tells whether"):
        chosen(tmp_path / "c", images, (name, None))


def test_such_a_name_is_no_guess_either():
    assert [guess_input(name) for name in ("T1 voor contrast", "t1_gd_stripped")] == [None, "t1c"]


@pytest.mark.parametrize("tags", [{}, GADOLINIUM])
def test_without_fat_saturation_is_not_without_contrast(tmp_path, images, tags):
    series = ("AX T1 PRE", None), ("AX T1 POST W/O FAT SAT", None, tags)
    assert chosen(tmp_path, images, *series) == {"t1": 2, "t1c": 3}


def test_the_header_and_clear_pixels_outvote_a_name(tmp_path, images):
    assert chosen(tmp_path / "a", images, ("T1", None), ("T1 pre", None, GADOLINIUM)) == {"t1": 2, "t1c": 3}
    assert chosen(tmp_path / "b", images, ("T1 post", "plain"), ("T1 pre", "enhanced")) == {"t1": 2, "t1c": 3}


@pytest.mark.parametrize(("name", "shown"), [("FAT: Ax T1 +C", "fat"), ("SOUS", "difference")])
def test_what_shows_no_tissue_is_no_t1(tmp_path, images, name, shown):
    assert chosen(tmp_path, images, ("WATER: Ax T1 +C", "enhanced"), (name, shown)) == {"t1c": 2}


def test_of_dixons_images_in_one_series_those_in_phase_are_read(tmp_path):
    scan, same = Scan(2, "T1 mDIXON +C", T1), {"SeriesInstanceUID": uid.generate_uid()}
    for level, kind in enumerate(("F", "IP", "OP", "W"), 1):
        image = stand_in(scan._replace(number=level))
        save(datasets_of(scan, image, ImageType=["DERIVED", "PRIMARY", kind, kind], **same), tmp_path / kind)
    choice = choose_scans("brain", tmp_path)
    assert read_image(choice.inputs["t1c"]).voxels.max() == 2 and not choice.caveats

import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, SegmentationStorage, generate_uid
from scipy import ndimage

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.outlines import read_outlines

GRID = Grid.axial((12, 21, 19), (3.0, 0.7, 1.3))
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[1:4, 2:9, 3:8], LABELS[7:10, 10:18, 9:16], LABELS[8, 12:15, 11:13] = 1, 2, 3


def saved(voxels, path, grid=GRID):
    sitk.WriteImage(Image(voxels, grid).to_itk(), path)
    return path


def read(path, **options):
    found = {}
    for outline in read_outlines(path, GRID, **options)[0]:
        found[outline.structure.name] = np.zeros(GRID.shape, bool)
        found[outline.structure.name][outline.box] = outline.mask
    return found


def assert_holds(path, **values):
    found = read(path)
    assert list(found) == list(values)
    for name, own in values.items():
        np.testing.assert_array_equal(found[name], np.isin(LABELS, own), name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dataset.json", json.dumps({"labels": {"background": 0, "a": 1, "b": 2, "ignore": 9}})),
        ("dataset.json", json.dumps({"labels": {"0": "background", "1": "a", "2": "b"}})),
        ("labels.csv", "LabelValue,Name,SegmentedPropertyTypeCodeSequence.CodeValue\n1,a,1\n2,b,2\n"),
        (
            "case.csv",
            "LabelValue,Name,Color_R,Color_G,Color_B,Color_A\n0,,0,0,0,0\n1,a,9,0,0,255\n2,b,0,9,0,255",
        ),
        ("case_ColorTable.ctbl", "# Color table\n0 Background 0 0 0 0\n1 a 9 0 0 255\n2 b 0 9 0 255\n"),
    ],
)
def test_a_table_beside_a_label_map_names_it(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "case.txt").write_text("Scanned on 3 May.")
    path = saved(LABELS, tmp_path / "case.nii.gz")
    assert_holds(path, a=1, b=2, label_3=3)
    assert list(read(path, labels={"all": [1, 2, 3]})) == ["label_1", "label_2", "label_3"]


def test_the_regions_of_nnunet_overlap(tmp_path):
    (tmp_path / "dataset.json").write_text(
        json.dumps({"labels": {"background": 0, "all": [1, 2, 3], "core": 3}})
    )
    assert_holds(saved(LABELS, tmp_path / "case.nii.gz"), all=[1, 2, 3], core=3)
    np.savez(tmp_path / "case.npz", probabilities=np.float32([LABELS > 0, LABELS == 3]) * 0.9)
    assert_holds(tmp_path / "case.npz", all=[1, 2, 3], core=3)


def test_totalsegmentator_names_its_labels_within_the_file(tmp_path):
    image = nibabel.load(saved(LABELS, tmp_path / "plain.nii.gz"))
    entries = "".join(
        f'<Label Key="{key}" Red="1.0"><![CDATA[{name}]]></Label>\n'
        for key, name in enumerate(["spleen", "liver", "aorta", "brain"], 1)
    )
    xml = f'<?xml version="1.0"?> <CaretExtension><LabelTable>\n{entries}</LabelTable></CaretExtension>\n  '
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, xml.encode()))
    nibabel.save(image, tmp_path / "named.nii.gz")
    assert_holds(tmp_path / "named.nii.gz", spleen=1, liver=2, aorta=3, brain=4)


def test_a_folder_holds_one_structure_in_each_file(tmp_path):
    for value, name in enumerate(["spleen", "liver", "aorta", "brain"], 1):
        saved((value == LABELS) * np.uint8(255), tmp_path / f"{name}.nii.gz")
    (tmp_path / "statistics.json").write_text("{}")
    assert_holds(tmp_path, aorta=3, brain=4, liver=2, spleen=1)
    saved(LABELS, tmp_path / "total.nii.gz")
    with pytest.raises(InputError, match=r"total.nii.gz: it holds 3 labels"):
        read(tmp_path)
    saved(LABELS[1:], tmp_path / "other.nii.gz", Grid.axial((11, 21, 19)))
    with pytest.raises(InputError, match=r"other.nii.gz: its grid"):
        read(tmp_path)


def test_labels_that_went_through_8_bits_are_read_but_interpolated_ones_are_not(tmp_path):
    quantised = np.float32(np.rint(LABELS * (255 / 117)) * (117 / 255))
    assert_holds(saved(quantised, tmp_path / "bytes.nii.gz"), label_1=1, label_2=2, label_3=3)
    with pytest.raises(InputError, match="not whole numbers"):
        read(saved(ndimage.gaussian_filter(np.float32(LABELS), 0.3), tmp_path / "smooth.nii.gz"))


def test_probabilities_as_bytes_are_told_from_many_labels_and_from_a_scan(tmp_path):
    grid = Grid.axial((40, 40, 40))
    radius = np.linalg.norm(np.indices(grid.shape).T - [19.3, 20.1, 19.7], axis=-1)
    chance = 1 / (1 + np.exp(radius - 8))
    (outline,) = read_outlines(saved(np.uint8(np.rint(255 * chance)), tmp_path / "p.nii", grid), grid)[0]
    assert outline.mask.sum() == (radius <= 8).sum()
    assert outline.probability.sum() == pytest.approx(chance[chance > 0.02].sum(), rel=0.01)
    blocks = np.pad(np.kron(np.arange(1, 217).reshape(6, 6, 6), np.ones((4, 4, 4))), 8).astype(np.uint8)
    assert len(read_outlines(saved(blocks, tmp_path / "l.nii", grid), grid)[0]) == 216
    scan = np.uint8(np.random.default_rng(0).normal(140, 35, grid.shape).clip(0, 255) * (radius < 17))
    with pytest.raises(InputError, match="looks like a scan"):
        read_outlines(saved(scan, tmp_path / "s.nii", grid), grid)


@pytest.mark.parametrize("turned_to_ras", [False, True])
def test_the_probabilities_of_nnunet_give_its_own_labels(tmp_path, turned_to_ras):
    # The winner has under a half.
    softmax = np.where(np.arange(4)[:, None, None, None] == LABELS, 0.4, 0.2).astype(np.float32)
    np.savez_compressed(
        tmp_path / "c.npz", probabilities=softmax[..., ::-1, ::-1] if turned_to_ras else softmax
    )
    saved(LABELS, tmp_path / "c.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "a": 1, "b": 2, "c": 3}}))
    assert_holds(tmp_path / "c.npz", a=1, b=2, c=3)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"probabilities": np.zeros((2, 5, 5, 5))}, "not those of its image"),
        ({"probabilities": np.full((2, *GRID.shape), 7.0)}, "logits"),
        ({"probabilities": np.array([{}])}, "not one volume"),
        ({"other": LABELS}, "no array named"),
    ],
)
def test_other_arrays_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "c.npz", **arrays)
    with pytest.raises(InputError, match=f"c.npz: .*{cause}"):
        read(tmp_path / "c.npz")


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def saved_dicom(path, storage, **elements):
    dataset = item(SOPClassUID=storage, SOPInstanceUID=generate_uid(), **elements)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_without_its_empty_slices_and_with_a_false_thickness(tmp_path, kind):
    frames = [(value, k) for value in (1, 2, 3) for k in reversed(range(12)) if (LABELS[k] == value).any()]
    planes = np.array([LABELS[k] == value for value, k in frames])
    pixels = np.packbits(planes, bitorder="little") if kind == "BINARY" else planes * np.uint8(200)
    if kind == "LABELMAP":
        frames = frames[:-1]
        pixels = LABELS[[k for _, k in frames]]
    bits = 1 if kind == "BINARY" else 8
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.7, 1.3], SliceThickness=2.5)],
    )
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 3 * k])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=value)],
        )
        for value, k in frames
    ]
    path = saved_dicom(
        tmp_path / "seg",
        SegmentationStorage,
        Modality="SEG",
        SegmentationType=kind,
        MaximumFractionalValue=255,
        SamplesPerPixel=1,
        Rows=21,
        Columns=19,
        NumberOfFrames=len(frames),
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=bits,
        BitsStored=bits,
        PixelRepresentation=0,
        PixelData=pixels.tobytes(),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=groups,
        SegmentSequence=[
            item(SegmentNumber=number, SegmentLabel=name) for number, name in enumerate("abcd", 1)
        ],
    )
    assert_holds(path, a=1, b=2, c=3, d=4)
    assert_holds(tmp_path, a=1, b=2, c=3, d=4)


def test_the_contours_of_an_rtstruct_are_filled_less_their_holes(tmp_path):
    def rectangle(k, rows, columns):
        corners = [(k, rows[row], columns[column]) for row, column in ((0, 0), (0, 1), (1, 1), (1, 0))]
        points = GRID.to_lps_mm(corners).round(4).ravel().tolist()
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=points)

    def structure_set(*regions):
        return saved_dicom(
            tmp_path / "rt.dcm",
            RTStructureSetStorage,
            Modality="RTSTRUCT",
            StructureSetROISequence=[item(ROINumber=n, ROIName="abc"[n]) for n in range(len(regions))],
            ROIContourSequence=[
                item(ReferencedROINumber=n, ContourSequence=contours) for n, contours in enumerate(regions)
            ],
        )

    through_centres = [rectangle(k, (2, 8), (3, 7)) for k in (1, 2, 3)]
    along_edges = [rectangle(k, (9.5, 17.5), (8.5, 15.5)) for k in (7, 8, 9)]
    hole, marker = rectangle(8, (11.5, 14.5), (10.5, 12.5)), item(ContourGeometricType="POINT")
    assert_holds(structure_set(through_centres, [*along_edges, hole], [marker]), a=1, b=2)
    with pytest.raises(InputError, match=r"rt.dcm: the contours of a lie off"):
        read(structure_set([rectangle(1.5, (2, 8), (3, 7))]))

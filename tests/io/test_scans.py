import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sklearn_medcbir.io import (
    Frame,
    FrameDetails,
    Region,
    Scan,
    anatomical_order,
    locate,
    read_pictures,
    split_stacks,
)

from .files import dicom, item, noise, save, save_nifti

VOLUME = noise((5, 12, 16), -1000, 1000, np.int16)
AXIAL = [1, 0, 0, 0, 1, 0]


def write_series(folder, volume=VOLUME, prefix="", first=1, axes=AXIAL, **tags):
    """Slices 2 mm apart. Their names and numbers run against their positions."""
    tags = {"SeriesInstanceUID": "1.2", "ImageOrientationPatient": axes} | tags
    normal = np.abs(np.cross(axes[:3], axes[3:]))
    for at, pixels in enumerate(volume):
        number = first + len(volume) - 1 - at
        place = {"ImagePositionPatient": (2 * at * normal).tolist(), "InstanceNumber": number}
        save(dicom(pixels, **place, **tags), folder / f"{prefix}{number}.dcm")
    return folder


def pixels_of(scan):
    return np.array([picture.pixels for picture in read_pictures(scan.items)])


def test_a_series_and_its_nifti_give_the_same_scan(tmp_path):
    folder = write_series(tmp_path / "series")
    write_series(folder, VOLUME[:1], "scout", ImageType=["LOCALIZER"], SeriesInstanceUID="1.3")
    (folder / "notes.txt").write_text("No image.")
    for scan in Scan(folder), Scan(save_nifti(VOLUME, tmp_path / "x.nii.gz", "RAI")):
        assert_array_equal(pixels_of(scan), VOLUME)
        assert_allclose(scan.positions, [0, 2, 4, 6, 8], atol=1e-4)
        assert (scan.ordered, scan.n_stacks) == (True, 1)


def test_a_tilted_gantry_gives_the_same_positions_in_dicom_and_nifti(tmp_path):
    down = np.array([0, 0.96, -0.28])
    for at, pixels in enumerate(VOLUME):
        place = {"ImagePositionPatient": [5, 7, 9 + 2 * at], "SeriesInstanceUID": "1.2"}
        dataset = dicom(pixels, ImageOrientationPatient=[1, 0, 0, *down], **place)
        save(dataset, tmp_path / "series" / f"{at}.dcm")
    affine = np.eye(4)
    affine[:3] = np.array([[1, 0, 0], down, [0, 0, 2], [5, 7, 9]]).T * [[-1], [-1], [1]]
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, affine), tmp_path / "x.nii")
    assert_allclose(Scan(tmp_path / "x.nii").positions, Scan(tmp_path / "series").positions, 1e-5)


def test_a_folder_of_several_series_lists_them(tmp_path):
    write_series(tmp_path)
    write_series(tmp_path, VOLUME[:3], "b", SeriesInstanceUID="1.9")
    save_nifti(VOLUME, tmp_path / "x.nii")
    with pytest.raises(ValueError, match=r"(?s)3 series.*5 CT slices.*1\.2.*3 CT.*1\.9.*x\.nii"):
        Scan(tmp_path)


def test_a_folder_with_no_slices_says_so(tmp_path):
    with pytest.raises(ValueError, match="no images"):
        Scan(tmp_path)
    with pytest.raises(ValueError, match="only scout views"):
        Scan(write_series(tmp_path, ImageType=["LOCALIZER"]))


@pytest.mark.parametrize(
    "mark", [{"EchoNumbers": 2}, {"TemporalPositionIdentifier": 2}, {"AcquisitionNumber": 2}, {}]
)
def test_echoes_and_time_points_are_stacks_of_their_own(tmp_path, mark):
    write_series(tmp_path)
    write_series(tmp_path, VOLUME + 1, first=6, **mark)
    assert Scan(tmp_path).n_stacks == 2
    assert_array_equal(pixels_of(Scan(tmp_path)), VOLUME)
    assert_array_equal(pixels_of(Scan(tmp_path, stack=1)), VOLUME + 1)


def test_the_frames_of_an_enhanced_file_are_split_and_ordered(tmp_path):
    each = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -at])],
            MREchoSequence=[item(EffectiveEchoTime=10.0 * (at % 2 + 1))],
        )
        for at in range(5)
    ]
    path = save(dicom(VOLUME, PerFrameFunctionalGroupsSequence=each), tmp_path / "x.dcm")
    assert [frame.frame for frame in Scan(path).items] == [4, 2, 0]


def test_a_range_of_frames_picks_its_time_point(tmp_path):
    path = save_nifti(np.stack([VOLUME, VOLUME + 1]), tmp_path / "x.nii")
    assert_array_equal(pixels_of(Scan(path)), VOLUME)
    assert_array_equal(pixels_of(Scan(path, frames=(6, 8))), VOLUME[1:4] + 1)
    with pytest.raises(ValueError, match="frames 0 to 9"):
        Scan(path, frames=(6, 10))


def test_a_range_of_a_folder_counts_in_anatomical_order(tmp_path):
    assert_array_equal(pixels_of(Scan(write_series(tmp_path), frames=(0, 1))), VOLUME[:2])


def test_a_mask_cuts_all_slices_to_one_box(tmp_path):
    mask = np.zeros(VOLUME.shape, np.uint8)
    mask[1, 2, 3] = mask[3, 6, 9] = 1
    folder = write_series(tmp_path / "series")
    backwards = sorted(folder.iterdir())
    for scan in (
        Scan(folder, mask),
        Scan(backwards, mask[::-1]),
        Scan(VOLUME, mask),
        Scan(save_nifti(VOLUME, tmp_path / "x.nii"), save_nifti(mask, tmp_path / "m.nii", "RAS")),
        Scan(folder, save_nifti(mask, folder / "mask.nii.gz")),
    ):
        assert_array_equal(pixels_of(scan), VOLUME[[1, 3], 2:7, 3:10])


def test_a_mask_file_meets_dicom_slices_that_are_stored_turned(tmp_path):
    mask = np.zeros(VOLUME.shape, np.uint8)
    mask[1, 2:4, 3:8] = 1
    mask_path = save_nifti(mask, tmp_path / "mask.nii")
    prone = write_series(tmp_path / "prone", VOLUME[:, ::-1, ::-1], axes=[-1, 0, 0, 0, -1, 0])
    assert_array_equal(pixels_of(Scan(prone, mask_path))[0, ::-1, ::-1], VOLUME[1, 2:4, 3:8])
    each = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -at])]) for at in range(5)]
    downwards = save(dicom(VOLUME[::-1], PerFrameFunctionalGroupsSequence=each), tmp_path / "x.dcm")
    assert_array_equal(pixels_of(Scan(downwards, mask_path))[0], VOLUME[1, 2:4, 3:8])


def test_a_mask_of_another_scan_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"4 slices.*has 5"):
        Scan(write_series(tmp_path), np.ones((4, 12, 16)))


def test_pictures_in_a_folder_come_in_natural_order(tmp_path):
    for number in (10, 2, 1):
        Image.fromarray(noise((8, 8))).save(tmp_path / f"{number}.png")
    scan = Scan(tmp_path)
    assert ([frame.path.stem for frame in scan.items], scan.positions) == (["1", "2", "10"], None)


def test_the_slices_of_an_array_share_one_unit():
    volume = np.abs(VOLUME)
    volume[0, 0, 0] = -900
    assert {picture.details.unit for picture in read_pictures(Scan(volume).items)} == {"hu"}


def test_tiles_are_a_scan_without_order(tmp_path):
    path = save_nifti(VOLUME, tmp_path / "x.nii")
    tiles = [Region(Frame(path, 0), (0, left, 8, left + 8)) for left in (8, 0)]
    scan = Scan(tiles)
    assert (scan.items, scan.ordered, scan.positions) == (tiles, False, None)
    run = Scan([Region(Frame(path, at), (0, 0, 8, 8)) for at in (3, 1)])
    assert ([locate(region)[1] for region in run.items], run.ordered) == ([1, 3], True)


def test_frames_that_never_move_are_one_film_after_the_scouts():
    details = [FrameDetails(shape=(8, 8), position=3.0, number=number) for number in (2, 3, 1)]
    details.append(FrameDetails(shape=(8, 8), localizer=True))
    assert split_stacks(details) == [[2, 0, 1]]
    assert anatomical_order(details) == [3, 2, 0, 1]

import shutil

import nibabel
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from sklearn_medcbir import ImageIndex, make_retriever
from sklearn_medcbir.io import Frame, Scan, read_image
from tests.index.helpers import edit_dicom, write_table

RETRIEVER = make_retriever("hog", size=32, n_jobs=1)


def smooth_volume(seed):
    """Forty slices. Neighbours are alike, as in a body, and distant ones are not."""
    values = gaussian_filter(np.random.default_rng(seed).normal(size=(40, 32, 32)), 1.5)
    return (1000 + 3000 * values).astype(np.int16)


def write_nifti(path, slices, step=2.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([-1.0, -1.0, step, 1.0])
    nibabel.save(nibabel.Nifti1Image(slices.transpose(2, 1, 0), affine), path)
    return path


@pytest.fixture(scope="module")
def volumes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    paths = [write_nifti(folder / f"{seed}.nii", smooth_volume(seed)) for seed in range(6)]
    index = ImageIndex.build(
        folder / "x.idx", paths, RETRIEVER, labels=list("aabbcc"), patients=list("PPQQRS")
    )
    return index, paths


@pytest.mark.parametrize(
    ("part", "step", "first", "last"),
    [
        (slice(None), 2, 0, 39),
        (slice(None, None, 2), 4, 0, 38),
        (slice(None, None, -1), 2, 0, 39),
        (slice(20, None), 2, 20, 39),
        (slice(5, 12), 2, 5, 11),
    ],
)
def test_an_altered_copy_finds_its_original_in_the_right_place(
    volumes, tmp_path, part, step, first, last
):
    index, paths = volumes
    [matches] = index.search([Scan(write_nifti(tmp_path / "q.nii", smooth_volume(3)[part], step))])
    assert sorted(match.path for match in matches) == paths
    assert [match.distance for match in matches] == sorted(match.distance for match in matches)
    assert matches[0].frames == tuple(Frame(paths[3], at) for at in range(first, last + 1))
    assert matches[0].image in matches[0].frames
    assert [item.image for item in index.items(matches[0].ids)] == list(matches[0].frames)


def test_a_series_is_found_by_its_nifti_export(scans, path, files, tmp_path):
    series = Scan([file for file in files if "-02_" in file.name]).items[2:8]
    slices = np.concatenate([read_image(frame.path) for frame in series]).astype(np.int16)
    index = ImageIndex.build(path, scans, RETRIEVER)
    [[match]] = index.search([Scan(write_nifti(tmp_path / "q.nii", slices, 10))], 1)
    assert match.frames == tuple(series)


def test_a_scan_is_not_its_own_match_and_obeys_the_filters(volumes):
    index, paths = volumes

    def found(query, **options):
        return "".join(sorted(match.path.stem for match in index.search([query], **options)[0]))

    stack = index.stack(index.browse().cards[0].item.id)
    for query in (Scan(paths[0]), Scan(paths[0], frames=(3, 9)), stack[3:10]):
        assert found(query) == "12345"
        assert found(query, other_patients=True, where=["label!=c"]) == "23"
        assert found(query, other_patients=True, one_per="patient") in ("245", "345")


def test_indexed_slices_and_a_match_search_as_their_files_do(volumes):
    index, paths = volumes
    stack = index.stack(index.browse().cards[0].item.id)
    by_file, by_items = index.search([Scan(paths[0], frames=(2, 38)), stack[2:39]])
    assert [match.ids for match in by_items] == [match.ids for match in by_file]
    by_file, by_match = index.search([Scan(by_file[0].frames), by_file[0]])
    assert [match.ids for match in by_match] == [match.ids for match in by_file]


def test_a_run_stays_in_one_time_point_and_has_no_scout(scans, path, files, tmp_path):
    series = sorted((file for file in files if "-01_" in file.name), key=lambda file: file.name)
    query = [shutil.copy(file, tmp_path) for file in series]
    for number, file in enumerate(series):
        edit_dicom(file, scans / f"later-{number}.dcm", InstanceNumber=100 + number)
    edit_dicom(series[4], scans / "scout.dcm", ImageType=["A", "B", "LOCALIZER"], InstanceNumber=0)
    [matches] = ImageIndex.build(path, scans, RETRIEVER).search([Scan(query)])
    assert len(matches) == 4
    assert [frame.path for frame in matches[0].frames] == series[::-1]


def test_a_mask_meets_the_crops_of_one_structure(volumes, tmp_path):
    mask = np.zeros((40, 32, 32), np.int16)
    mask[10:20, 4:20, 4:20], mask[14:30, 20:30, 16:30] = 1, 2
    rows = []
    for seed in range(3):
        write_nifti(tmp_path / f"set/images/{seed}.nii", smooth_volume(seed))
        write_nifti(tmp_path / f"set/masks/{seed}.nii", mask)
        rows += [(f"images/{seed}.nii", "ab"[at], f"masks/{seed}.nii", at + 1) for at in (0, 1)]
    write_table(tmp_path / "set/labels.csv", rows, "file,label,mask,mask_value")
    index = ImageIndex.build(tmp_path / "x.idx", tmp_path / "set", RETRIEVER, crop=True)
    whole, paths = volumes
    query = Scan(paths[1], read_image(tmp_path / "set/masks/1.nii") == 2)
    [matches] = index.search([query])
    assert (len(matches), matches[0].path.name, matches[0].label) == (3, "1.nii", "b")
    assert [frame.frame for frame in matches[0].frames] == list(range(14, 30))
    assert matches[0].box == query.items[0].box
    with pytest.raises(ValueError, match=r"holds whole frames.*--crop"):
        whole.search([query])


def test_marks_steer_a_scan_and_their_series_do_not_come_back(volumes, tmp_path):
    index, paths = volumes
    mixed = (smooth_volume(0) + smooth_volume(1)) // 2
    query = Scan(write_nifti(tmp_path / "q.nii", mixed[10:25]))
    [plain] = index.search([query])
    assert {match.path for match in plain[:2]} == set(paths[:2])
    for at in (0, 1, 4):
        copy = Scan(shutil.copy(paths[at], tmp_path))
        assert index.search([query], like=[copy])[0][0].path == paths[at]
        assert index.search([query], unlike=[copy])[0][-1].path == paths[at]
    for mark in (plain[0], plain[0].image, Scan(plain[0].path)):
        [matches] = index.search([query], like=[mark])
        assert {match.path for match in matches} == set(paths) - {plain[0].path}
        with pytest.raises(ValueError, match="marked both"):
            index.search([query], like=[mark], unlike=plain[:1])

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from sklearn_medcbir import ImageIndex, make_retriever
from sklearn_medcbir.io import Region, Scan, read_image
from tests.index.helpers import write_table

RETRIEVER = make_retriever("hog", size=32, n_jobs=1)
ROWS, COLUMNS = np.indices((32, 32)) - 15.5
SHAPES = {
    "ring": abs(np.hypot(ROWS, COLUMNS) - 11) < 3,
    "cross": np.minimum(abs(ROWS), abs(COLUMNS)) < 3,
}


def texture(seed, side):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 2)
    return np.clip(90 + 100 * values, 0, 255).astype(np.uint8)


def near(box, expected):
    return abs(np.subtract(box, expected)).max() <= 8


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A folder of eight pictures of four patients, and where each has its ring and its cross."""
    folder, rows, boxes = tmp_path_factory.mktemp("boxes") / "photos", [], {}
    folder.mkdir()
    for at in range(8):
        pixels, path = texture(at, 128), folder / f"{at}.png"
        for name, top, left in (("ring", 8 + 10 * at, 12), ("cross", 84 - 9 * at, 76)):
            pixels[top : top + 32, left : left + 32][SHAPES[name]] = 230
            boxes[path, name] = top, left, top + 32, left + 32
            rows.append((path.name, name, f"P{at // 2}", *boxes[path, name]))
        Image.fromarray(pixels).save(path)
    write_table(folder.parent / "boxes.csv", rows, "file,label,patient,top,left,bottom,right")
    return folder, boxes


@pytest.fixture(scope="module")
def mapped(photos):
    paths = sorted(photos[0].iterdir())
    patients = [f"P{at // 2}" for at in range(8)]
    path = photos[0].with_name("regions.idx")
    return ImageIndex.build(path, paths, RETRIEVER, patients=patients, regions=True)


def test_a_box_is_found_where_nobody_drew_one(photos, mapped):
    folder, boxes = photos
    for name in SHAPES:
        query = Region(folder / "0.png", boxes[folder / "0.png", name])
        [matches] = mapped.search([query])
        assert sorted(match.path.stem for match in matches) == list("1234567")
        assert all(near(match.box, boxes[match.path, name]) for match in matches)
        [further] = mapped.search(matches[:1], other_patients=True, one_per="patient")
        assert len({matches[0].patient, *(match.patient for match in further)}) == 4
        assert all(near(match.box, boxes[match.path, name]) for match in further)


def test_marks_steer_a_box_and_their_frames_do_not_come_back(photos, mapped):
    folder, boxes = photos
    query = [Region(folder / "0.png", boxes[folder / "0.png", "ring"])]
    [first] = mapped.search(query, where=["patient!=P3"])
    cross = Region(folder / "7.png", boxes[folder / "7.png", "cross"])
    for like in (first[0], first[0].image, first[0].path):
        [matches] = mapped.search(query, like=[like], unlike=[cross])
        assert {match.path.stem for match in matches} == set("123456") - {first[0].path.stem}
        assert all(near(match.box, boxes[match.path, "ring"]) for match in matches)
    for unlike in (first[0], first[0].image, first[0].path):
        with pytest.raises(ValueError, match="marked both"):
            mapped.search(query, like=first[:1], unlike=[unlike])


def test_a_box_meets_the_crops_of_a_table(photos, tmp_path):
    folder, boxes = photos
    table = folder.with_name("boxes.csv")
    index = ImageIndex.build(tmp_path / "x.idx", folder, RETRIEVER, labels=table, crop=True)
    [matches] = index.search([Region(folder / "0.png", boxes[folder / "0.png", "cross"])], 99)
    assert [match.label for match in matches] == ["cross"] * 7 + ["ring"] * 8
    assert all(match.box == boxes[match.path, match.label] for match in matches)


def test_a_box_against_whole_frames_says_what_to_do(photos, tmp_path):
    index = ImageIndex.build(tmp_path / "x.idx", photos[0], RETRIEVER)
    with pytest.raises(ValueError, match=r"holds whole frames.*--regions.*--crop"):
        index.search([Region(photos[0] / "0.png", (0, 0, 9, 9))])


def test_a_box_outside_its_frame_says_so(photos, mapped):
    with pytest.raises(ValueError, match="reaches outside its frame of 128 rows"):
        mapped.search([Region(photos[0] / "0.png", (0, 0, 9, 129))])


def test_tiles_meet_a_picture_a_box_and_a_slide(tmp_path):
    def stained(seed):
        grey = texture(seed, 256)
        return np.dstack([grey + 60, grey // 2, grey + 50])

    (tmp_path / "slides").mkdir()
    slides = [tmp_path / "slides" / f"{seed}.png" for seed in range(3)]
    for seed, slide in enumerate(slides):
        Image.fromarray(stained(seed)).save(slide)
    index = ImageIndex.build(tmp_path / "x.idx", tmp_path / "slides", RETRIEVER, tile=64)
    cut = read_image(slides[1], color=True)[0, 64:128, 128:192]
    for query in (cut, Region(slides[1], (65, 128, 128, 192))):
        [matches] = index.search([query], one_per="series")
        assert (len(matches), matches[0].path, matches[0].box) == (
            3,
            slides[1],
            (64, 128, 128, 192),
        )
    assert {match.path for match in index.search([Scan(slides[0])])[0]} == set(slides[1:])
    Image.fromarray(np.roll(stained(2), (64, 128), (0, 1))).save(tmp_path / "shuffled.png")
    [matches] = index.search([Scan(tmp_path / "shuffled.png")])
    assert (matches[0].path, len(matches[0].ids), len(matches[0].frames)) == (slides[2], 16, 1)

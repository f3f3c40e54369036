import numpy as np
import pytest

from sklearn_medcbir import ImageIndex, make_retriever
from sklearn_medcbir.io import Frame
from tests.index.helpers import write_png, write_volume


@pytest.fixture
def index(scans, path):
    write_volume(scans / "volume.tif")
    write_png(scans / "photo.png")
    return ImageIndex.build(path, scans, "lrp", n_jobs=1)


def test_a_series_or_volume_is_one_card_that_shows_its_middle(index):
    page = index.browse()
    assert (page.n_cards, page.n_items) == (6, 42)
    assert {(item.path.name, item.frame, n) for item, n in page.cards} == {
        *((f"phantom-0{patient}_005.dcm", 0, 9) for patient in range(1, 5)),
        ("volume.tif", 2, 5),
        ("photo.png", 0, 1),
    }
    assert index.browse(start=4, count=9) == page._replace(cards=page.cards[4:])
    assert index.browse(start=6).cards == []


def test_a_card_shows_and_counts_only_what_passes(index):
    cards = index.browse(["label=neck"]).cards
    assert [(item.path.name[-7:], n) for item, n in cards] == [("002.dcm", 3)] * 4


def test_a_stack_is_in_anatomical_order(index):
    item = index.browse(["patient=phantom-02"]).cards[0].item
    assert index.item(item.id) == item
    assert item.image == Frame(item.path)
    names = [each.path.name for each in index.stack(item.id)]
    assert names == [f"phantom-02_00{number}.dcm" for number in range(9, 0, -1)]


def test_an_id_lasts_through_updates_and_is_never_reused(index, scans):
    *kept, gone = index.items([record["id"] for record in index.records()])
    revision = index.revision
    index.remove([gone])
    assert index.update(scans).added == 1
    assert index.items([item.id for item in kept]) == kept
    assert index.revision != revision
    with pytest.raises(KeyError):
        index.item(gone.id)


def test_records_and_vectors_have_one_order(index, scans, files):
    files[3].unlink()
    write_png(scans / "another.png", 5)
    index.update(scans)
    images = [Frame(record["path"], record["frame"]) for record in index.records()]
    expected = make_retriever("lrp", n_jobs=1)[0].transform(images)
    np.testing.assert_allclose(index.vectors(), expected, atol=1e-6)
    assert len(images) == 42


def test_an_item_is_searched_while_its_archive_is_offline(index, scans, files):
    [expected] = index.search(files[:1], 5, where={"unit": "hu"}, other_patients=True)
    [item] = [
        item
        for item in index.stack(index.browse(["patient=phantom-01"]).cards[0].item.id)
        if item.path == files[0]
    ]
    assert (index.offline(), index.are_current([item])) == ([], [True])
    scans.rename(scans.with_name("unplugged"))
    assert (index.offline(), index.are_current([item])) == ([scans], [False])
    [matches] = index.search([item], 5, where={"unit": "hu"}, other_patients=True)
    assert [match.id for match in matches] == [match.id for match in expected]

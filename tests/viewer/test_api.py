"""The API gives what the index and the readers give."""

import csv
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.io import Region, read_image

from .archives import MARKUP, N_PATIENTS, N_SLICES, SLIDE_SHAPE, ignore_notes, item_named, texture

pytestmark = ignore_notes
BOX = (30, 28, 60, 62)


@pytest.fixture
def client(serve, scans):
    return serve(scans)


def get(client, path, **parameters):
    return client.get(f"/api/{path}", params=parameters).raise_for_status().json()


def search(client, query, **options):
    return client.post("/api/search", json={"query": query, **options}).raise_for_status().json()


def problem(answer):
    return answer.status_code, answer.json()["kind"]


def values_of(pixels):
    values = np.frombuffer(b64decode(pixels["data"]), pixels["dtype"])
    return values.reshape(pixels["rows"], pixels["columns"], -1).squeeze()


def assert_same(answer, matches):
    assert matches
    found = [(m["id"], m["box"] and tuple(m["box"])) for m in answer["matches"]]
    assert found == [(match.id, match.box) for match in matches]
    distances = [match["distance"] for match in answer["matches"]]
    assert_allclose(distances, [match.distance for match in matches], atol=1e-4)


def test_info_and_the_description(client):
    info = get(client, "info")
    assert (info["name"], info["n_items"]) == ("scans.idx", N_PATIENTS * N_SLICES)
    assert (info["has_regions"], info["finished"], info["offline"]) == (True, True, False)
    description = get(client, "openapi.json")
    assert next(iter(description["paths"])) == "/api/info"
    assert "distance" in description["components"]["schemas"]["Match"]["properties"]


def test_a_series_is_one_card_and_filters_count(client):
    assert [card["n_items"] for card in get(client, "cards")["cards"]] == [N_SLICES] * N_PATIENTS
    page = get(client, "cards", where=["age>=60", "label=neck"], start=1)
    assert (page["n_cards"], page["n_items"], len(page["cards"])) == (2, 4, 1)
    assert get(client, "columns") == ["label", "modality", "patient", "age", "site"]
    sites = get(client, "counts", column="site", where=["age>=50"])
    assert sites["values"] == [{"value": "south", "count": 16}, {"value": "north", "count": 8}]
    assert (sites["range"], get(client, "counts", column="age")["range"]) == (None, [40, 70])
    assert get(client, "counts", column="label", contains="LUN")["n_values"] == 1


def test_a_stack_is_in_anatomical_order(client, scans):
    stack = get(client, f"items/{item_named(scans, '02_003.dcm').id}/stack")
    assert [item["position"] for item in stack["slices"]] == list(range(-10 * N_SLICES, 0, 10))
    assert {item["patient"] for item in stack["slices"]} == {"phantom-02"}


def test_pixels_are_the_files_own_values(client, scans):
    item = item_named(scans, "01_005.dcm")
    [expected] = read_image(item.path)
    assert expected.min() < -900
    assert_array_equal(values_of(get(client, f"items/{item.id}/pixels")), expected)
    assert_array_equal(
        values_of(get(client, f"items/{item.id}/pixels", box=BOX)), expected[30:60, 28:62]
    )
    assert values_of(get(client, f"items/{item.id}/pixels", shrink=4)).shape == (24, 24)


def test_a_thumbnail_takes_a_window(client, scans):
    item = item_named(scans, "01_005.dcm")
    answer = client.get(f"/api/items/{item.id}/thumbnail", params={"level": -600, "width": 1500})
    expected = np.clip((read_image(item.path)[0] + 1350) * 255 / 1500, 0, 255)
    assert np.abs(np.array(Image.open(BytesIO(answer.content))) - expected).mean() < 4


def test_thumbnails_come_together_and_fail_alone(serve, pictures):
    client = serve(pictures)
    gone, sound = (item_named(pictures, f"0{at}.png") for at in range(2))
    gone.path.unlink()
    asked = [{"item": id} for id in (gone.id, 999_999, sound.id)]
    asked.append({"item": sound.id, "box": [0, 0, 999, 999]})
    answers = client.post("/api/thumbnails", json=asked).raise_for_status().json()
    kinds = [answer["error"] and answer["error"]["kind"] for answer in answers]
    assert kinds == ["unreadable", "missing", None, "unreadable"]
    assert b64decode(answers[2]["jpeg"]) == client.get(f"/api/items/{sound.id}/thumbnail").content
    assert str(gone.path.parent) not in str(answers)


def test_searches_equal_those_of_the_index(client, scans):
    item = item_named(scans, "01_005.dcm")
    stack = scans.stack(item.id)
    for query, same in (
        ({}, item),
        ({"box": BOX}, Region(item.image, BOX)),
        ({"scan": True}, stack),
        ({"run": [stack[2].id, stack[4].id]}, stack[2:5]),
    ):
        query["item"] = item.id
        [plain] = scans.search([same], other_patients=True)
        assert_same(answer := search(client, query), plain)
        assert answer["other_patients"]
        first, second = (
            {"item": m["id"], "box": m["box"], "run": m["run"]} for m in answer["matches"][:2]
        )
        [steered] = scans.search([same], other_patients=True, like=plain[1:2], unlike=plain[:1])
        assert_same(search(client, query, like=[second], unlike=[first]), steered)


def test_options_reach_the_index(client, scans):
    item = item_named(scans, "01_005.dcm")
    options = {"k": 2, "where": ["site=north"], "one_per": "patient", "other_patients": False}
    assert_same(search(client, {"item": item.id}, **options), scans.search([item], **options)[0])


def test_an_unknown_patient_is_said_and_never_claimed_to_be_left_out(serve, pictures):
    client, query = serve(pictures), {"item": item_named(pictures, "00.png").id}
    assert search(client, query)["other_patients"] is False
    answer = client.post("/api/search", json={"query": query, "other_patients": True})
    assert problem(answer) == (422, "invalid")
    assert str(pictures.path.parent) not in answer.text


def test_files_are_searched_as_a_scan_in_anatomical_order(client, scans):
    stack = scans.stack(item_named(scans, "01_001.dcm").id)
    files = [("files", ("same name", item.path.read_bytes())) for item in stack[1::2] + stack[::2]]
    read = client.post("/api/files", files=files).json()
    assert [item["position"] for item in read["slices"]] == [item.position for item in stack]
    assert_array_equal(values_of(read["pixels"][3]), read_image(stack[3].path)[0])
    for query, same in (("{}", stack), ('{"query": {"run": [2, 4]}}', stack[2:5])):
        answer = client.post("/api/files/search", files=files, data={"search": query}).json()
        assert_same(answer, scans.search([same], other_patients=True)[0])


def test_more_than_a_thousand_files_are_taken(client, scans):
    files = [("files", (f"{at}.txt", b"No picture.")) for at in range(1001)]
    files.append(("files", ("a.dcm", item_named(scans, "01_001.dcm").path.read_bytes())))
    assert len(client.post("/api/files", files=files).json()["slices"]) == 1


def test_csv_keeps_labels_as_text(serve, pictures):
    body = {"query": {"item": item_named(pictures, "00.png").id}, "k": 11}
    answer = serve(pictures).post("/api/search", params={"format": "csv"}, json=body)
    rows = list(csv.DictReader(answer.content.decode("utf-8-sig").splitlines()))
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 12)]
    assert {row["label"] for row in rows} == {MARKUP, "'=1+1", "cyst|mass"}


def test_a_slide_is_one_frame_and_a_box_finds_its_tile(serve, slides):
    client = serve(slides)
    cards = get(client, "cards")["cards"]
    assert [card["n_items"] for card in cards] == [24, 24]
    id = cards[0]["item"]["id"]
    stack = get(client, f"items/{id}/stack")
    assert (stack["tiled"], [item["shape"] for item in stack["slices"]]) == (True, [[*SLIDE_SHAPE]])
    best = search(client, {"item": id, "box": [257, 512, 513, 768]})["matches"][0]
    assert (best["name"], best["box"]) == (cards[0]["item"]["name"], [256, 512, 512, 768])
    [other] = search(client, {"item": id, "scan": True})["matches"]
    assert other["name"] == cards[1]["item"]["name"]


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ({"box": [10, 10, 10, 20]}, {}),
        ({"box": [10, 10, 500, 20]}, {}),
        ({"box": BOX, "scan": True}, {}),
        ({"run": [10**6, 10**7]}, {}),
        ({}, {"k": 0}),
        ({}, {"other_patient": True}),
        ({}, {"where": ["height>2"]}),
        ({"item": 2**63}, {}),
    ],
)
def test_a_wrong_search_gets_a_reason_and_no_folder(client, scans, query, options):
    query = {"item": item_named(scans, "01_001.dcm").id, **query}
    answer = client.post("/api/search", json={"query": query, **options})
    assert answer.status_code == 422
    assert answer.json()["detail"]
    assert str(scans.path.parent) not in answer.text


def test_each_absence_has_its_kind(serve, pictures):
    client = serve(pictures)
    gone, changed, sound = (item_named(pictures, f"0{at}.png") for at in range(3))

    def shown(item):
        answers = [client.get(f"/api/items/{item.id}/{what}") for what in ("thumbnail", "pixels")]
        assert not any(str(item.path.parent).encode() in answer.content for answer in answers)
        [kind] = {answer.json()["kind"] if answer.is_error else None for answer in answers}
        return kind

    assert [shown(item) for item in (gone, changed, sound)] == [None] * 3
    assert problem(client.get("/api/items/999999")) == (404, "missing")
    boxed = client.post("/api/search", json={"query": {"item": sound.id, "box": [0, 0, 30, 30]}})
    assert problem(boxed) == (422, "no_regions")
    gone.path.unlink()
    Image.fromarray(texture((64, 80), 99)).save(changed.path)
    assert [shown(item) for item in (gone, changed, sound)] == ["unreadable", "changed", None]
    sound.path.parent.rename(sound.path.parent.with_name("elsewhere"))
    assert (shown(sound), get(client, "info")["offline"]) == ("offline", True)
    assert search(client, {"item": sound.id})["matches"]
    pictures.path.unlink()
    assert problem(client.get("/api/info")) == (503, "unavailable")


def test_an_index_of_vectors_is_searched_without_pictures(serve, tmp_path):
    client = serve(ImageIndex.from_vectors(tmp_path / "x.idx", [[1, 0], [0, 1], [1, 0.1]]))
    first, _, third = (card["item"]["id"] for card in get(client, "cards")["cards"])
    assert search(client, {"item": first})["matches"][0]["id"] == third
    assert problem(client.get(f"/api/items/{first}/thumbnail")) == (404, "no_pixels")


def test_clients_at_once_get_their_own_answers(client, scans):
    def work(id):
        pixels = get(client, f"items/{id}/pixels")
        return pixels, search(client, {"item": id}), search(client, {"item": id, "box": BOX})

    ids = [row["id"] for row in scans.records()][:16]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, ids)) == list(map(work, ids))


def test_vectors_from_elsewhere_show_the_images_that_they_describe(serve, scans, tmp_path):
    items = scans.items([1, 2])
    index = ImageIndex.from_vectors(tmp_path / "x.idx", np.eye(2), [item.path for item in items])
    client = serve(index)
    assert client.get("/api/cards").json()["cards"][0]["item"]["shape"] == list(items[0].shape)
    assert (
        client.get("/api/items/1/pixels").json() == serve(scans).get("/api/items/1/pixels").json()
    )

"""The guards, against a server on loopback."""

import gc
import os
import queue
import socket
import tempfile
import webbrowser

import httpx
import psutil
import pytest

from sklearn_medcbir.viewer import Viewer

from .archives import ignore_notes, item_named

pytestmark = ignore_notes


@pytest.fixture
def client(serve, scans):
    return serve(scans, upload_limit=100_000)


@pytest.fixture
def stranger(client):
    with httpx.Client(base_url=client.base_url, trust_env=False, verify=False) as stranger:
        yield stranger


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder in which the server makes its temporary files."""
    (folder := tmp_path / "private").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_it_listens_on_loopback_only(client):
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [ip for ip, port in listening if port == client.base_url.port] == ["127.0.0.1"]


def test_every_route_and_file_needs_the_token(client, stranger):
    paths = client.get("/api/openapi.json").json()["paths"]
    routes = [(method, path.format(id=1)) for path in paths for method in paths[path]]
    assert len(routes) > 8
    files = [("get", path) for path in ("/", "/js/main.js", "/api/openapi.json", "/absent")]
    for method, path in routes + files:
        for wrong in ({}, {"token": ""}, {"token": client.viewer.token[:-1]}, {"token": "é"}):
            assert stranger.request(method, path, params=wrong).status_code == 403, path


def test_the_token_comes_in_the_address_or_in_a_header(client, stranger):
    token = client.viewer.token
    assert stranger.get("/api/info", params={"token": token}).status_code == 200
    for scheme, status in (("token", 200), ("Bearer", 200), ("Basic", 403)):
        answer = stranger.get("/api/info", headers={"Authorization": f"{scheme} {token}"})
        assert answer.status_code == status


def test_each_viewer_has_its_own_token(client, serve, scans):
    other = serve(scans)
    assert other.get("/api/info", headers=client.headers).status_code == 403


def test_the_cookie_opens_the_page_but_no_data(client, stranger):
    """A browser hands a cookie to whatever listens on another port."""
    cookie = stranger.get(client.viewer.link).headers["set-cookie"]
    assert client.viewer.token not in cookie
    assert stranger.get("/").status_code == stranger.get("/js/main.js").status_code == 200
    assert client.viewer.token not in stranger.get("/").text
    assert stranger.get("/api/info").status_code == 403
    [key] = stranger.cookies.values()
    assert stranger.get("/api/info", params={"token": key}).status_code == 403


def test_the_browser_gets_a_ticket_that_works_once(client, stranger, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", (opened := queue.Queue()).put)
    client.viewer.open_browser()
    link = opened.get(timeout=60)
    assert client.viewer.token not in link
    assert stranger.get(link).next_request.url == client.viewer.link
    assert stranger.get(link).status_code == 403


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:{port}", 200),
        ("Host", "archive.invalid:{port}", 403),
        ("Host", "127.0.0.1.invalid:{port}", 403),
        ("Host", "127.0.0.1:1", 403),
        ("Host", "127.0.0.1", 403),
        ("Origin", "http://127.0.0.1:{port}", 200),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "http://archive.invalid", 403),
        ("Origin", "null", 403),
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(client, header, value, status):
    headers = {header: value.format(port=client.base_url.port)}
    for path in ("/", "/api/info"):
        answer = client.get(path, headers=headers)
        assert answer.status_code == status
        assert "access-control-allow-origin" not in answer.headers


def test_no_answer_may_be_stored_framed_or_referred(client, stranger, scans):
    picture = f"/api/items/{scans.records()[0]['id']}/thumbnail"
    for answer in (*map(client.get, ("/", picture, "/api/absent")), stranger.get("/")):
        assert answer.headers["cache-control"] == "no-store"
        assert answer.headers["referrer-policy"] == "no-referrer"
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


@pytest.mark.parametrize(
    "path", ["/%2e%2e/_guard.py", "/js/..%2f..%2f_guard.py", "/docs", "/redoc"]
)
def test_only_the_page_is_served_by_path(client, path):
    assert client.get(path).status_code == 404


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # Older Starlettes leave that to Python.
def test_an_upload_over_the_limit_is_refused_with_or_without_a_length(client, temporary):
    request = client.build_request("POST", "/api/files", files={"files": bytes(100_001)})
    body, kind = request.read(), {"Content-Type": request.headers["Content-Type"]}
    in_pieces = (body[at : at + 4096] for at in range(0, len(body), 4096))
    for content in (body, in_pieces):
        answer = client.post("/api/files", content=content, headers=kind)
        assert (answer.status_code, answer.json()["kind"]) == (413, "too_large")
    assert "content-length" not in answer.request.headers
    gc.collect()
    assert not list(temporary.iterdir())


def test_a_search_cannot_be_long_either(client):
    assert client.post("/api/search", json={"where": ["x" * 2**20]}).status_code == 413


@pytest.mark.parametrize(
    "name", ["../outside.dcm", "..\\outside.dcm", "..", "é" * 300, "a:b\t.dcm"]
)
def test_an_upload_is_not_kept_whatever_its_name(client, scans, temporary, name):
    content = item_named(scans, "01_001.dcm").path.read_bytes()
    for route in ("/api/files", "/api/files/search"):
        assert client.post(route, files={"files": (name, content)}).status_code == 200
    assert list(temporary.parent.rglob("*")) == [temporary]


def test_errors_name_an_upload_but_not_its_folder(client, scans, temporary):
    one, other = (item_named(scans, f"0{n}_001.dcm").path.read_bytes() for n in (1, 2))
    for files, words in (
        ({"cut.dcm": one[:-500]}, "cut.dcm"),
        ({"notes.txt": b"No picture."}, "notes.txt"),
        ({"a.dcm": one, "b.dcm": other}, "2 series"),
    ):
        answer = client.post("/api/files", files=[("files", file) for file in files.items()])
        assert answer.status_code == 422
        assert words in answer.text
        assert temporary.name not in answer.text
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.mhd", "NDims = 2\nDimSize = 8 8\nElementType = MET_UCHAR\nElementDataFile = {}\n"),
        (
            "a.nhdr",
            "NRRD0004\ntype: uint8\ndimension: 2\nsizes: 8 8\nencoding: raw\ndata file: {}\n",
        ),
    ],
)
def test_an_uploaded_header_reaches_only_uploaded_data(client, temporary, name, header):
    (secret := temporary / "secret.raw").write_bytes(data := bytes(range(64)))
    both = [("files", (name, header.format("a.raw").encode())), ("files", ("a.raw", data))]
    assert client.post("/api/files", files=both).status_code == 200
    for place in (secret, "../secret.raw"):
        answer = client.post("/api/files", files={"files": (name, header.format(place).encode())})
        assert answer.status_code == 422


def test_the_index_is_only_read(client, scans):
    def state():
        return scans.path.read_bytes(), scans.path.stat().st_mtime_ns, os.listdir(scans.path.parent)  # noqa: PTH208

    before, item = state(), item_named(scans, "01_001.dcm")
    for query in ({}, {"scan": True}, {"box": [20, 20, 50, 50]}):
        client.post("/api/search", json={"query": {"item": item.id, **query}}).raise_for_status()
    client.post("/api/files/search", files={"files": item.path.read_bytes()}).raise_for_status()
    assert state() == before


def test_a_port_in_use_is_named(scans):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(OSError, match=f"port {port}.*another port"):
            Viewer(scans, port=port)

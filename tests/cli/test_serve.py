import re
import signal
import subprocess
import sys

import httpx
from typer.testing import CliRunner

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.cli import app


def test_the_first_line_is_the_link_and_an_interrupt_is_no_fault(tmp_path):
    index = ImageIndex.from_vectors(tmp_path / "x.idx", [[1, 0], [0, 1]])
    command = ["-m", "sklearn_medcbir.cli", "serve", index.path, "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *command], **pipes) as server:
        try:
            link = server.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{48}", link)
            info = httpx.get(link.replace("/?", "/api/info?"), trust_env=False, timeout=60)
            assert info.json()["n_items"] == 2
            server.send_signal(signal.SIGINT)
            rest, errors = server.communicate(timeout=60)
        finally:
            server.kill()
    assert (server.returncode, rest) == (0, "")
    assert link.partition("=")[2] not in errors
    assert "Traceback" not in errors


def test_a_missing_index_is_an_error_before_any_link(tmp_path):
    result = CliRunner().invoke(app, ["serve", str(tmp_path / "absent.idx"), "--no-browser"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "absent.idx" in result.stderr


def test_without_the_extra_the_command_names_it(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "sklearn_medcbir.viewer", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    result = CliRunner().invoke(app, ["serve", str(tmp_path / "x.idx")])
    assert result.exit_code == 1
    assert "[viewer]" in result.stderr

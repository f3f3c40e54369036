"""The examples in docstrings and in the manual run as written."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from sklearn_medcbir.datasets import write_phantoms

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in PAGES if "```python" in page.read_text(encoding="utf-8")]
PACKAGES = [
    *("", ".audit", ".compose", ".datasets", ".descriptors", ".index", ".io", ".metrics"),
    *(".neighbors", ".plotting", ".regions", ".viewer"),
]
MODULES = [import_module("sklearn_medcbir" + name) for name in PACKAGES]
THINGS = [getattr(module, name) for module in MODULES for name in module.__all__]
PUBLIC = {
    f"{thing.__module__}.{thing.__name__}": thing
    for thing in THINGS
    if inspect.isclass(thing) or inspect.isfunction(thing)
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def needs(text):
    if "DeepEmbedding(" in text or 'deep"' in text:
        pytest.importorskip("transformers")


def docstrings(thing):
    members = vars(thing).values() if inspect.isclass(thing) else ()
    return "\n".join(part.__doc__ or "" for part in (thing, *filter(inspect.isfunction, members)))


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in docstrings(PUBLIC[name])])
def test_docstring(name):
    text = docstrings(PUBLIC[name])
    needs(text)
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    write_phantoms("scans", n_patients=5, n_levels=4, n_slices=2, size=64)
    namespace = {"__name__": "manual"}
    for block in blocks:
        needs(block)
        exec(compile(block, str(page), "exec"), namespace)


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"\w+", (ROOT / "docs/api.rst").read_text(encoding="utf-8")))
    assert {thing.__name__ for thing in PUBLIC.values()} <= listed

"""The packages depend on each other in one direction, and only by their public names."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_medcbir

ROOT = Path(sklearn_medcbir.__file__).parent
# A package may import only those before it.
ORDER = [
    *("utils", "io", "datasets", "scattering", "descriptors", "encoding", "neighbors", "metrics"),
    *("compose", "regions", "audit", "index", "plotting", "viewer", "cli"),
]
FILES = [path.relative_to(ROOT) for path in sorted(ROOT.glob("*/**/*.py"))]


def imports(file):
    """The parts of each name that a file imports from this library."""
    package = ".".join([ROOT.name, *file.parent.parts])
    for node in ast.walk(ast.parse((ROOT / file).read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        for library, *parts in (name.split(".") for name in names):
            if library == ROOT.name and parts and parts != ["__version__"]:
                yield parts


def home(name):
    """The package that a top-level name is, or comes from."""
    return name if name in ORDER else getattr(sklearn_medcbir, name).__module__.split(".")[1]


def test_every_package_has_its_place():
    assert {file.parts[0] for file in FILES} == set(ORDER)
    assert [path.name for path in ROOT.glob("*.py")] == ["__init__.py"]


@pytest.mark.parametrize("package", ORDER)
def test_imports_point_one_way_and_name_nothing_private(package):
    allowed = ORDER[: ORDER.index(package)]
    wrong = [
        f"{file}: {'.'.join(parts)}"
        for file in FILES
        for parts in (imports(file) if file.parts[0] == package else ())
        if home(parts[0]) != package
        and (home(parts[0]) not in allowed or any(part.startswith("_") for part in parts))
    ]
    assert not wrong


def test_only_the_index_uses_its_store():
    users = {file.parts[0] for file in FILES for parts in imports(file) if "store" in parts[1:2]}
    assert users == {"index"}


def test_sql_stands_only_in_the_store():
    sql = re.compile(r"SELECT .* FROM|INSERT .*INTO|DELETE FROM|UPDATE \S+ SET|import sqlite3")
    folders = {file.parent for file in FILES if sql.search((ROOT / file).read_text("utf-8"))}
    assert folders == {Path("index/store")}

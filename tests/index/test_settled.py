import shutil
import subprocess
import sys

import pytest

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.index import UpdateWarning
from sklearn_medcbir.index._settled import count_if_settled
from tests.index.helpers import write_png, write_table

CHANGES = {
    "new file": lambda index, files, table: write_png(files[0].parent / "new" / "a.png"),
    "changed file": lambda index, files, table: shutil.copy(files[1], files[0]),
    "deleted file": lambda index, files, table: files[0].unlink(),
    "linked folder": lambda index, files, table: (files[0].parent / "up").symlink_to(table.parent),
    "changed table": lambda index, files, table: write_table(table, [(files[0].name, "b", "c")]),
    "lost table": lambda index, files, table: table.unlink(),
    "removed image": lambda index, files, table: index.remove(files[:1]),
    "label set in Python": lambda index, files, table: index.update(files[:1], labels=["b"]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_calls_for_a_real_update(scans, path, files, change):
    table = write_table(path.with_name("t.csv"), [(file.name, "a", "") for file in files])
    index = ImageIndex.build(path, scans, "lrp", labels=table)
    assert count_if_settled(path, scans, None) == count_if_settled(path, scans, table) == 36
    assert count_if_settled(path, scans, shutil.copy2(table, path.with_name("u.csv"))) is None
    CHANGES[change](index, files, table)
    assert count_if_settled(path, scans, None) is None


def test_an_index_with_failed_files_is_not_settled(scans, path, files):
    files[0].write_bytes(b"")
    with pytest.warns(UpdateWarning):
        ImageIndex.build(path, scans, "lrp")
    assert count_if_settled(path, scans, None) is None


def test_an_unchanged_folder_and_info_need_no_scikit_learn(scans):
    ImageIndex.build(scans / "x.idx", scans, "lrp")
    program = """
import sys
from sklearn_medcbir.cli import app
app(["index", ".", "x.idx"], standalone_mode=False)
app(["info", "x.idx"], standalone_mode=False)
assert "sklearn" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=scans, text=True)
    assert "36 images. Nothing has changed." in output

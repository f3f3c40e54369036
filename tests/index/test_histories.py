"""Whatever happens to an archive, an updated index equals a fresh one and names no wrong file."""

import itertools
import os
import shutil
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from sklearn_medcbir import ImageIndex, make_retriever
from sklearn_medcbir.io import read_image
from tests.index.helpers import write_png, write_table

RETRIEVER = make_retriever("lbp", n_jobs=1)
places = st.builds("{}/{}.tif".format, st.sampled_from(["a", "b", "a/c"]), st.integers(0, 3))
picks = st.integers(0, 30)


def contents(index):
    """All that an index says of each file. Vectors tell the files apart, as no two are equal."""
    rows = zip(index.records(), index.vectors(), strict=True)
    return sorted((r["path"], r["label"] or "", r["patient"] or "", v.tobytes()) for r, v in rows)


class Histories(RuleBasedStateMachine):
    """The files are TIFFs of one size, so that only their content or their stamps differ."""

    def __init__(self):
        super().__init__()
        self.home, self.numbers = Path(mkdtemp()).resolve(), itertools.count()
        self.folder = self.home / "desk" / "scans"
        for place in ("a/0.tif", "a/1.tif", "b/0.tif"):
            self.add(place)
        self.index = self.build(self.folder.with_name("x.idx"))
        self.indexed = self.pixels_by_id()

    def teardown(self):
        shutil.rmtree(self.home)

    def build(self, path):
        with warnings.catch_warnings(action="ignore"):
            return ImageIndex.build(path, self.folder, RETRIEVER)

    def pixels_by_id(self):
        return {record["id"]: read_image(record["path"]) for record in self.index.records()}

    def files(self):
        found = os.walk(self.folder, followlinks=True)
        paths = (Path(at, name) for at, _, names in found for name in names)
        return sorted(path for path in paths if path.match("[0-9].tif"))

    def pick(self, number):
        return (files := self.files())[number % len(files)]

    def unused(self, name):
        return self.home / f"{name}-{next(self.numbers)}"

    def cleared(self, place):
        """A place for a file. Links that would lead nowhere are not the subject here."""
        for link in self.folder.rglob("link-*.tif"):
            link.unlink()
        (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / place

    @rule(place=places)
    def add(self, place):
        write_png(self.folder / place, next(self.numbers))

    @rule(number=picks)
    def edit_and_keep_the_time(self, number):
        before = (file := self.pick(number)).stat()
        write_png(file, next(self.numbers))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    @rule(number=picks)
    def delete(self, number):
        if len(self.files()) > 2:
            self.cleared(self.pick(number)).unlink()

    @rule(number=picks, place=places)
    def rename(self, number, place):
        if len(self.files()) > 2:
            self.pick(number).replace(self.cleared(place))

    @rule(first=picks, second=picks)
    def swap(self, first, second):
        first, second = self.pick(first), self.pick(second)
        if first != second:
            os.utime(second, ns=(0, first.stat().st_mtime_ns))
            spare = first.rename(self.unused("spare"))
            second.rename(first)
            spare.rename(second)

    @rule(number=picks, hard=st.booleans())
    def link_a_file(self, number, hard):
        link, file = self.folder / f"link-{next(self.numbers)}.tif", self.pick(number)
        link.hardlink_to(file) if hard else link.symlink_to(file.relative_to(self.folder))

    @rule()
    def move_a_subfolder_and_link_back(self):
        if (inner := self.folder / "b").is_dir() and not inner.is_symlink():
            inner.symlink_to(inner.rename(self.unused("drive")))

    @rule(seed=picks)
    def relabel(self, seed):
        random = np.random.default_rng(seed)
        names = [file.relative_to(self.folder).as_posix() for file in self.files()]
        rows = [(name, random.choice(["x", "y"]), f"p{random.integers(3)}") for name in names]
        write_table(self.folder / "labels.csv", rows)

    @rule(number=picks)
    def unmount_and_index_another_folder(self, number):
        """The other folder has a copy of one file, at the same place in it."""
        file, other, before = self.pick(number), self.unused("other"), contents(self.index)
        (copy := other / file.relative_to(self.folder)).parent.mkdir(parents=True)
        shutil.copy2(file, copy)
        away = self.folder.rename(self.unused("away"))
        self.folder.mkdir()
        with pytest.raises(ValueError, match="Nothing was removed"):
            self.index.update(self.folder)
        with warnings.catch_warnings(action="ignore"):
            self.index.update(other)
        self.index.remove(other)
        self.folder.rmdir()
        away.rename(self.folder)
        assert contents(self.index) == before

    @rule(archive=st.booleans(), index=st.booleans(), copy=st.booleans())
    def move(self, archive, index, copy):
        """A move between drives is a copy and a deletion."""
        (desk := self.unused("desk")).mkdir()
        if archive and copy:
            moved = shutil.copytree(self.folder, desk / "scans", symlinks=True)
            shutil.rmtree(self.folder)
            self.folder = moved
        elif archive:
            self.folder = self.folder.rename(desk / "scans")
        if index:
            self.index = ImageIndex.open(self.index.path.rename(desk / "x.idx"))

    @invariant()
    def no_match_names_another_file_and_an_update_equals_a_fresh_build(self):
        with warnings.catch_warnings(action="ignore"):
            [matches] = self.index.search([np.eye(24, dtype=np.uint8)], 99)
        for match in matches:
            with suppress(FileNotFoundError):
                match.path.stat()
                np.testing.assert_array_equal(read_image(match.path), self.indexed[match.id])
        self.index = self.build(self.index.path)
        assert contents(self.index) == contents(self.build(self.unused("fresh")))
        self.indexed = self.pixels_by_id()


TestHistories = Histories.TestCase
# Shrinking a failure would take many minutes.
TestHistories.settings = settings(max_examples=20, stateful_step_count=12, phases=[Phase.generate])

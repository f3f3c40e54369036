import pickle

import numpy as np
import pytest

from sklearn_medcbir import make_retriever
from sklearn_medcbir.datasets import (
    list_folder,
    load_folder,
    make_inventory,
    take_inventory,
    tile_hint,
)
from sklearn_medcbir.io import Frame, Region, Scan

from .folders import label_volume, mask, picture, table, volume


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("top,left,bottom,right", "2,4,10,20"),
        ("x,y,width,height", "4,2,16,8"),
        ("width,height,xmin,ymin,xmax,ymax", "32,24,4,2,20,10"),
        ("x1,y1,x2,y2", "4.7,2.2,19.1,9.5"),
        ("Left,Top,Width,Height", "4,2,16,8"),
        ("bbox_x,bbox_y,bbox_w,bbox_h", "4,2,16,8"),
    ],
)
def test_every_form_of_a_box_gives_the_same_region(tmp_path, headings, cells):
    path = picture(tmp_path / "1.png")
    table(tmp_path / "labels.csv", f"file,label,{headings}", f"1,mass,{cells}")
    assert load_folder(tmp_path, crop=True).images.tolist() == [Region(Frame(path), (2, 4, 10, 20))]


def test_each_box_has_its_own_label_and_metadata_and_its_files_patient(tmp_path):
    volume(tmp_path / "v.nii")
    picture(tmp_path / "healthy.png")
    table(
        tmp_path / "labels.csv",
        "file,frame,a,b,c,d,label,patient,mm",
        "v.nii,1,0,0,4,4,cyst,,7",
        "v.nii,0,20,28,25,33,mass,P,9",
        "v.nii,0,20,28,25,33,mass,P,9",
        "healthy.png,,,,,,normal,Q,",
    )
    columns = {"top": "a", "left": "b", "bottom": "c", "right": "d"}
    data = load_folder(tmp_path, crop=True, columns=columns)
    places = [(region.image.frame, region.box) for region in data.images]
    assert places == [(0, (20, 28, 24, 32)), (1, (0, 0, 4, 4))]
    assert (data.target.tolist(), data.groups.tolist()) == (["mass", "cyst"], ["P", "P"])
    assert data.metadata["mm"].tolist() == [9, 7]
    assert "healthy.png" in data.notes[0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("file,label", "1,x"), "table of boxes or masks"),
        (("file,x,y,w,h", "1,4,4,0,5"), "Line 2 .* empty box"),
        (("file,x,y,w,h", "1,25,20,30,30"), "Line 2 .* mostly outside"),
        (("file,x,y,w,h", "1,4,,5,5"), "Line 2 .* no y"),
        (("file,x,y,w,h", "1,0.1,0.2,0.3,0.4"), "fractions"),
        (("file;x;y;w;h", "1;1.100;2;3;4"), "'1.100' .* thousands"),
        (("file,mask", "1,gone.png"), "Line 2 .* 'gone.png'"),
        (("file,mask", "1,small.png"), "Line 2 .* 2 rows"),
    ],
)
def test_a_box_or_mask_that_cannot_be_right_is_refused(tmp_path, lines, message):
    picture(tmp_path / "1.png")
    picture(tmp_path / "small.png", np.eye(2))
    table(tmp_path / "labels.csv", *lines)
    with pytest.raises(ValueError, match=message):
        load_folder(tmp_path, crop=True)


def test_a_mask_cuts_its_scan_as_it_cuts_a_query(tmp_path):
    scan, outline = volume(tmp_path / "scans/v.nii"), label_volume(tmp_path / "outside/v.nii")
    picture(tmp_path / "scans/normal.png")
    blank = mask(tmp_path / "scans/drawn.png", box=(0, 0, 0, 0))
    rows = table(
        tmp_path / "t.csv",
        "file,mask,mask_value,label",
        "v.nii,outside/v.nii,,tumour",
        "v.nii,outside/v.nii,4,core",
        "normal.png,drawn.png,,normal",
    )
    data = load_folder(tmp_path / "scans", rows, crop=True)
    core = Region(Frame(scan, 1), (6, 8, 9, 12))
    assert data.images.tolist() == [*Scan(scan, outline).items, core]
    assert (data.target.tolist(), data.masks) == (["tumour", "tumour", "core"], [blank])
    assert outline in list_folder(tmp_path / "scans", rows, crop=True).tables


def test_tiles_hold_tissue_and_keep_their_slides_label(tmp_path):
    slide = np.full((64, 96, 3), 245)
    picture(tmp_path / "tumour/glass.png", slide)
    slide[32:, :64] = 200, 120, 170
    picture(tmp_path / "tumour/slide.png", slide)
    data = load_folder(tmp_path, tile=32)
    assert [tile.box for tile in data.images] == [(32, 0, 64, 32), (32, 32, 64, 64)]
    assert (data.target.tolist(), len(set(data.groups))) == (["tumour"] * 2, 1)
    assert "glass.png" in data.notes[0]
    assert len(load_folder(tmp_path, tile=32, mpp=0.5).failed) == 2


@pytest.mark.parametrize("options", [{"mpp": 1}, {"tile": 8, "crop": True}, {"tile": 0}])
def test_options_that_cannot_go_together_are_refused(tmp_path, options):
    with pytest.raises(ValueError, match="tile"):
        load_folder(tmp_path, **options)


def test_the_hint_about_tiles_comes_when_a_side_shrinks_to_under_a_tenth():
    assert tile_hint([(1280, 900)], make_retriever()) is None
    assert "--tile" in tile_hint([(64, 64), (900, 1281)], make_retriever())
    assert tile_hint([(4000, 3000)], make_retriever("lrp")) is None


def test_contents_from_an_earlier_time_serve_without_the_files(tmp_path):
    paths = picture(tmp_path / "a/1.png"), mask(tmp_path / "a/1_mask.png")
    listing, expected = list_folder(tmp_path), take_inventory(tmp_path)
    inspect = pickle.loads(pickle.dumps(listing.inspect))
    contents = {path: inspect(path) for path in listing.files}
    for path in paths:
        path.unlink()
    assert make_inventory(listing, contents) == expected

"""Miniatures of public data sets, with the names and headings that they ship with."""

import pandas as pd
import pytest

from sklearn_medcbir.datasets import load_folder

from .folders import label_volume, mask, picture, slice_, summary, table, volume


def test_nih_chest_x_rays(tmp_path):
    for part, name in (1, "00000001_000"), (1, "00000001_001"), (2, "00000002_000"):
        picture(tmp_path / f"images_00{part}/images/{name}.png")
    table(
        tmp_path / "Data_Entry_2017.csv",
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,"
        "View Position,OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],",
        "00000001_000.png,Cardiomegaly,0,1,58,M,PA,2682,2749,0.143,0.143,",
        "00000001_001.png,Emphysema|Cardiomegaly,1,1,59,M,PA,2894,2729,0.143,0.143,",
        "00000002_000.png,No Finding,0,2,81,F,AP,2500,2048,0.171,0.171,",
    )
    boxes = table(
        tmp_path / "BBox_List_2017.csv",
        "Image Index,Finding Label,Bbox [x,y,w,h],,,",
        "00000001_001.png,Cardiomegaly,10.5,2.25,8,6,,,",
    )
    data = load_folder(tmp_path)
    assert data.target.tolist() == ["Cardiomegaly", ("Cardiomegaly", "Emphysema"), "No Finding"]
    assert data.groups.tolist() == ["1", "1", "2"]
    assert data.metadata["Patient Age"].tolist() == [58, 59, 81]
    assert "label: 'Finding Labels'; patient: 'Patient ID'" in data.label_source
    assert [region.box for region in load_folder(tmp_path, boxes, crop=True).images] == [
        (2, 10, 9, 19)
    ]


def test_ham10000(tmp_path):
    for part, number in (1, 1), (2, 2), (2, 3):
        picture(tmp_path / f"HAM10000_images_part_{part}/ISIC_000000{number}.jpg")
    table(
        tmp_path / "HAM10000_metadata.csv",
        "lesion_id,image_id,dx,dx_type,age,sex,localization",
        "HAM_01,ISIC_0000001,bkl,histo,80.0,male,scalp",
        "HAM_01,ISIC_0000002,bkl,histo,80.0,male,scalp",
        "HAM_02,ISIC_0000003,nv,follow_up,,female,back",
    )
    data = load_folder(tmp_path)
    assert list(summary(data).values()) == [("bkl", "HAM_01"), ("bkl", "HAM_01"), ("nv", "HAM_02")]
    assert list(data.metadata) == ["dx_type", "age", "sex", "localization"]
    assert data.metadata["age"].tolist() == pytest.approx([80, 80, float("nan")], nan_ok=True)


@pytest.mark.parametrize("has_groups", [True, False])
def test_bids(tmp_path, has_groups):
    volume(tmp_path / "sub-01/ses-1/anat/sub-01_ses-1_T1w.nii.gz")
    volume(tmp_path / "sub-01/ses-2/dwi/sub-01_ses-2_dwi.nii.gz")
    volume(tmp_path / "sub-02/anat/sub-02_T1w.nii.gz")
    table(tmp_path / "sub-02/anat/sub-02_T1w.json", "{}")
    labels = label_volume(tmp_path / "derivatives/manual/sub-02/anat/sub-02_dseg.nii.gz")
    table(
        tmp_path / "participants.tsv",
        f"participant_id\tage\t{'group' if has_groups else 'school'}",
        "sub-01\t34\tcontrol",
        "sub-02\tn/a\tpatient",
    )
    data = load_folder(tmp_path)
    assert data.groups.tolist() == ["sub-01"] * 4 + ["sub-02"] * 2
    expected = ["control"] * 4 + ["patient"] * 2 if has_groups else [None] * 6
    assert (data.target.tolist(), data.masks) == (expected, [labels])


def test_rsna_pneumonia(tmp_path):
    for side, name in ("train", "00aa-1"), ("train", "00bb-2"), ("test", "00cc-3"):
        slice_(tmp_path / f"stage_2_{side}_images/{name}.dcm", PatientID=name)
    table(
        tmp_path / "stage_2_train_labels.csv",
        "patientId,x,y,width,height,Target",
        "00aa-1,,,,,0",
        "00bb-2,2.0,3.0,10.0,12.0,1",
        "00bb-2,20.0,4.0,8.0,9.0,1",
    )
    classes = table(
        tmp_path / "stage_2_detailed_class_info.csv",
        "patientId,class",
        "00aa-1,No Lung Opacity / Not Normal",
        *["00bb-2,Lung Opacity"] * 2,
    )
    data = load_folder(tmp_path)
    assert list(summary(data).values()) == [(None, "00cc-3"), ("0", "00aa-1"), ("1", "00bb-2")]
    assert data.splits.tolist() == ["test", "train", "train"]
    assert load_folder(tmp_path, classes).target[2] == "Lung Opacity"
    cropped = load_folder(tmp_path, crop=True)
    assert [region.box for region in cropped.images] == [(3, 2, 15, 12), (4, 20, 13, 28)]


@pytest.mark.parametrize(
    ("top", "loaded"),
    [("CheXpert-v1.0-small",) * 2, ("archive",) * 2, ("CheXpert-v1.0-small", "")],
)
def test_chexpert(tmp_path, top, loaded):
    rows = {
        "train/patient00001/study1/view1_frontal.jpg": "Female,68,Frontal,AP,1.0,,0.0",
        "train/patient00002/study1/view1_frontal.jpg": "Male,87,Frontal,PA,,1.0,1.0",
        "train/patient00002/study2/view1_lateral.jpg": "Male,88,Lateral,,,-1.0,1.0",
        "valid/patient64541/study1/view1_frontal.jpg": "Male,73,Frontal,AP,0.0,1.0,0.0",
    }
    for side in ("train", "valid"):
        table(
            tmp_path / top / f"{side}.csv",
            "Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Edema,Support Devices",
            *(f"CheXpert-v1.0-small/{name},{rows[name]}" for name in rows if side in name),
        )
    for name in rows:
        picture(tmp_path / top / name)
    data = load_folder(tmp_path / loaded)
    labels = ["No Finding", ("Edema", "Support Devices"), "Support Devices", "Edema"]
    assert data.target.tolist() == labels
    assert data.groups.tolist() == ["patient00001", *["patient00002"] * 2, "patient64541"]
    assert data.splits.tolist() == ["train"] * 3 + ["validation"]
    assert list(data.metadata) == ["Sex", "Age", "Frontal/Lateral", "AP/PA"]


def test_busi(tmp_path):
    top = tmp_path / "Dataset_BUSI_with_GT"
    for label in ("benign", "normal"):
        picture(top / label / f"{label} (1).png")
    masks = [
        mask(top / "benign/benign (1)_mask.png"),
        mask(top / "benign/benign (1)_mask_1.png"),
        mask(top / "normal/normal (1)_mask.png", box=(0, 0, 0, 0)),
    ]
    data = load_folder(tmp_path)
    assert summary(data) == {"benign (1).png": ("benign", None), "normal (1).png": ("normal", None)}
    assert data.masks == masks
    assert any("3 masks" in note for note in data.notes)


def test_covid_19_radiography(tmp_path):
    for label in ("COVID", "Viral Pneumonia"):
        picture(tmp_path / label / "images" / f"{label}-1.png")
        mask(tmp_path / label / "masks" / f"{label}-1.png")
        rows = {
            "FILE NAME": [f"{label.upper()}-{n}" for n in (1, 2)],
            "FORMAT": "PNG",
            "URL": label,
        }
        pd.DataFrame(rows).to_excel(tmp_path / f"{label}.metadata.xlsx", index=False)
    data = load_folder(tmp_path)
    assert data.target.tolist() == data.metadata["URL"].tolist() == ["COVID", "Viral Pneumonia"]
    assert {image.path.parent.name for image in data.images} == {"images"}
    assert len(data.masks) == 2


@pytest.mark.parametrize(
    ("above", "subject", "kinds", "label", "patient"),
    [
        ("MICCAI_BraTS_2019_Data_Training/HGG", "BraTS19_TCIA01_131_1", "_flair _t1ce", "HGG", ""),
        ("MICCAI_BraTS2020_TrainingData", "BraTS20_Training_001", "_t1 _t2", None, ""),
        ("BraTS2023-TrainingData", "BraTS-GLI-00005-001", "-t1c -t2f", None, "BraTS-GLI-00005"),
    ],
)
def test_brats(tmp_path, above, subject, kinds, label, patient):
    folder = tmp_path / above / subject
    for kind in kinds.split():
        volume(folder / f"{subject}{kind}.nii.gz")
    labels = label_volume(folder / f"{subject}{kinds[0]}seg.nii.gz")
    data = load_folder(tmp_path)
    assert list(summary(data).values()) == [(label, patient or subject)] * 2
    assert (len(data.images), data.masks) == (4, [labels])


def test_decathlon(tmp_path):
    volume(tmp_path / "imagesTr/spleen_10.nii.gz")
    volume(tmp_path / "imagesTs/spleen_1.nii.gz")
    labels = label_volume(tmp_path / "labelsTr/spleen_10.nii.gz")
    table(tmp_path / "dataset.json", "{}")
    data = load_folder(tmp_path)
    assert (data.target.tolist(), data.masks) == ([None] * 4, [labels])
    assert data.splits.tolist() == ["train", "train", "test", "test"]
    assert (len(set(data.groups)), data.n_patients) == (2, 0)


@pytest.mark.parametrize(
    ("folders", "label"),
    [
        ("train/normal_images", "normal_images"),
        ("stage_2/PNG files", "stage_2"),
        ("0/test", "0"),
        ("p53/study1/series 2", "p53"),
        ("glioma/Patient 7/2021-03-04/SE0001", "glioma"),
        ("covid2019/1.2.840.1", "covid2019"),
        ("mask", "mask"),
        ("data/images", None),
    ],
)
def test_the_class_is_the_nearest_folder_that_can_be_one(tmp_path, folders, label):
    picture(tmp_path / folders / "x.png")
    assert load_folder(tmp_path).target.tolist() == [label]


def test_a_folder_named_for_the_headers_patient_is_no_class(tmp_path):
    slice_(tmp_path / "lung/LIDC-IDRI-0001/x.dcm", PatientID="LIDC-IDRI-0001")
    assert load_folder(tmp_path).target.tolist() == ["lung"]


def test_it_takes_both_the_name_and_the_values_to_be_a_mask(tmp_path):
    kept = [
        mask(tmp_path / "a/binary.png"),
        picture(tmp_path / "a/lung_mask.png"),
        volume(tmp_path / "labelsTr/scan.nii"),
        picture(tmp_path / "segmentation/images/blank.png", [[0]]),
    ]
    data = load_folder(tmp_path)
    assert (list(summary(data)), data.masks) == ([path.name for path in kept], [])


def test_masks_are_searched_where_there_is_nothing_else(tmp_path):
    mask(tmp_path / "1_mask.png")
    assert len(load_folder(tmp_path).images) == 1

import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_medcbir import DeepEmbedding, ImageIndex, make_retriever, retrieve
from sklearn_medcbir.datasets import make_phantoms, write_phantoms

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@pytest.fixture
def torch():
    pytest.importorskip("transformers")
    return pytest.importorskip("torch")


@pytest.fixture
def images():
    return np.random.default_rng(0).random((9, 56, 84, 3), dtype=np.float32)


def tensor(torch, images):
    return torch.from_numpy((images - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def save_small_model(folder, torch, seed):
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(seed)
    config = ResNetConfig(embedding_size=4, hidden_sizes=[8, 12], depths=[1, 1])
    ResNetModel(config).save_pretrained(folder)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch, images):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[deep\]"'):
        DeepEmbedding().transform(images)


def test_the_default_model_gives_its_class_token_and_its_central_tokens(torch, images):
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small")
    with torch.inference_mode():
        output = model(tensor(torch, images), output_hidden_states=True)
        tokens = model.layernorm(output.hidden_states[9])[:, 1:].numpy()
    rows, cols = np.indices((4, 6)) + 0.5
    weights = np.exp(-((rows / 4 - 0.5) ** 2 + (cols / 6 - 0.5) ** 2) / (2 * 0.18**2)).ravel()
    expected = np.hstack([output.pooler_output.numpy(), weights @ tokens / weights.sum()])
    threads = torch.get_num_threads()
    assert_allclose(DeepEmbedding(n_jobs=2).transform(images), expected, atol=1e-3)
    assert torch.get_num_threads() == threads


def test_any_module_serves_and_runs_without_dropout(torch, images):
    layers = torch.nn.Conv2d(3, 5, 3), torch.nn.Dropout(0.5)
    with torch.inference_mode():
        maps = layers[0](tensor(torch, images)).numpy()
    embedding = DeepEmbedding(model=torch.nn.Sequential(*layers), pooling="global")
    assert_allclose(embedding.transform(images), maps.mean(axis=(2, 3)), atol=1e-5)
    flat = DeepEmbedding(model=torch.nn.Sequential(*layers, torch.nn.Flatten()))
    assert_allclose(flat.transform(images), maps.reshape(9, -1), atol=1e-5)


def test_an_index_notices_that_its_model_folder_has_changed(torch, tmp_path):
    save_small_model(tmp_path / "model", torch, seed=0)
    write_phantoms(tmp_path / "scans", n_patients=2, size=32)
    retriever = make_retriever("deep", size=32)
    retriever.set_params(describe__transformer__descriptor__model=tmp_path / "model")
    ImageIndex.build(tmp_path / "index", tmp_path / "scans", retriever=retriever)
    query = next((tmp_path / "scans").glob("*/*"))
    assert len(ImageIndex.open(tmp_path / "index").search([query], k=3)[0]) == 3
    save_small_model(tmp_path / "model", torch, seed=1)
    with pytest.raises(ValueError, match="has revision"):
        ImageIndex.open(tmp_path / "index").search([query])


def test_an_index_names_the_model_and_revision_and_holds_no_weights(torch, tmp_path):
    write_phantoms(tmp_path / "scans", n_patients=1, size=32)
    ImageIndex.build(tmp_path / "index", tmp_path / "scans", make_retriever("deep", size=28))
    content = (tmp_path / "index").read_bytes()
    assert b"facebook/dinov2-small" in content
    assert DeepEmbedding().pin().revision.encode() in content
    assert len(content) < 2e6


def test_a_folder_without_a_model_is_named(torch, images, tmp_path):
    with pytest.raises(ValueError, match=f"{tmp_path.name}.*safetensors"):
        DeepEmbedding(model=tmp_path).transform(images)


@pytest.mark.parametrize("name", ["deep", "fused+deep"])
def test_the_retrievers_find_a_copy_and_save_without_weights(torch, name):
    images = make_phantoms(n_patients=1).images[:6]
    saved = pickle.dumps(make_retriever(name).fit(images))
    assert len(saved) < 2e7
    _, hits = retrieve(pickle.loads(saved), [image[2:] for image in images[:3]], k=1)
    assert hits.ravel().tolist() == [0, 1, 2]

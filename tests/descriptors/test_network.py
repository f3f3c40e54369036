"""Tiny random models of each family, against transformers' own processor and output."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_medcbir import BatchedTransformer, DeepEmbedding

torch = pytest.importorskip("torch")
tf = pytest.importorskip("transformers")

LAYERS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 4}
LAYERS["num_attention_heads"] = 2
VIT = {"image_size": 32, "patch_size": 8, **LAYERS}
SQUARE = {"size": {"height": 32, "width": 32}}
CROPPED = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [2, 2], "window_size": 4}
STAGES = {"hidden_sizes": [8, 12], "depths": [1, 1]}
FAMILIES = {
    "CLIP": ({"vision_config": VIT, "text_config": LAYERS}, "CLIP", CROPPED),
    "CLIPVision": (VIT, "CLIP", CROPPED),
    "Siglip": ({"vision_config": VIT, "text_config": LAYERS}, "Siglip", SQUARE),
    "SiglipVision": (VIT, "Siglip", SQUARE),
    "Swin": (SWIN, "ViT", SQUARE),
    "ViT": (VIT, "ViT", SQUARE),
    "Beit": (VIT, "Beit", SQUARE | {"do_center_crop": False}),
    "ResNet": ({"embedding_size": 4, **STAGES}, "ConvNext", {"size": {"shortest_edge": 32}}),
    "ConvNext": ({"num_stages": 2, **STAGES}, "ConvNext", {"size": {"shortest_edge": 32}}),
}


def pictures(rows=32, cols=32):
    return np.random.default_rng(0).integers(256, size=(5, rows, cols, 3), dtype=np.uint8)


def save(folder, family, settings, seed=0, **options):
    torch.manual_seed(seed)
    config = getattr(tf, f"{family}Config")(**settings)
    model = getattr(tf, f"{family}Model")(config, **options).eval()
    model.save_pretrained(folder)
    return model


def as_it_is(folder, images):
    """Save a processor that changes nothing, and give the tensor that the model then gets."""
    (folder / "preprocessor_config.json").write_text('{"do_normalize": false}')
    return torch.from_numpy(images / np.float32(255)).permute(0, 3, 1, 2)


def central_mean(tokens, rows, cols):
    down, across = (np.indices((rows, cols)) + 0.5) / np.reshape([rows, cols], (2, 1, 1)) - 0.5
    weights = np.exp(-(down**2 + across**2) / (2 * 0.18**2)).ravel()
    return weights @ tokens[:, -rows * cols :].numpy() / weights.sum()


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("family", FAMILIES)
def test_the_global_vector_is_the_pooled_output_for_the_processors_pixels(family, tmp_path):
    settings, processor_family, sizes = FAMILIES[family]
    model = save(tmp_path, family, settings)
    processor = getattr(tf, f"{processor_family}ImageProcessor")(**sizes)
    processor.save_pretrained(tmp_path)
    for images in (pictures(), pictures(48, 60)):
        inputs = processor(list(images), return_tensors="pt")
        expected = getattr(model, "vision_model", model)(**inputs).pooler_output.flatten(1)
        found = DeepEmbedding(model=tmp_path).transform(images / 255)
        assert found.shape[1] > expected.shape[1]
        assert_allclose(found[:, : expected.shape[1]], expected, atol=1e-4)


def test_images_of_the_models_size_are_not_rounded_to_bytes(tmp_path):
    model = save(tmp_path, "ViT", VIT)
    tf.ViTImageProcessor(**SQUARE).save_pretrained(tmp_path)
    images = pictures() / np.float32(2550)
    expected = model(torch.from_numpy(2 * images - 1).permute(0, 3, 1, 2)).pooler_output
    found = DeepEmbedding(model=tmp_path, pooling="global").transform(images)
    assert_allclose(found, expected, atol=1e-5)


def test_a_pooler_that_was_never_trained_gives_way_to_the_class_token(tmp_path):
    model = save(tmp_path, "ViT", VIT, add_pooling_layer=False)
    expected = model(as_it_is(tmp_path, pictures())).last_hidden_state[:, 0]
    found = DeepEmbedding(model=tmp_path, pooling="global").transform(pictures() / 255)
    assert_allclose(found, expected, atol=1e-4)


def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path):
    model = save(tmp_path, "ViTMAE", VIT)
    model.config.mask_ratio = model.embeddings.config.mask_ratio = 0.0
    output = model(as_it_is(tmp_path, pictures()), output_hidden_states=True)
    shuffled = model.layernorm(output.hidden_states[3])[:, 1:]
    tokens = torch.take_along_dim(shuffled, output.ids_restore[..., None], dim=1)
    expected = np.hstack([output.last_hidden_state[:, 0], central_mean(tokens, 4, 4)])
    assert_allclose(DeepEmbedding(model=tmp_path).transform(pictures() / 255), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(16, 16), (56, 71), (47, 64), (64, 23)])
def test_the_grid_follows_the_patches_and_leaves_out_registers(shape, tmp_path):
    model, images = save(tmp_path, "Dinov2WithRegisters", VIT), pictures(*shape)
    inner = model(as_it_is(tmp_path, images), output_hidden_states=True).hidden_states[3]
    expected = central_mean(model.layernorm(inner), shape[0] // 8, shape[1] // 8)
    found = DeepEmbedding(model=tmp_path).transform(images / 255)
    assert_allclose(found[:, 16:], expected, atol=1e-4)


def test_a_processor_saved_with_a_tokenizer_counts(tmp_path):
    model = save(tmp_path, "ViT", VIT)
    settings = {"image_processor": {"image_mean": [0.0] * 3, "image_std": [0.5] * 3}}
    (tmp_path / "processor_config.json").write_text(json.dumps(settings))
    expected = model(torch.from_numpy(pictures() / np.float32(127.5)).permute(0, 3, 1, 2))
    found = DeepEmbedding(model=tmp_path, pooling="global").transform(pictures() / 255)
    assert_allclose(found, expected.pooler_output, atol=1e-4)


def test_a_pipeline_saved_by_the_first_release_keeps_its_vectors(tmp_path):
    model = save(tmp_path, "SiglipVision", VIT)
    expected = model(as_it_is(tmp_path, pictures())).last_hidden_state[:, 0]
    saved = DeepEmbedding(model=tmp_path, pooling="global")
    del saved.plain
    found = pickle.loads(pickle.dumps(saved)).transform(pictures() / 255)
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "settings", "changes", "message"),
    [
        ("CLIPVision", VIT, {}, "without its processor"),
        ("IJepa", VIT, {}, "no pooled output or class token"),
        ("Bert", LAYERS, {}, "no model of images"),
        ("ViT", VIT, {"num_hidden_layers": 5}, "no weights for"),
        ("ViT", VIT, {"model_type": "timm_wrapper"}, "timm"),
        ("ViT", VIT, {"model_type": "unheard_of"}, "did not load"),
    ],
)
def test_a_model_that_would_be_guessed_at_is_refused(family, settings, changes, message, tmp_path):
    save(tmp_path, family, settings)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(ValueError, match=message):
        DeepEmbedding(model=tmp_path).transform(pictures() / 255)


def test_the_cache_notices_new_weights(tmp_path):
    embedding = DeepEmbedding(model=tmp_path / "model")
    cached, images = BatchedTransformer(embedding, memory=tmp_path / "cache"), pictures() / 255
    for seed in (0, 1):
        save(tmp_path / "model", "ViT", VIT, seed)
        assert_allclose(cached.transform(images), embedding.transform(images), atol=1e-5)

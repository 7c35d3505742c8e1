"""Compare each encoder with its original preprocessing and layers."""

from functools import partial

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from llvmlite.binding import get_host_cpu_features
from PIL import Image

from nearsight import NearsightError
from nearsight.encoders import Encoder, _int16, networks, speed
from nearsight.encoders.catalogue import NETWORKS

VGG_PREPROCESSING = torchvision.models.VGG16_Weights.IMAGENET1K_V1.transforms()


def original_preprocessing(name):
    if name == "vgg16":
        return VGG_PREPROCESSING
    if name.startswith("resnet"):
        config = timm.get_pretrained_cfg(f"{name}.a1_in1k").to_dict()
        return timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config))
    network = NETWORKS[name]
    processor = transformers.AutoImageProcessor.from_pretrained(
        network.source, revision=network.revision
    )
    return lambda picture: processor(picture, return_tensors="pt").pixel_values[0]


@pytest.mark.parametrize("name", NETWORKS)
def test_preprocessing_matches_the_original(name, rng):
    expected = original_preprocessing(name)
    for size in [(224, 224), (500, 375), (333, 641), (90, 37)]:
        picture = Image.fromarray(rng.integers(256, size=(*size, 3), dtype=np.uint8))
        ours = NETWORKS[name].prepare(picture).transpose(2, 0, 1)
        np.testing.assert_allclose(ours, expected(picture), atol=0.04)  # two grey levels


def assert_same_features(encoder, files, forward):
    prepare = original_preprocessing(encoder.name)
    with torch.inference_mode():
        expected = forward(torch.stack([prepare(Image.open(file)) for file in files]))
    features = encoder.encode(files).features
    assert features.shape == (len(files), encoder.n_features)
    difference = features - torch.nn.functional.normalize(expected).numpy()
    assert (
        np.linalg.norm(difference, axis=1).max() < 0.01 < np.linalg.norm(features[0] - features[1])
    )


def test_vgg16_is_torchvisions_fc7(make_pictures, tmp_path):
    torch.manual_seed(0)
    model = torchvision.models.vgg16().eval()
    torch.save(model.state_dict(), tmp_path / "vgg16.pth")

    def fc8_input(pictures):
        seen = []
        model.classifier[6].register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
        model(pictures)
        return seen[0]

    encoder = Encoder("vgg16", weights=tmp_path / "vgg16.pth")
    assert_same_features(encoder, make_pictures(2), fc8_input)
    assert encoder.fingerprint != Encoder("vgg16").fingerprint
    (tmp_path / "vgg16.pth").unlink()


def test_resnet18_is_timms(make_pictures):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    assert_same_features(Encoder("resnet18"), make_pictures(2), model)


@pytest.mark.parametrize("name", ["dinov2", "siglip"])
def test_transformers_give_their_pooled_output(name, make_pictures, monkeypatch, empty_cache):
    """Use one layer with random weights, to avoid the download."""
    layers = {"num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.2}
    if name == "dinov2":
        model = transformers.Dinov2Model(transformers.Dinov2Config(hidden_size=384, **layers))
        tower = model
    else:
        config = transformers.SiglipConfig(text_config=layers, vision_config=layers)
        model = transformers.SiglipModel(config)
        tower = model.vision_model
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", lambda *_, **__: model)
    assert_same_features(Encoder(name), make_pictures(2), lambda x: tower.eval()(x).pooler_output)


@pytest.mark.parametrize("name", ["empty.pth", "text.pth", "other.pth", "text.safetensors"])
def test_wrong_weights_are_refused(name, make_pictures, tmp_path):
    file = tmp_path / name
    file.write_text("" if name == "empty.pth" else "not weights at all")
    if name == "other.pth":
        torch.save({"layer": torch.zeros(1)}, file)
    with pytest.raises(NearsightError, match="not a state dict"):
        Encoder("vgg16", weights=file).encode(make_pictures(1))


def test_cuda_without_a_gpu_is_refused(make_pictures, monkeypatch, empty_cache):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(NearsightError, match="no CUDA GPU"):
        Encoder("resnet18", device="cuda").encode(make_pictures(1))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_cpus_features(make_pictures, empty_cache):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    assert_same_features(Encoder("resnet18", device="cuda"), make_pictures(2), model)


def test_texts_are_padded_as_siglip_was_trained(monkeypatch, empty_cache):
    layers = {"num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.2}
    model = transformers.SiglipModel(
        transformers.SiglipConfig(text_config=layers, vision_config=layers)
    )
    tokens = torch.tensor([[262, 266, 897] + [1] * 61])  # "a child"
    with torch.inference_mode():
        expected = torch.nn.functional.normalize(model.text_model.eval()(tokens).pooler_output)[0]
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", lambda *_, **__: model)
    features = Encoder("siglip").encode_texts(["A  Child.", "word " * 500, "", "a child"])
    assert (features @ expected.numpy() > 0.999).tolist() == [True, False, False, True]
    with pytest.raises(NearsightError, match="cannot encode text"):
        Encoder("resnet18").encode_texts("a child")


def test_freezing_changes_no_feature(rng):
    pictures = rng.normal(size=(3, 224, 224, 3)).astype("f4")
    forward = networks.load(NETWORKS["resnet18"], None, "cpu", partial(speed.frozen, after=3))
    plain = forward(pictures)
    for n in (3, 1):
        np.testing.assert_allclose(forward(pictures[:n]), plain[:n], atol=1e-4)


needs_avx2 = pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="no AVX2")
needs_bfloat16 = pytest.mark.skipif(
    not torch.ops.mkldnn._is_mkldnn_bf16_supported(), reason="no bfloat16"
)


@needs_avx2
@pytest.mark.parametrize("gelu", [False, True])
def test_int16_products_match_float_products(gelu, rng):
    for n, d, m in [(1, 1, 1), (6, 2, 16), (7, 33, 17), (50, 3072, 40)]:
        x, weight = (rng.normal(size=(rows, d)).astype("f4") for rows in (n, m))
        x[0], weight[0] = 3, -2  # parallel rows give the largest sum
        x[1:2], x[2:3, 0] = 0, 1e4
        bias = rng.normal(size=m).astype("f4")
        exact = torch.from_numpy(x.astype(float) @ weight.T + bias)
        exact = torch.nn.functional.gelu(exact, approximate="tanh") if gelu else exact
        lengths = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1))
        errors = abs(_int16.Linear(weight, bias, gelu)(x) - exact.numpy())
        assert (errors <= 1.2 * d**0.5 / 2**15 * lengths + 1e-4).all()


@pytest.mark.parametrize(
    ("fused", "error"),
    [
        pytest.param(speed.in_float32, 1e-5, marks=needs_avx2),
        pytest.param(speed.in_bfloat16, 0.02, marks=needs_bfloat16),
        pytest.param(speed.in_int16, 0.001, marks=needs_avx2),
    ],
)
def test_fused_towers_match_the_originals(fused, error):
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    size = {"num_hidden_layers": 2, "hidden_size": 96, "intermediate_size": 192}
    config = transformers.SiglipConfig(text_config=size, vision_config=size | {"image_size": 48})
    model = transformers.SiglipModel(config).eval()
    for name, values in model.named_parameters():
        if name.endswith("bias"):  # they start at 0
            torch.nn.init.normal_(values, std=0.2)
    for tower, inputs in (
        (model.vision_model, torch.randn(2, 3, 48, 48)),
        (model.text_model, torch.randint(1000, (2, 64))),
    ):
        exact, rounded = (networks._output(run, inputs) for run in (tower, fused(tower)))
        assert 0 < np.linalg.norm(rounded - exact) < error * np.linalg.norm(exact)
    assert torch.get_num_threads() == threads


def test_only_a_large_jpeg_is_decoded_reduced(make_pictures, tmp_path):
    encoder, picture = Encoder("resnet18"), Image.open(make_pictures(1)[0])
    for side, is_exact in ((890, True), (1800, False)):
        picture.resize((side, side)).save(file := tmp_path / "a.jpg")
        full_size = NETWORKS["resnet18"].prepare(Image.open(file))
        difference = abs(encoder._prepare(file, "middle") - full_size).mean()
        assert difference < 0.01 and (difference == 0) == is_exact

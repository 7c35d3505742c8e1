"""Compare each encoder with its original preprocessing and layers."""

import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from llvmlite.binding import get_host_cpu_features
from PIL import Image

from nearsight import NearsightError
from nearsight._core.arrays import unit_length
from nearsight._core.devices import torch_device
from nearsight.encoders import Encoder, _int8, _int16, _plain_siglip, _runners, _weights, networks
from nearsight.encoders._compiled import compile_network
from nearsight.encoders._tokens import tokenize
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
    in_timm = timm.models.vgg._filter_fn(model.state_dict())
    safetensors.torch.save_file(in_timm, file := tmp_path / "vgg16.safetensors")
    assert_same_features(Encoder("vgg16", weights=file), make_pictures(2), fc8_input)
    file.unlink()
    (tmp_path / "vgg16.pth").unlink()


def test_resnet18_is_timms(make_pictures):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    assert_same_features(Encoder("resnet18"), make_pictures(2), model)


@pytest.fixture
def small_model(monkeypatch, tmp_path, empty_cache):
    """Puts two layers with random weights in place of a published transformer."""

    def make(name):
        torch.manual_seed(0)
        layers = {"num_hidden_layers": 2, "intermediate_size": 128, "initializer_range": 0.05}
        if name == "dinov2":
            sizes = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518}
            model = transformers.Dinov2Model(transformers.Dinov2Config(**sizes, **layers))
        else:
            config = transformers.SiglipConfig(text_config=layers, vision_config=layers)
            model = transformers.SiglipModel(config)
        for key, values in model.named_parameters():
            if key.endswith("bias"):  # they start at 0
                torch.nn.init.normal_(values, std=0.2)
        model.eval().save_pretrained(tmp_path)
        monkeypatch.setattr(transformers.AutoModel, "from_pretrained", lambda *_, **__: model)
        monkeypatch.setattr(_weights, "published_file", lambda network, file: tmp_path / file)
        return model

    return make


def cosines(a, b):
    return (unit_length(np.asarray(a)) * unit_length(np.asarray(b))).sum(axis=1)


needs_avx2 = pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="no AVX2")


@pytest.mark.parametrize("name", ["dinov2", "siglip"])
def test_transformers_give_their_pooled_output(name, make_pictures, small_model):
    tower = getattr(model := small_model(name), "vision_model", model)
    assert_same_features(Encoder(name), make_pictures(2), lambda x: tower(x).pooler_output)


@pytest.mark.parametrize("tower", ["pictures", "texts"])
def test_every_engine_agrees_with_transformers(tower, small_model, make_pictures, rng):
    small_model("siglip")
    network, threads = NETWORKS["siglip"], torch.get_num_threads()
    batch = np.stack([network.prepare(Image.open(file)) for file in make_pictures(3)])
    batch = rng.integers(1000, size=(3, 64)) if tower == "texts" else batch
    expected = networks.load(network, None, tower)(batch)
    engines = [
        (_plain_siglip.load(network, tower), 1e-6),
        (compile_network(network, None, tower, False), 1e-3),  # which may be in bfloat16
        (compile_network(network, None, tower, True), 1e-2),
    ]
    if get_host_cpu_features().get("avx2"):
        engines += [(networks.load(network, None, tower, "avx2", False), 1e-5)]
        engines += [(networks.load(network, None, tower, "avx2", True), 2e-3)]
    for forward, error in engines:
        assert (cosines(forward(batch), expected) > 1 - error).all()
        assert cosines(forward(batch[:1]), forward(batch)[:1]) > 1 - error
    assert cosines(expected[:1], expected[1:2]) < 0.99 and torch.get_num_threads() == threads


def test_a_job_changes_engine_as_it_grows(monkeypatch):
    started = []
    monkeypatch.setattr(_runners, "cpu_has", lambda *features: "avx2" in features)
    monkeypatch.setattr(_runners._Runner, "_load", lambda _, engine: started.append(engine) or len)
    for name, sizes in (("siglip", [1, 1, 8, 8, 30, 1]), ("resnet18", [1, 100])):
        forward = _runners.picture_runner(NETWORKS[name], None, "cpu", "exact")
        assert [forward(np.zeros(size)) for size in sizes] == sizes
    assert started == ["numpy", "openvino", "avx2", "openvino"]


def test_fast_features_are_close_and_cached_apart(make_pictures, empty_cache, monkeypatch):
    monkeypatch.setattr(_runners, "has_fast_integers", lambda network: True)
    files = make_pictures(3)
    exact, fast, again = (
        Encoder("resnet18", precision=precision).encode(files).features
        for precision in ("exact", "fast", "exact")
    )
    assert 0.98 < cosines(exact, fast).min() < 0.99999 and (exact == again).all()


def test_a_batch_that_does_not_fit_is_halved():
    sizes = []

    def forward(batch):
        sizes.append(len(batch))
        if len(batch) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return 2 * batch

    halved = networks.halving(forward)
    assert halved(np.arange(10)).tolist() == list(range(0, 20, 2))
    halved(np.arange(4))
    assert sizes == [10, 5, 2, 2, 2, 2, 2, 2, 2]


def test_auto_passes_over_a_card_that_torch_has_no_kernels_for(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert torch_device("auto") == "cpu"
    monkeypatch.setenv("NEARSIGHT_DEVICE", "cuda")
    with pytest.raises(NearsightError, match="no kernel image"):
        torch_device("auto")


def test_a_named_network_imports_no_torch_and_no_telemetry(make_pictures, empty_cache):
    code = (
        "import sys; from nearsight.encoders import Encoder;"
        "assert Encoder('resnet18').encode(sys.argv[1]).kept == [0];"
        "assert not {'torch', 'openvino_telemetry'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, *make_pictures(1)], check=True)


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


@pytest.mark.parametrize("name", ["siglip", "siglip2"])
def test_texts_get_the_tokens_that_the_network_was_trained_on(name):
    network, texts = NETWORKS[name], ["a child.", "word " * 500, "", "zwei männer, l'été"]
    published = transformers.PreTrainedTokenizerFast.from_pretrained(
        network.source, revision=network.revision
    )
    expected = published(texts, padding="max_length", truncation=True, max_length=64)
    assert tokenize(network, texts).tolist() == expected["input_ids"]


def test_case_and_spacing_of_a_text_do_not_count(small_model):
    model, tokens = small_model("siglip"), torch.tensor([[262, 266, 897] + [1] * 61])  # "a child"
    with torch.inference_mode():
        expected = torch.nn.functional.normalize(model.text_model(tokens).pooler_output)[0]
    features = Encoder("siglip").encode_texts(["A  Child.", "word " * 500, "", "a child"])
    assert (features @ expected.numpy() > 0.999).tolist() == [True, False, False, True]
    with pytest.raises(NearsightError, match="cannot encode text"):
        Encoder("resnet18").encode_texts("a child")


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


@needs_avx2
def test_int8_products_match_float_products(rng):
    for n, d, m in [(1, 64, 1), (7, 128, 17), (50, 3072, 200)]:
        x, weight = (rng.normal(size=(rows, d)).astype("f4") for rows in (n, m))
        x[0], weight[0] = 3, -2  # parallel rows give the largest sum
        x[1:2], x[2:3, 0] = 0, 1e4
        bias = rng.normal(size=m).astype("f4")
        lengths = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1))
        errors = abs(_int8.Linear(weight, bias)(x) - x.astype(float) @ weight.T - bias)
        assert (errors <= 0.03 * lengths + 1e-4).all()
        assert np.median(errors) < 0.03 * np.median(lengths) / d**0.5 or n == 1


def test_only_a_large_jpeg_is_decoded_reduced(make_pictures, tmp_path):
    encoder, picture = Encoder("resnet18"), Image.open(make_pictures(1)[0])
    for side, is_exact in ((890, True), (1800, False)):
        picture.resize((side, side)).save(file := tmp_path / "a.jpg")
        full_size = NETWORKS["resnet18"].prepare(Image.open(file))
        difference = abs(encoder._prepare(file, "middle") - full_size).mean()
        assert difference < 0.01 and (difference == 0) == is_exact

"""Encoders that the library does not list: timm's models, functions and features files."""

import json
import sys
from functools import partial

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from PIL import Image

from nearsight import NearsightError
from nearsight.encoders import Encoder, _encoder
from nearsight.encoders.names import absolute_name
from nearsight.encoders.stored import encoder_metadata, matching_encoder

pytestmark = pytest.mark.usefixtures("empty_cache")


def pixels(pictures, side=4):
    return [np.asarray(picture.resize((side, side))).ravel() for picture in pictures]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub with one small model. Its input is not 224 pixels, and its head widens its features."""
    models, latest = {}, []

    def download(source, name, revision):
        if source != "timm/small.test":
            raise OSError("404")
        commit = latest[-1] if revision == "main" else revision
        return str(tmp_path / commit / name)

    def publish(commit):
        torch.manual_seed(len(models))
        models[f"hf-hub:timm/small.test@{commit}"] = create("mobilenetv3_small_050", num_classes=0)
        config = {"input_size": [3, 64, 64], "crop_pct": 1.0, "interpolation": "nearest"}
        config |= {"mean": [0, 0, 0], "std": [0.01, 0.02, 0.03]}
        (tmp_path / commit).mkdir()
        (tmp_path / commit / "config.json").write_text(json.dumps({"pretrained_cfg": config}))
        latest.append(commit)
        return models[f"hf-hub:timm/small.test@{commit}"].eval()

    create = timm.create_model
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(timm, "create_model", lambda name, **_: models[name])
    return publish


def test_a_timm_model_gets_its_own_preprocessing(hub, make_pictures):
    model, (file,) = hub("first"), make_pictures(1, (64, 64))
    inputs = np.asarray(Image.open(file)) / 255 / [0.01, 0.02, 0.03]
    expected = model(torch.tensor(inputs).float().permute(2, 0, 1)[None]).detach().numpy()
    encoder = Encoder("timm/small.test")
    np.testing.assert_allclose(encoder.encode(file).features, unit(expected), atol=1e-5)
    assert encoder.n_features == 1024
    with pytest.raises(NearsightError, match=r"timm/other\.test could not be downloaded"):
        Encoder("timm/other.test")


def test_a_store_keeps_its_timm_weights_when_newer_ones_appear(hub, make_pictures):
    hub("first")
    files, first = make_pictures(1), Encoder("timm/small.test")
    features, metadata = first.encode(files).features, encoder_metadata(first)
    hub("second")
    second = Encoder("timm/small.test")
    assert not np.allclose(second.encode(files).features, features, atol=0.01)
    assert matching_encoder(metadata, None).fingerprint == first.fingerprint
    with pytest.raises(NearsightError, match="other weights"):
        matching_encoder(metadata, second)


def test_timms_resnet18_is_the_listed_one(make_pictures):
    files = make_pictures(2)
    listed, by_timm = (
        Encoder(name).encode(files).features for name in ("resnet18", "timm/resnet18")
    )
    assert np.linalg.norm(listed - by_timm, axis=1).max() < 0.01


def test_a_functions_cache_follows_its_code(make_pictures, monkeypatch):
    files, decoded, decode = make_pictures(3), [], _encoder.iterate_frames
    monkeypatch.setattr(_encoder, "iterate_frames", lambda *a: decoded.append(a) or decode(*a))
    expected = np.array(pixels(map(Image.open, files)), float)
    for code, features, n_decoded in [
        ("+ 1", expected + 1, 3),
        ("+ 1", expected + 1, 3),
        ("+ 90", expected + 90, 6),
    ]:
        cell = {"np": np, "pixels": pixels, "__name__": "notebook"}
        exec(f"def encode(pictures): return np.array(pixels(pictures), float) {code}", cell)
        found = Encoder(cell["encode"]).encode(files).features
        np.testing.assert_allclose(found, unit(features), atol=1e-6)
        assert len(decoded) == n_decoded


def test_a_functions_cache_follows_the_weights_that_it_loads(make_pictures, tmp_path, rng):
    files, weights_file = make_pictures(2), str(tmp_path / "weights.npy")
    for weights in rng.normal(size=(2, 48, 5)):
        np.save(weights_file, weights)
        found = Encoder(lambda pictures: pixels(pictures) @ np.load(weights_file)).encode(files)
        expected = unit(pixels(map(Image.open, files)) @ weights)
        np.testing.assert_allclose(found.features, expected, atol=1e-6)


def test_a_function_that_changes_behind_its_encoder_is_refused(make_pictures):
    offset = [0.0]
    encoder = Encoder(lambda pictures: torch.tensor(np.array(pixels(pictures))) - offset[0])
    offset[0] = 100.0
    with pytest.raises(NearsightError, match="make a new Encoder"):
        encoder.encode(make_pictures(1))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda picture: picture.histogram(), "AttributeError.*a list of Pillow pictures"),
        (lambda pictures: np.ones(5), r"shape \(5,\) for 2 pictures"),
        (lambda pictures: np.ones((1, 5)), r"shape \(1, 5\)"),
        (lambda pictures: np.full((len(pictures), 5), np.nan), "NaN"),
        (lambda pictures: [np.ones(picture.width) for picture in pictures], "must not vary"),
        ("no_such_module:encode", "cannot be imported"),
        ("json:no_such_function", "has no function"),
        ("absent.py:encode", "no file"),
        (7, "no encoder 7"),
    ],
)
def test_a_bad_function_is_refused(function, message, make_pictures):
    with pytest.raises(NearsightError, match=message):
        Encoder(function).encode(make_pictures(1))


def test_a_store_recognises_a_function_by_its_features():
    metadata = encoder_metadata(Encoder(pixels))
    assert matching_encoder(metadata, partial(pixels, side=4)).n_features == 48
    for other, message in [
        (None, "Pass the function again"),
        (partial(pixels, side=2), "12 features in place of 48"),
        (lambda pictures: np.array(pixels(pictures))[:, ::-1], "other features"),
        ("resnet18", "cannot be used with resnet18"),
    ]:
        with pytest.raises(NearsightError, match=message):
            matching_encoder(metadata, other)


def test_absolute_names_work_in_another_folder(tmp_path, monkeypatch):
    (package := tmp_path / "lab_parts").mkdir()
    (package / "__init__.py").write_text("WIDTH = 3")
    (package / "flat.py").write_text("from . import WIDTH\nones = lambda p: [[1] * WIDTH] * len(p)")
    (tmp_path / "json.py").write_text("loads = len")
    np.savez(tmp_path / "f.npz", files=["a.jpg"], features=[[1, 2]])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    names = list(map(absolute_name, ["lab_parts.flat:ones", "f.npz", "resnet18"]))
    with pytest.raises(NearsightError, match="another module named json"):
        Encoder("json:loads")
    sys.path.remove(str(tmp_path))
    monkeypatch.chdir(package)
    assert [Encoder(name).n_features for name in names] == [3, 2, 512]


def test_a_path_gets_the_row_of_its_longest_name(tmp_path):
    names = ["a.jpg", "sub\\a.jpg", "../b.jpg", "cafe\u0301", "/top/c.jpg", "a.jpg", "d.jpg"]
    np.savez(tmp_path / "f.npz", files=names, features=3 * np.eye(6)[[0, 1, 2, 3, 4, 0, 5]])
    known = ["/x/a.jpg", "/x/sub/a.jpg", "/b.jpg", "/x/caf\xe9.png", "/top/c.jpg", "/x/a.jpg"]
    unknown = ["/x/old/a.jpg", "/x/aa.jpg", "/x/top/c.jpg", "/x/d.jpg", "/y/d.jpg"]
    encoded = Encoder(tmp_path / "f.npz").encode(known + unknown)
    np.testing.assert_array_equal(encoded.features, np.eye(6)[[0, 1, 2, 3, 4, 0]])
    assert list(encoded.skipped) == [6, 7, 8, 9, 10]
    assert "may also mean /x/a.jpg" in encoded.skipped[6] and "not in f.npz" in encoded.skipped[7]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"files": ["a"], "X": [[1]]}, "needs the arrays"),
        ({"files": np.array(["a"], object), "features": [[1]]}, "dtype=str"),
        ({"files": "a", "features": [[1]]}, "a list of names"),
        ({"files": ["a", "b"], "features": [[1]]}, "a row for each of the 2"),
        ({"files": ["a"], "features": [1]}, "a row for each"),
        ({"files": ["a"], "features": [["1"]]}, "real numbers"),
        ({"files": ["a", "b"], "features": [[1], [np.inf]]}, "of b hold NaN"),
        ({"files": ["a", "./a"], "features": np.eye(2)}, "lists a twice"),
        (b"file,features", "not an .npz file"),
        (None, "No such file"),
    ],
)
def test_a_bad_features_file_is_refused(arrays, message, tmp_path):
    if isinstance(arrays, dict):
        np.savez(tmp_path / "f.npz", **arrays)
    elif arrays:
        (tmp_path / "f.npz").write_bytes(arrays)
    with pytest.raises(NearsightError, match=message):
        Encoder(str(tmp_path / "f.npz"))

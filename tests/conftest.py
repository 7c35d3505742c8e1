import os
import shutil
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from host_cupy import make as make_host_cupy
from PIL import Image

from nearsight.cli import main
from nearsight.datasets.demo import demo_dataset
from nearsight.encoders import Encoder

REPOSITORY = Path(__file__).parents[1]


def pytest_collection_modifyitems(items):
    """The demo study takes as long as all the rest, so one worker starts on it at once."""
    items.sort(key=lambda item: item.path.name != "test_study.py")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEARSIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEARSIGHT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def network(monkeypatch, empty_cache):
    """Puts a sample of the pixels in place of every network, and counts the pictures it sees."""
    seen = []

    def forward(encoder, pictures):
        seen.extend(pictures)
        return pictures.reshape(len(pictures), -1)[:, ::71][:, : encoder.n_features]

    monkeypatch.setattr(Encoder, "_device", "cpu")
    monkeypatch.setattr(Encoder, "_forward", forward)
    return seen


@pytest.fixture
def colour_network(monkeypatch, empty_cache):
    """Networks see a picture's mean colour and a little of its pattern, and read colours."""
    read = []

    def forward(encoder, pictures):
        pattern = pictures.reshape(len(pictures), -1)[:, ::71][:, : encoder.n_features - 3]
        return np.c_[pictures.mean(axis=(1, 2)), 0.02 * pattern].astype("f4")

    def forward_text(encoder, texts):
        read.extend(texts)
        colours = [[name in text for name in ("red", "green", "blue")] for text in texts]
        return np.pad(np.array(colours, "f4"), [(0, 0), (0, encoder.n_features - 3)])

    monkeypatch.setattr(Encoder, "_device", "cpu")
    monkeypatch.setattr(Encoder, "_forward", forward)
    monkeypatch.setattr(Encoder, "_read", forward_text)
    return read


@pytest.fixture
def paint(tmp_path, rng):
    """Writes a blotchy picture that is mostly red, green or blue."""

    def make(name, colour):
        pixels = rng.integers(20, 100, (8, 8, 3), dtype=np.uint8)
        pixels[..., ("red", "green", "blue").index(colour)] += 140
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).resize((48, 48), Image.Resampling.BICUBIC).save(tmp_path / name)
        return tmp_path / name

    return make


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def demo(_private_cache):
    return demo_dataset("demo")


@pytest.fixture(scope="session")
def real_data():
    """Published datasets, for the tests that skip without them."""

    def find(name):
        roots = [
            os.environ.get("NEARSIGHT_TEST_DATA"),
            REPOSITORY / "data",
            REPOSITORY / "../shared/data",
        ]
        for root in filter(None, roots):
            if Path(root, name).exists():
                return Path(root, name)
        pytest.skip(f"{name} is not in data/ or NEARSIGHT_TEST_DATA")

    return find


@pytest.fixture
def make_pictures(tmp_path, rng):
    def make(count, size=(96, 64)):
        files = [tmp_path / f"picture-{i}.png" for i in range(count)]
        for file in files:
            blotches = Image.fromarray(rng.integers(256, size=(6, 6, 3), dtype=np.uint8))
            blotches.resize(size, Image.Resampling.BICUBIC).save(file)
        return files

    return make


@pytest.fixture(scope="session")
def _host_cupy(tmp_path_factory):
    return make_host_cupy(tmp_path_factory.mktemp("cuda"))


@pytest.fixture
def host_cupy(_host_cupy, monkeypatch):
    """Makes `device="cuda"` run the CUDA code on the CPU."""
    if not shutil.which("c++"):
        pytest.skip("there is no C++ compiler")
    monkeypatch.setitem(sys.modules, "cupy", _host_cupy)
    return _host_cupy


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        assert stop.value.code == status
        return capsys.readouterr().out

    return call


@pytest.fixture
def film(tmp_path):
    def make(pictures, suffix="mp4", rate=10):
        with av.open(file := tmp_path / f"film.{suffix}", "w") as container:
            stream = container.add_stream("libx264", rate=rate)
            stream.width, stream.height = pictures[0].size
            for frame in [*map(av.VideoFrame.from_image, pictures), None]:
                container.mux(stream.encode(frame))
        return file

    return make

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from host_cupy import make as make_host_cupy
from PIL import Image

from nearsight.cli import main
from nearsight.datasets._demo import demo_dataset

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

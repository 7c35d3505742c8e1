import pytest

from nearsight.captioning import build_corpus
from nearsight.encoders import Encoder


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
def items(demo):
    return demo.split()


@pytest.fixture
def folder(network, items, tmp_path):
    """A corpus of the first ten items."""
    build_corpus(tmp_path / "corpus", items[:10], encoder="resnet18")
    network.clear()
    return tmp_path / "corpus"

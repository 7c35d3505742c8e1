import pytest

from nearsight.captioning import build_corpus


@pytest.fixture
def items(demo):
    return demo.split()


@pytest.fixture
def folder(network, items, tmp_path):
    """A corpus of the first ten items."""
    build_corpus(tmp_path / "corpus", items[:10], encoder="resnet18")
    network.clear()
    return tmp_path / "corpus"

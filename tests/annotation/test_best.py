import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist

from nearsight import NearsightError
from nearsight.annotation import Annotator, FeatureKernels, train_annotator
from nearsight.datasets import Item
from nearsight.media import read_metadata
from nearsight.search import Document, build_index

COLOURS = ("red", "green", "blue")


@pytest.fixture
def model(colour_network, paint, tmp_path):
    """Pixels tell the colour, and only a tag tells whether a photo is old."""
    items = [
        Item(
            str(n),
            paint(f"{n}.png", COLOURS[n % 3]),
            (),
            (COLOURS[n % 3], *["old"][: n % 2]),
            ("xy"[n % 2],),
        )
        for n in range(48)
    ]
    train_annotator(tmp_path / "model", items)
    for item in items:
        item.file.unlink()
    return tmp_path / "model"


@pytest.mark.parametrize("n_training", [5, 40])
def test_deep_distances_match_their_definition(n_training, rng):
    rows = (rng.normal(size=(n_training + 3, 8)) * np.arange(1, 9)).astype(np.float16)
    centred = rows - rows[3:].mean(axis=0, dtype=float)
    covariance = np.cov(centred[3:].T, bias=True)
    covariance += 0.1 * np.trace(covariance) / 8 * np.eye(8)
    white = centred @ fractional_matrix_power(covariance, -0.25).real
    linear = cdist(white, white[3:], "cosine")
    expected, kernels = np.array([linear, 1 - np.exp(-2.5 * linear)]), FeatureKernels()
    assert_allclose(kernels.fit_transform(rows[3:]), expected[:, 3:], atol=1e-5)
    assert_allclose(kernels.transform(rows), expected, atol=1e-5)


def test_learns_from_features_and_tags(model, paint):
    annotator, files = Annotator(model), [paint(f"{colour}.png", colour) for colour in COLOURS]
    assert [annotator.annotate(file, "x").labels for file in files] == [
        [colour] for colour in COLOURS
    ]
    assert set(annotator.annotate(files[0], "y").labels) == {"red", "old"}
    assert list(annotator.annotate_all(Item("", file) for file in files)) == list(
        map(annotator.annotate, files)
    )
    with pytest.raises(NearsightError, match="No such file"):
        annotator.annotate("gone.png")


def test_sidecars_are_written_only_on_request(run, model, paint, tmp_path):
    file = paint("new/a.png", "blue")
    pixels = file.read_bytes()
    (tmp_path / "new/bad.png").touch()
    labels = json.loads(run("annotate", "predict", model, file.parent, "--json", status=1))[
        "labels"
    ]
    assert labels[0] == "blue" and not list(file.parent.glob("*.xmp"))
    run("annotate", "predict", model, file, "--xmp")
    assert ">blue<" in file.with_name("a.png.xmp").read_text()
    assert (file.read_bytes(), read_metadata(file).keywords) == (pixels, ())


def test_an_index_fits_the_mixture_that_such_a_model_lacks(model, paint, tmp_path, caplog):
    documents = [Document("a", paint("a.png", "red"))]
    assert build_index(tmp_path / "index", documents, model=model).pictures == 1
    assert "has no colour mixture" in caplog.text

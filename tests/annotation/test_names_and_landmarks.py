import json
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from nearsight import NearsightError
from nearsight.annotation import (
    Annotator,
    KernelAnnotator,
    Model,
    _primal,
    _training,
    build_model,
)
from nearsight.datasets import Item

COLOURS = ("red", "green", "blue")


@pytest.fixture
def album(paint, colour_network):
    return [
        Item(str(n), paint(f"{n}.png", colour), labels=(colour,), tags=(f"tag {n % 3}",))
        for n, colour in enumerate(COLOURS * 8)
    ]


def test_names_alone_tag_photos(run, album, tmp_path):
    model = tmp_path / "model"
    assert "from their names" in run("annotate", "train", model, "--concepts", "red | Deep_blue")
    lines = run("annotate", "predict", model, album[2].file, "--json")
    assert json.loads(lines)["labels"] == ["Deep_blue"]
    assert Model(model).info()["photos"] == 0 and "Deep_blue" in Model(model)._repr_html_()


def test_a_name_is_a_prior_that_outlives_its_photos(album, tmp_path):
    build_model(model := tmp_path / "model", concepts=["Red", "blue"])
    before = Annotator(model).annotate(album[0].file)
    Model(model).add(album[:2] + album[3:5] + album[6:8])
    annotator = Annotator(model)
    assert annotator.concepts == ["blue", "green", "Red"]
    assert_allclose(annotator.estimator.name_shares_, [1, 0, 0.2 + 0.8 / 4])
    assert [annotator.annotate(item.file).labels[0] for item in album[9:12]] == [
        "Red",
        *COLOURS[1:],
    ]
    Model(model).remove(["0", "1", "3", "4", "6", "7"])
    assert Annotator(model).annotate(album[0].file) == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"concepts": " | "}, "Give labelled photos"),
        ({"concepts": "dog", "encoder": "resnet18"}, "siglip2"),
        ({"concepts": "dog", "method": "paper"}, "method best"),
    ],
)
def test_what_cannot_read_names_is_refused(settings, cause, tmp_path):
    with pytest.raises(NearsightError, match=cause):
        build_model(tmp_path / "model", **settings)


def test_the_primal_solver_equals_liblinear(rng, monkeypatch):
    monkeypatch.setattr(_primal, "TOLERANCE", 1e-9)
    rows, weights = rng.normal(size=(200, 12)).astype("f4"), rng.random((12, 3))
    truth, weights[0] = rows[:, :3] + rng.normal(size=(200, 3)) > 0.5, 0
    for ours, labels, roots in zip(
        _primal.solve(rows, truth, weights, 3.0).T, truth.T, weights.T**0.5, strict=True
    ):
        peer = LinearSVC(C=3, fit_intercept=False, tol=1e-8).fit(rows * roots, labels)
        assert_allclose(ours, roots * peer.coef_[0], atol=1e-3)


def test_landmarks_keep_the_accuracy_and_each_concepts_weights(rng):
    X, has_tag = rng.normal(size=(900, 10)), rng.random(900) < 0.3
    Y = np.c_[X[:, 0] + X[:, 1] ** 2 > 1, has_tag]
    tags = [["sea" if tagged else "land", f"tag {n % 7}"] for n, tagged in enumerate(has_tag)]
    precisions = []
    for settings in ({}, {"max_exact": 1, "n_landmarks": 200}):
        annotator = KernelAnnotator(**settings).fit(X[:600], Y[:600], tags[:600])
        scores = annotator.decision_function(X[600:], tags[600:])
        precisions.append(average_precision_score(Y[600:], scores))
        by_pixels, by_tags = annotator.tagged_svm_.weights_[:, -1]
        assert by_pixels < 0.3 < 0.5 < by_tags
        assert (annotator.predict(X[600:], tags[600:]) == Y[600:]).mean() > 0.9
    assert precisions[1] > precisions[0] - 0.01


def test_memory_is_linear_in_the_photos(rng):
    peaks = []
    for n in (3000, 12_000):
        X = rng.normal(size=(n, 8))
        tracemalloc.start()
        KernelAnnotator(max_exact=1, n_landmarks=32).fit(X, X[:, :1] > 0, [["a"], ["b"]] * (n // 2))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4.5 * peaks[0] and peaks[1] < 12_000**2 / 4


def test_a_stored_model_keeps_its_landmarks_and_every_photos_tags(album, tmp_path, monkeypatch):
    small = partial(KernelAnnotator, max_exact=1, n_landmarks=8)
    monkeypatch.setattr(_training, "KernelAnnotator", small)
    build_model(tmp_path / "grown", album[:20])
    Model(tmp_path / "grown").add(album[20:])
    build_model(tmp_path / "whole", album)
    grown, whole = (Annotator(tmp_path / name) for name in ("grown", "whole"))
    assert len(whole.estimator.landmarks_) == 8
    assert grown.annotate(album[1].file, "tag 0") == whole.annotate(album[1].file, "tag 0")
    assert [whole.annotate(item.file).labels for item in album[:3]] == [[c] for c in COLOURS]

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from nearsight import NearsightError
from nearsight.annotation import (
    Annotator,
    FisherKernels,
    _model_files,
    _pooling,
    _training,
    train_annotator,
)
from nearsight.benchmarks import annotation as benchmarks
from nearsight.datasets import Item
from nearsight.media import load_picture
from nearsight.metrics import annotation_scores


@pytest.fixture(scope="module")
def model(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotation") / "model"
    train_annotator(folder, demo.split()[:80], method="paper", n_components=4)
    return folder


@pytest.fixture
def few(make_pictures):
    files = make_pictures(8, (48, 48))
    return [
        Item(str(n), file, labels=("Odd" if n % 2 else "even",)) for n, file in enumerate(files)
    ]


def test_learns_the_demo_from_pixels(model, demo):
    annotator, items = (
        Annotator(model),
        [replace(item, tags=()) for item in demo.split("test")[:40]],
    )
    truth = [[concept in item.labels for concept in annotator.concepts] for item in items]
    scores = [list(result.scores.values()) for result in annotator.annotate_all(items)]
    assert annotation_scores(truth, scores)["MAP"] > 3 * np.mean(truth)


def test_learns_from_tags_what_pixels_cannot_show(make_pictures, tmp_path):
    *files, new = make_pictures(25, (48, 48))
    items = [Item(str(n), file, (), ("ab"[n % 2],), ("xy"[n % 2],)) for n, file in enumerate(files)]
    train_annotator(tmp_path / "m", items, method="paper", n_components=2)
    assert [Annotator(tmp_path / "m").annotate(new, [tag]).labels for tag in "XY"] == [["a"], ["b"]]


def test_a_photo_does_not_depend_on_its_batch_nor_on_the_models_place(model, demo, tmp_path):
    items = demo.split("test")[:5]
    batch = list(Annotator(model).annotate_all(items))
    moved = Annotator(shutil.copytree(model, tmp_path / "moved"))
    assert batch == [moved.annotate(item.file, item.tags) for item in items]


@pytest.mark.parametrize("on_disk", [False, True])
def test_distances_are_equation_2_across_shards(on_disk, few, tmp_path, monkeypatch):
    monkeypatch.setattr(_pooling, "PHOTOS_PER_SHARD", 3)
    files = [item.file for item in few]
    kernels = FisherKernels(2, keep_whole=True, memory=tmp_path / "memory" if on_disk else None)
    stored, expected = np.array(kernels.fit_transform(files)), []
    for encoder in kernels.encoders_:
        vectors = encoder.transform(list(map(load_picture, files))).swapaxes(0, 1)
        cells = np.array([cdist(region, region, "cityblock") for region in vectors])
        expected += [cells[0], cells[1], cells[2:5].mean(axis=0), cells[5:].mean(axis=0)]
        assert_allclose(kernels.whole_vectors(encoder.kind), vectors[0], atol=1e-6)
    for ours, exact in zip(stored, expected, strict=True):
        assert_allclose(ours / ours.max(), exact / exact.max(), atol=0.02)
    assert_allclose(kernels.transform(files[1:]), stored[:, 1:])
    assert_allclose(
        kernels.distances(*kernels.encode([load_picture(files[4])]))[:, 0], stored[:, 4]
    )


def test_a_shared_memory_folder_never_gives_other_pictures_distances(few, tmp_path):
    files, kernels = [item.file for item in few], FisherKernels(2, memory=tmp_path / "memory")
    for chosen, seed in ((files[:4], 0), (files[4:], 0), (files[4:], 1), (files[:4], 0)):
        expected = FisherKernels(2, random_state=seed).fit_transform(chosen)
        assert_allclose(kernels.set_params(random_state=seed).fit_transform(chosen), expected)
    assert len(list((tmp_path / "memory").iterdir())) == 3


def test_bad_files_and_odd_labels_are_reported(few, tmp_path, caplog):
    (tmp_path / "bad.jpg").write_text("no picture")
    extra = [
        Item("bad", tmp_path / "bad.jpg", labels=("lost",)),
        replace(few[0], labels=("ODD", "once")),
    ]
    trained = train_annotator(tmp_path / "m", few + extra, method="paper", n_components=2)
    assert (trained.photos, trained.concepts) == (8, {"even": 4, "lost": 0, "Odd": 5, "once": 1})
    assert "bad.jpg" in trained.skipped[0] and "unreliable: 'even', 'once'" in caplog.text
    assert "never given: 'lost'" in caplog.text
    assert Annotator(tmp_path / "m").annotate(few[1].file, "new|tags").labels[0] == "Odd"


def test_names_with_another_separator_are_reported(few, tmp_path, caplog):
    few[0] = replace(few[0], labels=("dog, sea",), tags=("Paris, Texas",))
    train_annotator(tmp_path / "m", few, method="paper", n_components=2)
    assert "'dog, sea' is taken as one label" in caplog.text
    caplog.clear()
    Annotator(tmp_path / "m").annotate(few[0].file, "Paris, Texas|cat; pet")
    assert caplog.messages == [
        "'cat; pet' is taken as one tag. To give several, separate them with |."
    ]


def test_an_interrupted_run_keeps_the_old_model_and_resumes(few, tmp_path, monkeypatch):
    train_annotator(tmp_path / "m", few[:6], method="paper", n_components=2)
    renamed = [replace(item, labels=(f"new {item.labels[0]}",)) for item in few]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(_model_files, "save", lambda *_: 1 / 0)
        train_annotator(tmp_path / "m", renamed, method="paper", n_components=2)
    assert Annotator(tmp_path / "m").concepts == ["even", "Odd"]
    monkeypatch.setattr(PCA, "fit", None)  # no mixture, SVM, vector or distance is made again
    monkeypatch.setattr(SVC, "fit", None)
    monkeypatch.setattr(np, "save", None)
    train_annotator(tmp_path / "m", renamed, method="paper", n_components=2)
    assert Annotator(tmp_path / "m").concepts == ["new even", "new Odd"]
    assert len(list((tmp_path / "m").glob("*-*"))) == 1


def test_a_model_is_not_replaced_while_its_photos_are_away(few, tmp_path):
    train_annotator(tmp_path / "m", few, method="paper", n_components=2)
    away = [*few[:4], *(replace(item, file=tmp_path / "away" / item.id) for item in few[4:])]
    with pytest.raises(NearsightError, match="Is their drive away"):
        train_annotator(tmp_path / "m", away, method="paper", n_components=2)

    annotator = Annotator(tmp_path / "m")  # It is open while the model is replaced.
    renamed = [replace(item, labels=(f"new {item.labels[0]}",)) for item in away]
    train_annotator(tmp_path / "m", renamed, method="paper", n_components=2, force=True)
    assert list(annotator.annotate(few[0].file).scores) == ["new even", "new Odd"]


def test_refuses_before_any_work(few, tmp_path, monkeypatch):
    monkeypatch.setattr(_training, "BYTES_PER_PAIR", 10**8)
    monkeypatch.setattr(_training, "BYTES_PER_PHOTO", _training.memory_limit() / 100)
    for items, settings, message in (
        (few[:3], {}, "4 are needed"),
        ([replace(item, labels=()) for item in few], {}, "'labels' column"),
        (few * 50, {"method": "paper"}, "square of their number"),
        (few * 50, {}, "grows with their number"),
        (few, {"method": "worst"}, "no method"),
    ):
        with pytest.raises(NearsightError, match=message):
            train_annotator(tmp_path / "m", items, **settings)
    assert not (tmp_path / "m").exists()


def test_commands(run, few, tmp_path):
    rows = "".join(f"{item.file.name};{item.labels[0]}|all;tag {item.id}\n" for item in few)
    (tmp_path / "t.csv").write_text(f"File;Labels;Tags\n{rows}")
    model = tmp_path / "m"
    assert "3 concepts from 8" in run(
        "annotate", "train", model, tmp_path / "t.csv", "--method", "paper", "--components", 2
    )
    (tmp_path / "bad.png").touch()
    lines = run("annotate", "predict", model, tmp_path, "--json", status=1).splitlines()
    assert [list(json.loads(line)) for line in lines] == [["file", "scores", "labels"]] * 8
    assert "all (1.00), Odd" in run("annotate", "predict", model, few[1].file)
    assert len(run("annotate", "predict", model, tmp_path / "t.csv").splitlines()) == 8


def test_the_benchmarks_run(tmp_path):
    assert next(benchmarks.manhattan(20, 100, rounds=1)).agrees
    assert 0 < next(benchmarks.paper_size(30, 10, 3)).ours < 2000
    benchmarks._svms(tmp_path, 200, 10, 3)
    assert len(list(tmp_path.iterdir())) == 9


@pytest.mark.parametrize("untagged", [0, 20])
def test_pixels_alone_judge_what_the_tag_kernel_has_not_met(untagged, make_pictures, tmp_path):
    *files, new = make_pictures(29, (32, 32))
    items = [
        Item(str(n), file, (), ("ab"[n % 2],), ("xy"[n % 2],) * (n >= untagged))
        for n, file in enumerate(files)
    ]
    train_annotator(tmp_path / "m", items, method="paper", n_components=2)
    annotator, by_pixels = (
        Annotator(tmp_path / "m"),
        Annotator(tmp_path / "m", tags=False).annotate(new, "x"),
    )
    assert annotator.annotate(new, "x") != by_pixels
    assert (annotator.annotate(new) == by_pixels) == (untagged == 0)


def test_a_data_frames_values_are_read_like_a_tables(model, demo):
    annotator, file = Annotator(model), demo.split("test")[0].file
    for given, meant in (
        (np.nan, ()),
        (None, ()),
        ([2011, ""], ["2011"]),
        ("ball| sea", ["ball", "sea"]),
    ):
        (from_item,) = annotator.annotate_all(Item("", file, None, np.nan, given))
        assert from_item == annotator.annotate(file, given) == annotator.annotate(file, meant)

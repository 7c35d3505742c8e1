"""A corpus, a model and an index offer the same verbs, and report what they skip in one way."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from nearsight import NearsightError
from nearsight.annotation import Annotator, Model, _pooling, build_model
from nearsight.captioning import Captioner, Corpus, build_corpus
from nearsight.datasets import Item
from nearsight.search import Index, Searcher, build_index

COLOURS = ("red", "green", "blue")
STORES = {
    "corpus": (build_corpus, Corpus, "items"),
    "annotate": (build_model, Model, "photos"),
    "search": (build_index, Index, "documents"),
}

pytestmark = pytest.mark.usefixtures("colour_network")


@pytest.fixture
def table(paint, tmp_path, monkeypatch):
    """Writes a table of photos with these numbers. The file of number 99 is no picture."""
    monkeypatch.chdir(tmp_path)

    def write(name, numbers):
        for n in numbers:
            if not Path(f"{n}.png").exists():
                paint(f"{n}.png", COLOURS[n % 3])
        Path("99.png").write_text("no picture")
        rows = [f"{n}.png,a {COLOURS[n % 3]} thing,{COLOURS[n % 3]}\n" for n in numbers]
        Path(name).write_text("file,caption,labels\n" + "".join(rows))
        return name

    return write


@pytest.mark.parametrize("kind", STORES)
def test_the_verbs_in_python(kind, table, caplog):
    build, cls, counted = STORES[kind]
    build("s", table("first.csv", range(6)), encoder="resnet18")
    store, heard = cls("s"), []
    assert (len(store), "5.png" in store, "6.png" in store) == (6, True, False)
    assert store.add(table("more.csv", range(4, 9))).skipped == []
    assert store.remove(["0.png", "nothing", "0.png"]) == ["nothing"]
    assert "Skipped nothing: the" in caplog.text
    assert (len(store), "0.png" in store, "6.png" in store) == (8, False, True)
    assert (store.info()[counted], store.info()["encoder"]) == (8, "resnet18")

    bad = table("bad.csv", [*range(6), 99])
    for report in (store.add(bad, on_skip=heard.append), build("t", bad, on_skip=heard.append)):
        (message,) = report.skipped
        assert message.startswith(f"{Path('99.png').absolute()}: not a picture")
    assert heard == [message] * 2 and caplog.messages.count(f"Skipped {message}") == 2
    with pytest.raises(NearsightError, match=f"nearsight {kind} build"):
        cls("nowhere")


@pytest.mark.parametrize("kind", STORES)
def test_the_verbs_as_commands(kind, table, run):
    assert "0 skipped" in run(kind, "build", "s", table("first.csv", range(6)))
    assert "1 skipped" in run(kind, "add", "s", table("more.csv", [6, 7, 99]), status=1)
    before = json.loads(run(kind, "info", "s", "--json"))[STORES[kind][2]]
    refusal = "Error: There is no option or id --dry-run. Nothing was removed."
    run(kind, "remove", "s", "--dry-run", "0.png", status=refusal)
    run(kind, "remove", "s", "0.png")
    run(kind, "remove", "s", "1.png", "nothing", status=1)
    assert run(kind, "info", "s").split()[2:4] == [f"{STORES[kind][2]}:", str(before - 2)]


def test_captioners_annotators_and_searchers_pickle(table, tmp_path, monkeypatch):
    source, file = table("t.csv", range(15)), tmp_path / "4.png"
    for kind, (build, _, _) in STORES.items():
        build(kind, source, encoder="siglip")
    users = [
        (Captioner("corpus", k=3), lambda captioner: captioner.caption(file)),
        (Captioner("corpus", method="paper"), lambda captioner: captioner.caption(file)),
        (Annotator("annotate", threshold_rule="frequency"), lambda model: model.annotate(file)),
        (Searcher("search"), lambda searcher: searcher.search("green")),
        (Searcher("search", method="paper"), lambda searcher: searcher.search("thing")),
    ]
    users[3][0].estimator.set_params(words_weight=1)
    monkeypatch.chdir(tmp_path.parent)
    for user, ask in users:
        expected, data = ask(user), pickle.dumps(user)
        assert ask(pickle.loads(data)) == expected


@pytest.fixture
def items(paint):
    return [
        Item(str(n), paint(f"{n}.png", COLOURS[n % 3]), (), (COLOURS[n % 3],), ("xy"[n % 2],))
        for n in range(16)
    ]


def scores(folder, item):
    return list(Annotator(folder).annotate(item.file, item.tags).scores.values())


def test_a_changed_model_is_the_one_built_from_the_same_photos(items, tmp_path):
    *training, new = items
    relabelled = replace(training[3], id="again", labels=("old",))
    build_model(tmp_path / "fresh", [*training[2:], relabelled], seed=3)
    build_model(tmp_path / "m", training[:9], seed=3)
    for item in training[:3] + training[4:9]:
        item.file.unlink()
    assert Model(tmp_path / "m").add([*training[9:], relabelled]).concepts["old"] == 1
    Model(tmp_path / "m").remove(["0", "1"])
    assert_allclose(scores(tmp_path / "m", new), scores(tmp_path / "fresh", new))
    with pytest.raises(NearsightError, match="without these, has 3"):
        Model(tmp_path / "m").remove(map(str, range(12)))
    assert len(Model(tmp_path / "m")) == 13


def test_a_changed_paper_model_keeps_its_mixtures_and_vectors(items, tmp_path, monkeypatch):
    monkeypatch.setattr(_pooling, "PHOTOS_PER_SHARD", 4)
    files, model = [item.file for item in items], tmp_path / "m"
    build_model(model, items[:9], method="paper", n_components=2)
    before, scores_before = (
        Annotator(model).estimator.kernels_.transform(files),
        scores(model, items[15]),
    )
    Model(model).add(items[9:14])
    Model(model).remove([str(n) for n in range(9, 14)])
    assert_allclose(scores(model, items[15]), scores_before)
    Model(model).remove(["0", "5"])
    Model(model).add(items[9:12])
    after = Annotator(model).estimator.kernels_.transform(files)
    assert_allclose(after[:, :, :7], before[:, :, [1, 2, 3, 4, 6, 7, 8]])
    assert [after[:, 9 + n, 7 + n].max() for n in range(3)] == [0, 0, 0] and after[0, 0].min() > 0


def test_an_older_model_is_described_but_must_be_built_again_to_change(tmp_path):
    model = Model(
        shutil.copytree(Path(__file__).parent / "released/samples/model-2-best", tmp_path / "m")
    )
    assert model.info() == {
        "format": 2,
        "photos": 12,
        "concepts": 4,
        "method": "best",
        "encoder": "siglip",
        "precision": "exact",
    }
    with pytest.raises(NearsightError, match=r"has format 2.*build it again"):
        model.remove("0")


def test_a_concept_comes_and_goes_with_its_readable_photos(items, tmp_path):
    build_model(tmp_path / "m", items, seed=None)
    model = Model(tmp_path / "m")
    ghost = Item("ghost", tmp_path / "absent.png", labels=("ghost",))
    assert "ghost" not in model.add([ghost]).concepts
    model.remove(item.id for item in items if item.labels == ("red",))
    assert Annotator(tmp_path / "m").concepts == ["blue", "green"]


@pytest.mark.parametrize("store", ["corpus", "annotate", "search"])
def test_flags_name_the_columns_of_a_table(store, items, run, tmp_path):
    rows = "".join(f"{item.file.name},{item.labels[0]},{item.labels[0]}\n" for item in items)
    (table := tmp_path / "odd.csv").write_text(f"Bild,Farbe,Art\n{rows}")
    flags = "--file-column", "Bild", "--caption-column", "farbe", "--labels-column", "Art"
    for command in ("build", "add"):
        assert "16" in run(store, command, tmp_path / "store", table, *flags)
    expected = {"corpus": ("captions", 16), "annotate": ("concepts", 3), "search": ("texts", 16)}
    assert expected[store] in json.loads(run(store, "info", tmp_path / "store", "--json")).items()

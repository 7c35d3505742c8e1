"""The three systems and the study, with a user's function or features file."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearsight import NearsightError
from nearsight.annotation import Annotator, build_model
from nearsight.captioning import Captioner, Corpus, build_corpus
from nearsight.search import Index, Searcher, build_index
from nearsight.study.chapter import open_chapter
from nearsight.study.report.gallery import picture_of

COLOURS = ("red", "green", "blue")
MODULE = """
import numpy as np
def colours(pictures):
    return [np.asarray(picture.resize((2, 2))).ravel() for picture in pictures]
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_parts", None)


def write_table(name, numbers):
    colours = {f"img/{n}.png": COLOURS[n % 3] for n in numbers}
    rows = [(file, f"a {colour} wall", colour) for file, colour in colours.items()]
    pd.DataFrame(rows, columns=["file", "caption", "labels"]).to_csv(name, index=False)
    return colours


def write_features(name, numbers, seed=0):
    rows = np.eye(12)[np.arange(60) % 3] + np.random.default_rng(seed).normal(0, 0.05, (60, 12))
    np.savez(name, files=[f"img/{n}.png" for n in numbers], features=rows[list(numbers)])


@pytest.fixture(params=["features file", "function"])
def encoders(request, paint):
    """The options to build with, and those for the items from 30 on."""
    tables = write_table("first.csv", range(30)) | write_table("more.csv", range(30, 36))
    if request.param == "function":
        for file, colour in (tables | {"img/40.png": "green"}).items():
            paint(file, colour)
        Path("my_parts.py").write_text(MODULE)
        return [("--encoder", "my_parts:colours")] * 2
    write_features("first.npz", range(30))
    write_features("more.npz", range(30, 41))
    return ("--encoder", "first.npz"), ("--encoder", "more.npz")


def test_captioning(encoders, run):
    first, more = encoders
    assert "30 new" in run("corpus", "build", "corpus", "first.csv", *first)
    assert "30 unchanged" in run("corpus", "add", "corpus", "first.csv", *first)
    assert "6 new" in run("corpus", "add", "corpus", "more.csv", *more)
    result = json.loads(run("caption", "corpus", "img/40.png", "--json", *more))
    assert result["caption"] == "a green wall"
    assert "a green wall" in run("caption", "corpus", "img/40.png", "--html", *more)


def test_annotation(encoders, run):
    first, more = encoders
    assert "from 30 photos" in run("annotate", "build", "model", "first.csv", *first)
    assert "from 36 photos" in run("annotate", "add", "model", "more.csv", *more)
    assert "holds 35" in run("annotate", "remove", "model", "img/0.png")
    result = json.loads(run("annotate", "predict", "model", "img/40.png", "--json", *more))
    assert result["labels"] == ["green"]


def test_search(encoders, run):
    def found(*query):
        lines = run("search", "query", "index", "--json", "--top", 11, *query).splitlines()
        return {json.loads(line)["texts"]["en"] for line in lines}

    first, more = encoders
    assert "30 with a picture" in run("search", "build", "index", "first.csv", *first)
    added = run("search", "add", "index", "more.csv", *more)
    assert "36 with a picture" in added and "missing" not in added
    assert "35 with a picture" in run("search", "remove", "index", "img/0.png")
    assert found("blue") == found("blue", "--method", "paper") == {"a blue wall"}
    assert found("--like", "img/40.png", *more) == {"a green wall"}


@pytest.mark.parametrize("encoders", ["function"], indirect=True)
def test_a_store_never_imports_a_function(encoders):
    for build, folder in [(build_corpus, "corpus"), (build_model, "model"), (build_index, "index")]:
        build(folder, "first.csv", encoder="my_parts:colours")
    del sys.modules["my_parts"]
    for use in (
        lambda: Captioner("corpus"),
        lambda: Corpus("corpus").add("more.csv"),
        lambda: Annotator("model"),
        lambda: Index("index").add("more.csv"),
        lambda: Searcher("index").like("img/1.png"),
    ):
        with pytest.raises(NearsightError, match=r"my_parts:colours.*Pass the function again"):
            use()
    assert "my_parts" not in sys.modules


def test_a_store_follows_its_features_file():
    write_table("table.csv", range(31))
    write_features("features.npz", range(30))
    added = build_corpus("corpus", "table.csv", encoder="features.npz")
    assert added.new == 30 and "30.png: it is not in features.npz" in added.skipped[0]
    write_features("features.npz", range(33))
    assert Corpus("corpus").add("table.csv").new == 1
    assert Captioner("corpus").caption("img/32.png").caption == "a blue wall"
    write_features("features.npz", range(33), seed=1)
    with pytest.raises(NearsightError, match=r"gives img/0\.png other features"):
        Captioner("corpus")
    Path("features.npz").unlink()
    with pytest.raises(NearsightError, match="which is not there"):
        Captioner("corpus")


def test_an_index_from_features_says_what_needs_pictures():
    write_table("table.csv", range(6))
    write_features("features.npz", range(5))
    write_features("others.npz", range(10, 15))
    built = build_index("index", "table.csv", encoder="features.npz")
    assert (built.documents, built.pictures, len(built.skipped)) == (6, 5, 1)
    with pytest.raises(NearsightError, match="None of the files is in others"):
        build_index("index", "table.csv", encoder="others.npz")
    with pytest.raises(NearsightError, match="none can be pruned"):
        Index("index").add("table.csv", prune=True)
    with pytest.raises(NearsightError, match="Use the method best"):
        Searcher("index", method="paper").like("img/1.png")


def test_the_study_takes_them(encoders, tmp_path):
    parameters = {"datasets": "first.csv", "encoder": encoders[0][1]}
    inputs = open_chapter("00_overview", "demo", str(tmp_path), "", 0, **parameters).inputs
    (splits,) = inputs.photos()
    nearest = (splits.test.features @ splits.train.features.T).argmax(axis=1)
    assert [splits.train.references[row] for row in nearest] == splits.test.references
    assert picture_of(splits.test.items[0]).startswith("data:image/jpeg")


def test_the_examples_in_the_extending_page_run(paint, run):
    for file, colour in (write_table("captions.csv", range(36)) | {"photo.jpg": "red"}).items():
        paint(file, colour)
    page = (Path(__file__).parents[1] / "docs/extending.md").read_text()
    page = page.partition("## How the code is arranged")[0].replace("resnet34", "resnet18")
    blocks, namespace = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {"__name__": "page"}
    for block in blocks:
        exec(block, namespace)
    assert Captioner("timm-corpus").caption("photo.jpg").caption == "a red wall"
    assert Corpus("pca-corpus").info().items() >= {"hasher": "itq", "bits": 32}.items()

    (definition,) = [block for block in blocks if "def colours" in block]
    Path("my_parts.py").write_text(definition.partition("build_corpus")[0])
    (command,) = re.findall(r"```sh\nnearsight (.*my_parts.*)\n", page)
    assert "a red wall" in run(*command.split())

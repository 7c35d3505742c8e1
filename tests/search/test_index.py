import io
import json
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

from nearsight import NearsightError, search
from nearsight.annotation import train_annotator
from nearsight.benchmarks import text as benchmarks
from nearsight.search import Document, Searcher, _shards
from nearsight.search.trec import trec_lines

build_index = partial(search.build_index, method="paper")


@pytest.fixture
def documents(tmp_path, rng):
    """All say the same. The first ten and the last are red, and the others blue."""
    (tmp_path / "home").mkdir()
    for n in range(14):
        colour = [60, 60, 200] if 10 <= n < 13 else [200, 60, 60]
        pixels = colour + rng.integers(-40, 40, (48, 48, 3))
        Image.fromarray(pixels.astype("u1")).save(tmp_path / f"home/{n}.png")
    return [Document(str(n), tmp_path / f"home/{n}.png", {"en": "a thing"}) for n in range(14)]


def test_pictures_rerank_and_find_their_like(documents, tmp_path, monkeypatch):
    monkeypatch.setattr(_shards, "ROWS_PER_SHARD", 4)
    unseen = [
        Document("no file", None, {"en": "thing"}),
        Document("lost", tmp_path / "lost.png", {"en": "thing"}),
    ]
    built = build_index(tmp_path / "home/index", [*documents, *unseen], n_components=4)
    assert (built.documents, built.pictures, len(built.skipped)) == (16, 14, 1)
    searcher = Searcher(shutil.move(tmp_path / "home", tmp_path / "moved") / "index")
    ranking = searcher.estimator.set_params(visual_feedback="text").rank("thing")
    assert ranking.documents[:13].tolist() == [*range(10), 13, 14, 15]
    hits = searcher.like(tmp_path / "moved/11.png", top=3)
    assert (hits[0].file, hits[0].score) == (str(tmp_path / "moved/11.png"), 1)
    assert {hit.id for hit in hits} == {"10", "11", "12"}


def test_takes_an_annotation_models_mixture(documents, demo, tmp_path):
    train_annotator(tmp_path / "model", demo.split()[:4], method="paper", n_components=2)
    build_index(tmp_path / "index", documents, model=tmp_path / "model")
    ours, theirs = tmp_path.glob("*/*-data-*/colour.safetensors")
    assert ours.read_bytes() == theirs.read_bytes()
    with pytest.raises(NearsightError, match="is no annotation model"):
        build_index(tmp_path / "other", documents, model=tmp_path / "index")


def test_a_collection_without_text_or_without_pictures(documents, tmp_path):
    build_index(tmp_path / "a", documents[0].file)
    assert Searcher(tmp_path / "a").search("thing") == []
    assert Searcher(tmp_path / "a").like(documents[1].file)[0].id == "0.png"
    build_index(tmp_path / "a", documents, pictures=False)
    with pytest.raises(NearsightError, match="without pictures"):
        Searcher(tmp_path / "a").like(documents[1].file)
    with pytest.raises(NearsightError, match="nothing to index"):
        build_index(tmp_path / "a", [Document("empty")])


def test_commands(run, documents, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "home")
    rows = "".join(f"{n}.png,photo {n},a thing <script>,Ding {n}x\n" for n in range(14))
    (tmp_path / "home/t.csv").write_text(f"file,id,en,de\n{rows}")
    assert "14 with text and 14 with a picture" in run(
        "search", "build", "i", "t.csv", "--method", "paper"
    )
    assert "12.png" in run("search", "query", "i", "Ding", "12x").splitlines()[0]
    hits = run("search", "query", "i", "--en", "thing", "--de", "Ding", "--json").splitlines()
    assert list(json.loads(hits[-1])["parts"]) == [
        "BM25",
        "synonyms",
        "file name",
        "feedback",
        "visual",
    ]
    page = run("search", "query", "i", "<script>", "--html")
    assert "<script" not in page and page.count("data:image/jpeg") == 14 and "visual&nbsp;" in page
    run("search", "query", "i", "", status="Error: The query is empty. Give a word to search for.")

    (tmp_path / "home/topics.tsv").write_text("ID\tDE\ten\n1\tDing 3x\t\n2\t\tthe\n")
    lines = run("search", "run", "i", "topics.tsv", status=1)
    ir_measures = pytest.importorskip("ir_measures")
    found = ir_measures.read_trec_run(io.StringIO(lines))
    assert ir_measures.calc_aggregate([ir_measures.AP], {"1": {"photo%203": 1}}, found) == {
        ir_measures.AP: 1
    }


def test_a_run_never_lists_an_id_twice():
    with pytest.raises(NearsightError, match="both written a%20b"):
        next(trec_lines("1", ["a b", "a%20b"], "run"))


def test_the_benchmark_runs(monkeypatch):
    monkeypatch.setattr("nearsight.study.timing.SETTLE", 0)
    assert (
        np.isfinite([result.ratio for result in benchmarks.large_collection(6000, rounds=1)]).sum()
        == 3
    )

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from nearsight import NearsightError
from nearsight.search import (
    Document,
    FusionRanker,
    Searcher,
    _index,
    _shards,
    add_to_index,
    build_index,
    remove_from_index,
)

pytestmark = pytest.mark.usefixtures("colour_network")
THINGS = {"red": "a cherry", "green": "a frog", "blue": "the sky"}


@pytest.fixture
def documents(paint):
    """The last of each colour has no text."""
    return [
        Document(
            f"{colour}{n}", paint(f"{colour[0]}/{n}.png", colour), {"en": text} if n < 3 else {}
        )
        for colour, text in THINGS.items()
        for n in range(4)
    ]


def ids(hits):
    return [hit.id for hit in hits]


def test_a_bare_folder_is_searchable(run, paint, tmp_path):
    for n, colour in enumerate(THINGS):
        paint(f"bare/{n}.png", colour)
    index = tmp_path / "index"
    assert "0 with text and 3 with a picture" in run("search", "build", index, tmp_path / "bare")
    assert "1.png" in run("search", "query", index, "something green").splitlines()[0]
    assert "picture&nbsp;" in run("search", "query", index, "blue", "--html")
    paint("bare/new.png", "red")
    assert "holds 4 documents" in run("search", "add", index, tmp_path / "bare")
    assert "holds 3 documents" in run("search", "remove", index, "0.png", "nothing", status=1)
    assert json.loads(run("search", "query", index, "red", "--json", "--top", 1))["id"] == "new.png"


@pytest.mark.parametrize("encoder", ["siglip", "resnet18"])
def test_a_picture_without_text_is_found_by_its_look_alikes(encoder, documents, tmp_path):
    unseen = Document("no file", None, {"en": "a frog"})
    build_index(tmp_path / "i", [*documents, unseen], encoder=encoder, n_components=2)
    hits = Searcher(tmp_path / "i").search("frog", 5)
    assert (set(ids(hits[:4])), hits[4].id) == ({"green0", "green1", "green2", "no file"}, "green3")
    assert [hit.score for hit in hits] == pytest.approx([sum(hit.parts.values()) for hit in hits])
    like = Searcher(tmp_path / "i").like(documents[9].file, 4)
    assert (like[0].id, like[0].score, {name[:-1] for name in ids(like)}) == ("blue1", 1, {"blue"})


def test_the_look_alike_score_is_a_ridge_regression(rng):
    features = rng.normal(size=(60, 8)).astype("f4")
    texts = [f"dog {'word ' * n}" for n in range(10)] + ["cat"] * 35 + [None] * 15
    ranker = FusionRanker(words_weight=0, alpha=0.7).fit(texts, features=features)
    ours, text = ranker.rank("dog"), ranker.text_ranker_.rank("dog")
    target = np.r_[text.scores / text.scores[0], np.zeros(35)]
    alpha = 0.7 * 45 * features[:45].var(axis=0).mean()
    expected = Ridge(alpha).fit(features[:45], target).predict(features)
    assert_allclose(ours.scores, 16 * (expected - expected.mean())[ours.documents], atol=1e-3)


def test_words_count_only_as_far_as_a_text_has_the_query(documents, run, tmp_path, capsys):
    texts = {"en": "Anna " + "and her many old friends, " * 20}
    build_index(tmp_path / "i", [*documents, replace(documents[3], id="x", texts=texts)])
    searcher = Searcher(tmp_path / "i")
    assert ids(searcher.search("a frog under a huge blue umbrella"))[0].startswith("blue")
    assert searcher.search("blue frog")[0].fits and ids(searcher.search("Anna", 1)) == ["x"]
    assert searcher.search("Anna")[0].fits and not searcher.search("a submarine")[0].fits
    assert "Nothing seems to fit" in run("search", "query", tmp_path / "i", "submarine", "--html")


def test_paper_gives_the_same_on_either_index(documents, tmp_path):
    for method in ("paper", "best"):
        build_index(tmp_path / method, documents, method=method, n_components=2)
    first, second = (Searcher(tmp_path / name, method="paper") for name in ("paper", "best"))
    assert first.search("frog cherry") == second.search("frog cherry")
    assert first.like(documents[0].file) == second.like(documents[0].file)


def test_random_changes_give_what_a_new_index_gives(documents, tmp_path, rng, monkeypatch):
    monkeypatch.setattr(_shards, "ROWS_PER_SHARD", 3)
    build_index(tmp_path / "i", documents[:7], n_components=2)
    held = {doc.id: doc for doc in documents[:7]}
    for step in range(6):
        some = [documents[n] for n in rng.permutation(np.arange(1, 12))[:3]]
        if step % 2:
            gone = remove_from_index(tmp_path / "i", [doc.id for doc in some])
            assert len(gone.skipped) == sum(held.pop(doc.id, None) is None for doc in some)
        else:
            add_to_index(tmp_path / "i", some)
            held |= {doc.id: doc for doc in some}
        build_index(tmp_path / "new", held.values(), n_components=2)
        assert Searcher(tmp_path / "i").search("red sky") == Searcher(tmp_path / "new").search(
            "red sky"
        )
        for doc in held.values():
            hit = Searcher(tmp_path / "i", method="paper").like(doc.file, 1)[0]
            assert (hit.id, hit.score) == (doc.id, 1)


def test_adding_loses_nothing_and_needs_no_old_picture(documents, tmp_path, caplog):
    long = replace(documents[0], texts={"en": "word " * 100 + "zebra"})
    build_index(tmp_path / "i", [long, *documents[1:4]], n_components=2)
    shutil.rmtree(tmp_path / "r")
    more = [Document("red0", None, {"de": "Kirsche"}), replace(documents[8], id="red1")]
    for _ in range(2):
        built = add_to_index(tmp_path / "i", more)
        assert (built.documents, built.pictures, built.skipped) == (5, 5, [])
    assert "Another file has the id red1" in caplog.text
    searcher = Searcher(tmp_path / "i", method="paper")
    assert ids(searcher.search("zebra")) == ids(searcher.search("Kirsche")) == ["red0"]
    assert searcher.search("sky")[0].id.startswith("red1~")


def test_refuses_to_empty_an_index_or_to_undo_anothers_change(documents, tmp_path, monkeypatch):
    build_index(tmp_path / "i", documents[:2], pictures=False)
    with pytest.raises(NearsightError, match="would leave nothing"):
        remove_from_index(tmp_path / "i", ["red0", "red1"])

    def meanwhile(*arguments, merger=_index.Merger):
        remove_from_index(tmp_path / "i", "red0")
        return merger(*arguments)

    monkeypatch.setattr(_index, "Merger", meanwhile)
    with pytest.raises(NearsightError, match="has just changed"):
        add_to_index(tmp_path / "i", documents[2:3])
    assert len(Searcher(tmp_path / "i")) == 1


def test_texts_that_all_match_tell_nothing_of_look_alikes(documents, run, tmp_path):
    some = [*documents[:4], replace(documents[7], id="-x")]
    build_index(tmp_path / "i", some, encoder="resnet18", n_components=2)
    assert ids(Searcher(tmp_path / "i").search("cherry")) == ["red0", "red1", "red2"]
    assert "holds 4 documents" in run("search", "remove", tmp_path / "i", "-x")

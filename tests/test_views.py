"""Results as a cell's value and as a command's page, and the evidence that they show."""

import json
import pickle
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image

from nearsight._storage.fingerprint import fingerprint
from nearsight.annotation import Annotator, Model, build_model
from nearsight.captioning import (
    Caption,
    Captioner,
    ConsensusCaptioner,
    Corpus,
    Neighbour,
    RidgeCaptioner,
    bleu_matrix,
    build_corpus,
)
from nearsight.captioning._cider import Cider
from nearsight.captioning.words import as_lines
from nearsight.datasets import Dataset, Item
from nearsight.media import load_frames
from nearsight.media.thumbnails import frame_thumbnails
from nearsight.media.views import without_file_links
from nearsight.search import Document, Index, Searcher, build_index

MARKUP = "<u>$x$"


def shown(value):
    """The text and the HTML that a notebook gets."""
    bundle, _ = DisplayFormatter().format(value)
    return bundle["text/plain"], bundle["text/html"]


def legend(html):
    return re.findall(r"<b>([^<]+)</b>: ", html)


@pytest.fixture
def items(colour_network, paint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [
        Item(
            f"{MARKUP}{colour}{n}",
            paint(f"<u> #{colour}{n}.png", colour),
            (f"a {colour} {MARKUP} ball", f"something {colour}"),
            (f"{colour} {MARKUP}",),
        )
        for colour in ("red", "green")
        for n in range(6)
    ]


@pytest.fixture
def stores(items):
    build_corpus("corpus", items, encoder="siglip")
    build_model("model", items, encoder="siglip")
    documents = [Document(item.id, item.file, {"en": item.captions[0]}) for item in items]
    build_index("index", documents, n_components=2)


@pytest.mark.parametrize("files_are_gone", [False, True])
def test_every_result_shows_itself(stores, items, files_are_gone):
    file, captioner, annotator = items[0].file, Captioner("corpus"), Annotator("model")
    dataset, hits = Dataset(MARKUP, {MARKUP: items * 500}), Searcher("index").search("red")
    with_pictures = [
        *(captioner.caption(file), captioner.contact_sheet([file] * 2)),
        *(Captioner("corpus", method="paper").caption(file), Corpus("corpus")),
        *(captioner.caption_features(np.ones((1, 768))), annotator.annotate(file)),
        *(annotator.contact_sheet(items), hits, hits[0], Searcher("index").like(file)),
        *(Index("index"), dataset, dataset.split(MARKUP), dataset.split("all")[:2], items[0]),
    ]
    explanations = RidgeCaptioner().fit(np.eye(12), [i.captions for i in items]).explain(np.eye(12))
    for item in items if files_are_gone else ():
        item.file.unlink()
    for value in [*with_pictures, Model("model"), explanations, explanations[0]]:
        text, html = shown(value)
        assert len(text) < 1200 and len(html) < 100_000
        assert "<u>" not in html and "&lt;u&gt;" in html
    for value in with_pictures:
        html = shown(value)[1]
        assert "href" not in without_file_links(html)
        assert ("data:image/jpeg" in html) != files_are_gone
        assert ("file not found" in html) == ("Missing: " in html) == files_are_gone


def test_a_store_that_has_gone_still_has_a_repr(stores):
    for name, store in {"corpus": Corpus, "model": Model, "index": Index}.items():
        opened = store(name)
        assert "=12," in repr(opened)
        shutil.rmtree(name)
        text, html = shown(opened)
        assert "cannot be read" in text and "There is no" in html


def test_a_list_of_results_is_still_a_list(stores):
    hits = Searcher("index").search("red", 8)
    assert isinstance(hits, list) and hits == list(hits) == pickle.loads(pickle.dumps(hits))
    assert json.loads(json.dumps(asdict(hits[0])))["matched"]["text"] == ["red"]
    assert repr(hits).endswith("... and 3 more]")
    assert re.findall(r"<b>(\d+)</b>", shown(hits[2:][1:3])[1]) == ["4", "5"]
    assert len(asdict(Dataset("d", {"train": [Item("a", Path("a"))]}))["splits"]["train"]) == 1


def test_showing_an_item_does_not_change_its_cache_key(items):
    dataset = Dataset("d", {"train": items})
    before = fingerprint(dataset)
    shown(dataset), shown(dataset.split())
    assert fingerprint(dataset) == before


@pytest.fixture
def arrays(rng):
    words = ["a", "dog", "cat", "runs", "sits", "on", "grass", "snow"]
    captions = [[" ".join(rng.choice(words, 6)) for _ in range(1 + n % 3)] for n in range(40)]
    return rng.normal(size=(40, 8)), captions, rng.normal(size=(5, 8))


def test_support_under_paper_is_each_neighbours_part_of_the_consensus(arrays):
    X, captions, queries = arrays
    for found in ConsensusCaptioner(k=9, m=5).fit(X, captions).explain(queries):
        candidates = [text for row in found.neighbours for text in captions[row]]
        rows = np.array([row for row in found.neighbours for _ in captions[row]])
        winner = candidates.index(found.caption)
        similarities = bleu_matrix(candidates)[winner]
        counted = [at for at in np.argsort(-similarities, kind="stable") if at != winner][:5]
        for row, support, text in zip(
            found.neighbours, found.support, found.closest_captions, strict=True
        ):
            expected = sum(similarities[at] for at in counted if rows[at] == row) / 5
            assert support == pytest.approx(expected)
            assert similarities[candidates.index(text)] == similarities[rows == row].max()
        assert found.support.sum() == pytest.approx(found.agreement)


class RandomTextEncoder:
    def encode_texts(self, texts):
        return np.random.default_rng(0).normal(size=(len(texts), 8))


@pytest.mark.parametrize("text_encoder", [None, RandomTextEncoder()])
def test_support_under_best_is_each_neighbours_part_of_the_cider(arrays, text_encoder):
    X, captions, queries = arrays
    captioner = RidgeCaptioner(k=9, text_encoder=text_encoder).fit(X, captions)
    for found in captioner.explain(queries):
        for at, row in enumerate(found.neighbours):
            if row == found.source:
                assert found.closest_captions[at] == found.caption
                continue
            cider = Cider(as_lines([found.caption, *captions[row]]), captioner._idf)
            shares = [0, *[found.weights[at] / len(captions[row])] * len(captions[row])]
            assert found.support[at] == pytest.approx(cider.utilities(shares)[0], abs=1e-6)
        assert found.support.sum() == pytest.approx(found.agreement, abs=1e-5)


def test_the_source_comes_first_and_then_the_most_support():
    supports = [0, 0.1, -0.5, 0.4, 0.2, 0.3, 0.05, 0.01]
    neighbours = [Neighbour(f"id{n}", "", n, 0.5, s, f"text{n}") for n, s in enumerate(supports)]
    html = shown(Caption("", "text7", "id7", 1, neighbours, [], confidence=0.79))[1]
    assert re.findall(r"text(\d)</p>", html) == list("73541")
    assert "not the probability" in html and "more familiar than 79%" in html


def test_a_clip_is_shown_by_the_frames_that_were_used(items, film):
    red, green = (Image.open(items[n].file) for n in (0, -1))
    clip = film([red] * 20 + [green] * 20)
    build_corpus("corpus", items, encoder="resnet18")

    def pictures(value):
        subject = shown(value)[1].partition('class="ns-evidence"')[0]
        return re.findall('<img src="(.*?)"', subject)

    for frame, count in ((None, 3), ("first", 1), (6, 6)):
        used = load_frames(clip, frame or "key")
        for number, picture in enumerate(used):
            picture.save(f"{number}.png")
        expected = [frame_thumbnails(f"{number}.png")[0] for number in range(count)]
        assert pictures(Captioner("corpus", frame=frame).caption(clip)) == expected
    first, second = map(pictures, Captioner("corpus").caption_shots(clip))
    assert len(first) == len(second) == 3 and not set(first) & set(second)


def test_a_page_names_the_skipped_files(stores, run, paint):
    paint("new/good.png", "red")
    Path("new/<b>ad.png").write_text("no picture")
    pages = [
        run("caption", "corpus", "new", "--html", status=1),
        run("annotate", "predict", "model", "new", "--html", status=1),
        shown(Captioner("corpus").contact_sheet("new"))[1],
        shown(Annotator("model").contact_sheet("new"))[1],
    ]
    for page in pages:
        assert "1 file skipped" in page and "&lt;b&gt;ad.png: not a picture" in page
        assert "good.png" in page


def test_a_hit_links_to_its_file_and_the_legend_has_only_its_parts(stores, items, run):
    page = run("search", "query", "index", "red", "--html")
    assert f'href="{items[0].file.as_uri()}"' in page and "<mark>red</mark>" in page
    assert legend(page) == ["words", "look-alike", "picture"]
    html = shown(Searcher("index", method="paper").search("ball", 3))[1]
    assert legend(html) == ["BM25"] and 'href="%3Cu%3E%20%23red0.png"' in html
    assert legend(shown(Searcher("index").like(items[0].file))[1]) == ["visual"]


class Thesaurus:
    def synonyms(self, word):
        return {"car": ["auto", "cars"]}.get(word, [])


@pytest.mark.parametrize(
    ("texts", "query", "matched", "marked"),
    [
        ({"en": "Dogs run, cats sit"}, "the dog flies", {"text": ["dog"]}, ["Dogs"]),
        ({"en": "An auto"}, "car", {"synonyms": ["auto"]}, ["auto"]),
        ({"en": "A wave"}, "surf wave", {"text": ["wave"], "file name": ["surf"]}, ["wave"]),
        ({"fr": "Un été"}, {"fr": "ETE"}, {"text": ["ete"]}, ["été"]),
        ({"de": "Ein Tennisspieler"}, {"de": "Tennis"}, {"text": ["tennis"]}, ["Tennisspieler"]),
        ({"en": "红色的风筝"}, "风筝", {"text": ["风筝"]}, ["风", "筝"]),
        ({"en": "word " * 100 + "kite"}, "kite", {"text": ["kite"]}, []),
    ],
)
def test_a_hit_has_the_words_that_matched(texts, query, matched, marked, tmp_path, monkeypatch):
    monkeypatch.setattr("nearsight.search._files.find_wordnet", Thesaurus)
    others = [Document(str(n), None, {"de": "Tennis Spieler", "en": "flies"}) for n in range(3)]
    build_index(tmp_path / "i", [*others, Document("it", None, texts, "BigSurfDay.jpg")])
    (hit,) = (hit for hit in Searcher(tmp_path / "i").search(query) if hit.id == "it")
    assert hit.matched == matched
    assert re.findall("<mark>(.*?)</mark>", shown(hit)[1]) == marked

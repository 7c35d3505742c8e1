import unicodedata
import zipfile
from collections import Counter
from pathlib import Path

import bm25s
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import jensenshannon

from nearsight import NearsightError
from nearsight.search import Document, FeedbackRanker, Searcher, build_index
from nearsight.search._names import Names
from nearsight.search._wordnet import find_wordnet

BARE = {"name_weight": 0, "synonym_weight": 0, "feedback": None}
LANGUAGES = ("en", "de", "fr")
WORDS = [f"w{n}" for n in range(25)]
needs_wordnet = pytest.mark.skipif(not find_wordnet(), reason="WordNet is not installed")


@pytest.fixture
def index(tmp_path):
    def make(*texts, names=()):
        documents = [
            Document(
                str(n),
                None,
                text if isinstance(text, dict) else {"en": text},
                dict(enumerate(names)).get(n, ""),
            )
            for n, text in enumerate(texts)
        ]
        build_index(tmp_path / "index", documents)
        return Searcher(tmp_path / "index")

    return make


@pytest.fixture
def texts(rng):
    def sentence():
        return " ".join(rng.choice(WORDS, rng.integers(1, 9)))

    return [{key: sentence() for key in LANGUAGES if rng.random() < 0.5} for _ in range(1500)]


def ids(hits):
    return [int(hit.id) for hit in hits]


@pytest.mark.parametrize(("k1", "b"), [(1.5, 0.75), (0.9, 0.4)])
@pytest.mark.parametrize("aggregate", ["sum", "maximum", "mean", "blend"])
def test_scores_are_those_of_bm25s(aggregate, k1, b, texts):
    query, scores = {"en": "w1 w2 w1", "de": "w3", "fr": "w4 w99"}, np.full((3, len(texts)), np.nan)
    for row, key in zip(scores, LANGUAGES, strict=True):
        holders = [n for n, text in enumerate(texts) if key in text]
        peer = bm25s.BM25(k1=k1, b=b)
        peer.index([texts[n][key].split() for n in holders], show_progress=False)
        row[holders] = peer.get_scores(query[key].split())
    known, best = np.isfinite(scores).sum(axis=0).clip(1), np.nan_to_num(scores).max(axis=0)
    total = np.nansum(scores, axis=0)
    expected = {
        "sum": total,
        "maximum": best,
        "mean": total / known,
        "blend": (best + total / known) / 2,
    }
    ranking = FeedbackRanker(aggregate=aggregate, k1=k1, b=b, **BARE).fit(texts).rank(query, 200)
    assert_allclose(ranking.scores, np.sort(expected[aggregate])[::-1][:200], rtol=1e-5)
    assert_allclose(ranking.scores, expected[aggregate][ranking.documents], rtol=1e-5)


@pytest.mark.parametrize(
    ("language", "written", "asked"),
    [
        ("en", "The DOGS running", "dog run"),
        ("en", "A ﬁne café", "FINE CAFE"),
        ("de", "Große Mädchen", "GROSSE madchen"),
        ("de", "Bäume", unicodedata.normalize("NFD", "BÄUME")),
        ("de", "Bäume", "Baeume"),
        ("fr", "L’été d'un cœur", "ete coeur"),
        ("fr", "Les élèves", "ELEVE"),
        ("fr", "premières enneigées", "premier enneige"),
        ("fr", "rayée mariées créée", "rayé mariés créé"),
        ("en", "Lego™ in Tromsø and Łódź", "lego tromso lodz"),
    ],
)
def test_case_accents_and_forms_do_not_matter(language, written, asked, index):
    searcher = index({}, {language: written}, {language: "other words"})
    assert searcher.search({language: asked}) == searcher.search({language: written})
    assert ids(searcher.search(asked)) == [1]


def test_german_compounds_meet_their_parts(index):
    searcher = index(
        *(
            {"de": text}
            for text in ["Tennis", "Tennis", "Spieler", "Spieler", "Tennisspieler", "Ball"]
        )
    )
    assert ids(searcher.search("Tennis")) == [0, 1, 4]
    assert ids(searcher.search("Tennisspieler"))[0] == 4
    assert set(ids(searcher.search("Tennisball"))) == {0, 1, 4, 5}


def test_tea_is_not_an_english_article(index):
    searcher = index({"fr": "tasse de café"}, {"fr": "tasse de thé", "de": None}, "a cup")
    assert [ids(searcher.search(text)) for text in ("tasse de thé", "the cup")] == [[1, 0], [2]]


@needs_wordnet
def test_a_german_article_has_no_english_synonyms(index):
    searcher = index("people go", {"de": "Katze"}, "an automobile", {"fr": "un chat"})
    found = [ids(searcher.search(text)) for text in ("der die das", "die Katze", "die", "car")]
    assert found == [[], [1], [0], [2]]


def test_blanks_and_other_types_from_a_program(index, tmp_path):
    nan = float("nan")
    build_index(tmp_path / "a", [Document(1, nan, {"en": "dog"}, nan)])
    assert ids(Searcher(tmp_path / "a").search({"en": "dog", "de": None, "fr": nan})) == [1]
    for query, message in ((None, "empty"), (["dog"], "is text")):
        with pytest.raises(NearsightError, match=message):
            Searcher(tmp_path / "a").search(query)
    with pytest.raises(NearsightError, match="Two documents"):
        build_index(tmp_path / "a", [Document(1), Document("1")])
    assert index("dog", names=["St. Bernard dog"]).search("bernard dog")[0].parts["file name"] > 0


def test_no_hits_are_explained(index, caplog):
    assert index("a cup").search("der und") == []
    assert "In the language de, the query has only stop words" in caplog.text


def test_a_word_may_be_a_stop_word_elsewhere(index):
    searcher = index("a man in a hat", {"de": "the Band"}, "a car")
    assert [ids(searcher.search(text)) for text in ("the man", "hat", "car", "zebra")] == [
        [0],
        [0],
        [2],
        [],
    ]
    for query, message in (
        ("", "empty"),
        ("?!", "empty"),
        ("the of", "stop words"),
    ):
        with pytest.raises(NearsightError, match=message):
            searcher.search(query)
    for query, message in (({"es": "perro"}, "en, de, fr"), ("x" * 10_001, "10,000")):
        with pytest.raises(NearsightError, match=message):
            searcher.search(query)


@pytest.mark.parametrize("seed", range(10))
def test_names_match_the_obvious_search(seed):
    rng = np.random.default_rng(seed)
    names, words = (
        ["".join(rng.choice(list("ab"), rng.integers(n))) for _ in range(20)] for n in (30, 12)
    )
    words = [word for word in words if len(word) >= 3]
    expected = [
        sum(
            max((n for n in range(min(4, len(w)), len(w) + 1) if w[:n] in name), default=0)
            for w in words
        )
        for name in names
    ]
    assert_allclose(
        Names.of(names).shares(words, np.arange(20)) * len("".join(words)), expected, rtol=1e-5
    )


def test_a_name_lifts_only_documents_that_match(index):
    searcher = index(
        "surfer",
        "surfer",
        "surfer",
        "cat",
        names=["1.jpg", "BigSurf.jpg", "SURFERS.png", "surfer.jpg"],
    )
    hits = searcher.search("surfer")
    assert ids(hits) == [2, 1, 0]
    assert hits[1].parts["file name"] == pytest.approx(4 / 6 * hits[0].parts["file name"])
    assert searcher.estimator.rank("surfer", 1).documents.tolist() == [2]


@needs_wordnet
def test_only_the_best_two_synonyms_count_and_less_than_the_word(index):
    texts = ["car", "auto", "auto machine", "auto machine motorcar", "machine motorcar", "motorcar"]
    searcher = index(*(text + " padding" * (3 - text.count(" ")) for text in texts))
    scores = {int(hit.id): hit for hit in searcher.search({"en": "cars"})}
    assert scores[0].score > scores[2].score == pytest.approx(2 * scores[1].score)
    assert scores[3].score == pytest.approx(scores[2].score)
    assert scores[1].parts == {
        "BM25": 0,
        "synonyms": pytest.approx(scores[1].score),
        "file name": 0,
    }


@needs_wordnet
def test_wordnet():
    synonyms = find_wordnet().synonyms
    assert {"kid", "child"} <= set(synonyms("children")) and "automobile" in synonyms("cars")
    assert [synonyms(word) for word in ("zzzz", "!", "日本")] == [[], [], []]
    assert "man" in synonyms("men") and "hands" not in synonyms("men")
    assert synonyms("zyrian") == ["komi"]  # the last line of its file


def test_wordnet_in_nltks_zip(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "wordnet.zip", "w") as archive:
        for part in ("noun", "verb", "adj"):
            archive.writestr(f"wordnet/index.{part}", "cat n 1 0 1 0 00000000\n")
            archive.writestr(
                f"wordnet/data.{part}", "00000000 05 n 02 cat 0 Puss(a) 0 000 | gloss\n"
            )
            archive.writestr(f"wordnet/{part}.exc", "")
    monkeypatch.setenv("NEARSIGHT_WORDNET", str(tmp_path / "wordnet"))
    assert find_wordnet().synonyms("cats") == ["cat", "puss"]


def test_without_wordnet_the_stage_is_skipped(index, monkeypatch, caplog):
    monkeypatch.setenv("NEARSIGHT_WORDNET", str(Path("nowhere")))
    assert ids(index("car", "automobile").search("car")) == [0]
    assert "WordNet was not found" in caplog.text


@pytest.mark.parametrize("reading", ["printed", "text"])
def test_feedback_is_equation_5(reading, index, texts):
    texts = texts[:200]
    ranker, query = index(*texts).estimator, dict.fromkeys(LANGUAGES, "w1 w2")
    before = ranker.set_params(**BARE).rank(query).documents.tolist()

    def similarity(a, b):
        counts = [
            [[Counter(texts[n][key].split())[w] for w in WORDS] for n in (a, b)]
            for key in texts[a].keys() & texts[b]
        ]
        return np.mean([1 - jensenshannon(p, q, 2) ** 2 for p, q in counts]) if counts else np.nan

    pairs = np.array([[similarity(a, b) for b in before[:10]] for a in before[10:]])
    pairs = np.where(np.isnan(pairs), np.nanmean(pairs, axis=1, keepdims=True), pairs)
    ranks = np.arange(10, len(before))[:, None] if reading == "printed" else np.arange(10)
    expected = dict(zip(before[10:], (pairs / (ranks + 1)).sum(axis=1), strict=True))
    after = ranker.set_params(feedback=reading).rank(query)
    assert after.documents[:10].tolist() == before[:10] and (np.diff(after.scores) <= 0).all()
    assert_allclose(
        after.parts["feedback"][10:], [expected[n] for n in after.documents[10:]], atol=1e-9
    )
    assert (np.diff(after.parts["feedback"][10:]) <= 0).all()

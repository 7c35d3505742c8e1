import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.kernel_ridge import KernelRidge

from nearsight import NearsightError
from nearsight.captioning import Captioner, Corpus, _best, _neighbourhoods, build_corpus
from nearsight.captioning._neighbourhoods import Neighbourhood
from nearsight.captioning._projection import telling_directions, unit
from nearsight.captioning._store import Store
from nearsight.datasets import Item
from nearsight.encoders import Encoder

CHERRIES = ("a red cherry", "a cherry", "one red cherry on a plate")


@pytest.fixture
def corpus(colour_network, paint, tmp_path):
    """It has nothing blue."""
    texts = {
        "red": CHERRIES,
        "green": ("a green <b>frog</b> --> here", "a green frog --> here <b>"),
    }
    items = [
        Item(f"{colour}{n}", paint(f"{colour}{n}.png", colour), own)
        for colour, own in texts.items()
        for n in range(40)
    ]
    build_corpus(tmp_path / "corpus", items, encoder="siglip")
    return tmp_path / "corpus"


def test_ridge_weights_predict_as_kernel_ridge_regression(rng):
    vectors, targets = unit(rng.normal(size=(21, 6))), rng.normal(size=(20, 3))
    near = Neighbourhood([None] * 20, None, vectors @ vectors[:20].T, 1)
    peer = KernelRidge(_best.NOISE, kernel="rbf", gamma=_best.STEEPNESS / 2).fit(
        vectors[:20], targets
    )
    assert_allclose(_best.ridge_weights(near) @ targets, peer.predict(vectors[20:])[0])


def test_a_caption_is_a_stored_sentence_with_its_evidence(corpus, paint):
    result = Captioner(corpus, k=50).caption(paint("new.png", "red"))
    assert result.caption in CHERRIES and result.source.startswith("red") and result.confident
    distances = [one.distance for one in result.neighbours]
    assert len(distances) == 50 and distances == sorted(distances)
    assert max(result.neighbours, key=lambda one: one.weight).id.startswith("red")


def test_the_match_with_the_picture_overrules_a_majority(colour_network, paint, film, tmp_path):
    captions = ("a blue ball", "a blue ball", "a red ball")
    items = [Item(str(n), paint(f"{n}.png", "red"), captions) for n in range(5)]
    items.append(Item("other", paint("other.png", "green"), ("some grass",)))
    build_corpus(tmp_path / "c", items, encoder="siglip")
    assert Captioner(tmp_path / "c", m=1).caption(items[0].file).caption == "a blue ball"
    assert colour_network == []
    for item in items[:2]:
        assert Captioner(tmp_path / "c", m=2).caption(item.file).caption == "a red ball"
    assert colour_network == ["a blue ball", "a red ball"]  # each was read once
    files = [film([Image.open(items[0].file)] * 4), items[0].file]
    for m, expected in ((None, ["a blue ball", "a red ball"]), (2, ["a red ball"] * 2)):
        assert list(map(str, Captioner(tmp_path / "c", m=m).caption_all(files))) == expected


def test_it_says_when_the_corpus_has_nothing_like_a_picture(run, corpus, paint):
    file = paint("sky.png", "blue")
    assert "sky.png: the corpus has nothing like this" in run("caption", corpus, file, "--xmp")
    assert "nothing like this" in run("caption", corpus, file, "--html")
    assert not list(file.parent.glob("*.xmp"))
    assert not json.loads(run("caption", corpus, file, "--json"))["confident"]
    assert "nothing like" not in run("caption", corpus, file, "--threshold", 0)
    Corpus(corpus).add(
        Item(f"blue{n}", paint(f"blue{n}.png", "blue"), ("the sky",)) for n in range(40)
    )
    assert "sky.png: the sky" in run("caption", corpus, file, "--xmp")
    assert "the sky" in file.with_name("sky.png.xmp").read_text()
    with pytest.raises(NearsightError, match="from 0 to 1"):
        Captioner(corpus, threshold=50)


def test_confidence_is_calibrated_on_the_corpuss_own_kind(corpus, paint):
    files = [paint(f"new{n}.png", ("red", "green")[n % 2]) for n in range(60)]
    confidence = [own.confidence for own in Captioner(corpus).caption_all(files)]
    assert 0.3 < np.median(confidence) < 0.7 and np.ptp(confidence) > 0.7


def test_a_video_is_captioned_shot_by_shot(run, corpus, paint, film):
    files = [corpus.with_name("red0.png"), paint("sky.png", "blue"), corpus.with_name("green0.png")]
    video = film([Image.open(file) for file in files for _ in range(25)], rate=1)
    header, first, note, last = run("caption", corpus, video, "--vtt").strip().split("\n\n")
    times, caption = first.split("\n")
    assert (header, times) == ("WEBVTT", "00:00:00.000 --> 00:00:25.000") and caption in CHERRIES
    assert note.startswith("NOTE 00:00:25.000 to 00:00:50.000")
    times, caption = last.split("\n")
    assert times == "00:00:50.000 --> 00:01:15.000" and "--&gt;" in caption and "<" not in caption
    with pytest.raises(NearsightError, match="not a video"):
        next(Captioner(corpus).caption_shots(files[0]))


@pytest.mark.parametrize("captions", [("!",), ("the same",)])
def test_captions_that_say_nothing_still_give_one(captions, network, items, tmp_path):
    build_corpus(tmp_path / "c", [replace(item, captions=captions) for item in items[:120]])
    assert Captioner(tmp_path / "c").caption(items[130].file).caption == captions[0]
    assert Corpus(tmp_path / "c").clean().misfits == []


@pytest.mark.parametrize(
    ("hasher", "burst", "sample"), [("sdh", 1, 8000), ("lsh", 3, 8000), ("lsh", 1, 99)]
)
def test_confidence_stays_calibrated(hasher, burst, sample, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(_neighbourhoods, "SAMPLE", sample)
    shots = np.repeat(rng.normal(size=(300, 32)), burst, axis=0)
    features = unit(shots + rng.normal(0, 0.2, shots.shape)).astype("f4")
    items = [Item(str(n), tmp_path / str(n), (f"w{n % 20}",)) for n in range(len(features))]
    with (store := Store(tmp_path / "c")).creating() as tables:
        tables.insert(items, [item.id for item in items], features)
        tables.refit(hasher, 256)
    queries = unit(rng.normal(size=(100, 32))).astype("f4")
    choices = _best.BestRetriever(store, Encoder("resnet18")).choose(queries, 5, 1)
    assert 0.35 < np.median([own.confidence for own in choices]) < 0.65


def test_the_projection_keeps_the_directions_that_bear_on_words(rng):
    features = rng.normal(size=(1500, 12)).astype("f4")
    cells = np.digitize(features[:, :3], np.linspace(-1.2, 1.2, 7))
    items = [f"w{a}{b} v{b}{c} u{a}{c} t{a}{b}{c}\n".encode() for a, b, c in cells]
    lengths = np.linalg.norm(telling_directions(features, items), axis=1)
    assert lengths[:3].min() > 1.3 * lengths[3:].max()
    assert telling_directions(features[:500], items[:500]) is None

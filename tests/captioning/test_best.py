import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.kernel_ridge import KernelRidge

from nearsight import NearsightError
from nearsight._core.arrays import unit_length
from nearsight.captioning import Captioner, Corpus, RidgeCaptioner, build_corpus
from nearsight.datasets import Item

CHERRIES = ("a red cherry", "a cherry", "one red cherry on a plate")


@pytest.fixture
def corpus(colour_network, paint, tmp_path):
    """It has nothing blue."""
    texts = {
        "red": CHERRIES,
        "green": ("a green <b>frog</b> --> here", "a green frog --> here <b>"),
    }
    items = [
        Item(f"{colour}{n}", paint(f"{colour}{n}.png", colour), captions)
        for colour, captions in texts.items()
        for n in range(40)
    ]
    build_corpus(tmp_path / "corpus", items, encoder="siglip")
    return tmp_path / "corpus"


def test_ridge_weights_predict_as_kernel_ridge_regression(rng):
    features, targets = rng.normal(size=(21, 6)), rng.normal(size=(20, 3))
    captioner = RidgeCaptioner(None, gamma=3, alpha=0.2).fit(features[:20], ["a caption"] * 20)
    (result,) = captioner.explain(features[20:])
    vectors = unit_length(features - features[:20].sum(axis=0) / 21)
    peer = KernelRidge(0.2, kernel="rbf", gamma=3 / 2).fit(vectors[:20], targets)
    assert_allclose(
        result.weights @ targets[result.neighbours], peer.predict(vectors[20:])[0], atol=1e-5
    )


def test_a_caption_is_a_stored_sentence_with_its_evidence(corpus, paint):
    result = Captioner(corpus, k=50).caption(paint("new.png", "red"))
    assert result.caption in CHERRIES and result.source.startswith("red") and result.confident
    distances = [near.distance for near in result.neighbours]
    assert len(distances) == 50 and distances == sorted(distances)
    assert max(result.neighbours, key=lambda near: near.weight).id.startswith("red")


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
        for name in ("m", "n_finalists"):
            assert (
                list(map(str, Captioner(tmp_path / "c", **{name: m}).caption_all(files)))
                == expected
            )


def test_it_says_when_the_corpus_has_nothing_like_a_picture(run, corpus, paint):
    file = paint("sky.png", "blue")
    assert "sky.png: the corpus has nothing like this" in run("caption", corpus, file, "--xmp")
    assert "nothing like this" in run("caption", corpus, file, "--html")
    assert not list(file.parent.glob("*.xmp"))
    assert not json.loads(run("caption", corpus, file, "--json"))["confident"]
    for flag in ("--min-confidence", "--threshold"):
        assert "nothing like" not in run("caption", corpus, file, flag, 0)
    Corpus(corpus).add(
        Item(f"blue{n}", paint(f"blue{n}.png", "blue"), ("the sky",)) for n in range(40)
    )
    assert "sky.png: the sky" in run("caption", corpus, file, "--xmp")
    assert "the sky" in file.with_name("sky.png.xmp").read_text()
    with pytest.raises(NearsightError, match="from 0 to 1"):
        Captioner(corpus, threshold=50)


def test_confidence_is_calibrated_on_the_corpuss_own_kind(corpus, paint):
    files = [paint(f"new{n}.png", ("red", "green")[n % 2]) for n in range(60)]
    confidence = [result.confidence for result in Captioner(corpus).caption_all(files)]
    assert 0.3 < np.median(confidence) < 0.7 and np.ptp(confidence) > 0.7


@pytest.mark.parametrize("n_items", [1, 2, 3])
def test_a_tiny_corpus_is_sure_only_of_pictures_like_its_own(n_items, rng):
    features = unit_length(rng.gamma(0.7, size=(40, 512)))  # positive, as a network's are
    captioner = RidgeCaptioner().fit(features[:n_items], ["a caption"] * n_items)
    edited = unit_length(features[0] + 0.2 * features[-1])
    assert captioner.explain([edited])[0].confidence > 0.9
    assert {result.confidence for result in captioner.explain(features[3:])} == {0}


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
def test_confidence_stays_calibrated(hasher, burst, sample, rng):
    shots = np.repeat(rng.normal(size=(300, 32)), burst, axis=0)
    features = unit_length(shots + rng.normal(0, 0.2, shots.shape))
    captioner = RidgeCaptioner(hasher, k=5, n_bits=256, sample_size=sample)
    captioner.fit(features, [f"w{n % 20}" for n in range(len(features))])
    results = captioner.explain(unit_length(rng.normal(size=(100, 32))))
    assert 0.35 < np.median([result.confidence for result in results]) < 0.65


def test_the_projection_keeps_the_directions_that_bear_on_words(rng):
    features = rng.normal(size=(1500, 12)).astype("f4")
    cells = np.digitize(features[:, :3], np.linspace(-1.2, 1.2, 7))
    captions = [f"w{a}{b} v{b}{c} u{a}{c} t{a}{b}{c}" for a, b, c in cells]
    lengths = np.linalg.norm(RidgeCaptioner("lsh").fit(features, captions).projection_, axis=1)
    assert lengths[:3].min() > 1.3 * lengths[3:].max()
    assert RidgeCaptioner("lsh").fit(features[:500], captions[:500]).projection_ is None
    assert RidgeCaptioner("lsh", n_directions=0).fit(features, captions).projection_ is None

import json
import math

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from nearsight import NearsightError
from nearsight.datasets import load_dataset
from nearsight.metrics import CaptionScorer, coco_results
from nearsight.metrics import meteor as _meteor
from nearsight.metrics._tokenizer import approximate_tokenize, ptb_tokenize
from nearsight.metrics.java import has_java

needs_java = pytest.mark.skipif(not has_java(), reason="needs Java")

REFERENCES = [["A dog runs on the grass.", "a puppy playing"], ["Two cats sleep."], ["A red car."]]


def pycocoevalcap_tokens(groups):
    return PTBTokenizer().tokenize(
        {i: [{"caption": c} for c in captions] for i, captions in enumerate(groups)}
    )


@needs_java
def test_matches_pycocoevalcap(demo):
    items = demo.split("test")[:40]
    references = [item.captions[1:] for item in items]
    runs = [[item.captions[n] for item in items] for n in (0, 1)]  # the second matches exactly
    runs.append([*runs[0][:30], *runs[1][:9], "..."])
    truth, pycocoevalcap_meteor = pycocoevalcap_tokens(references), Meteor()
    for captions, scores in zip(runs, CaptionScorer(references).score_many(runs), strict=True):
        results = pycocoevalcap_tokens([caption] for caption in captions)
        bleu = Bleu().compute_score(truth, results)[0]
        others = [
            metric.compute_score(truth, results)
            for metric in (pycocoevalcap_meteor, Rouge(), Cider())
        ]
        assert list(scores.overall.values()) == pytest.approx(
            [*bleu, *(result[0] for result in others)]
        )
        np.testing.assert_allclose(scores.cider, others[-1][1])


@needs_java
def test_reproduces_the_published_scores(real_data):
    published, truth, results = (
        json.loads((real_data("caption-metrics") / f"{name}.json").read_text())
        for name in ("published_scores", "fakecap_gts_tokenized", "fakecap_res_tokenized")
    )
    scores = CaptionScorer(truth.values(), tokenized=True).score([results[key][0] for key in truth])
    names = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr"]
    assert [round(value, 3) for value in scores.overall.values()] == [published[n] for n in names]


@needs_java
@pytest.mark.parametrize("tokenized", [False, True])
def test_separators_in_a_caption_shift_nothing(tokenized):
    scorer = CaptionScorer(REFERENCES, tokenized=tokenized)
    clean, odd = scorer.score_many(
        [first, "Two cats sleep.", "A red car."]
        for first in ("a b c d e f", "a\rb\vc\fd\u2028e\nf")
    )
    np.testing.assert_array_equal(odd.cider, clean.cider)
    assert odd.overall["METEOR"] == clean.overall["METEOR"] > 0


@needs_java
def test_meteors_separator_is_only_text():
    counts = _meteor.aligner.counts([("cats ||| dogs", ["birds ||| fish"]), ("cats", ["cats"])])
    assert _meteor.meteor(counts).tolist() == [0, 1]


@needs_java
def test_meteor_survives_a_decimal_comma_and_reports_its_death(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    aligner = _meteor.Aligner()
    assert _meteor.meteor(aligner.counts([("a dog", ["a dog"])])) == 1
    aligner._process.kill()
    aligner._process.wait()
    with pytest.raises(NearsightError, match="has stopped"):
        aligner.counts([("a dog", ["a dog"])])


@needs_java
def test_tokens_do_not_depend_on_the_next_caption():
    assert len({ptb_tokenize(["the letter B.", after])[0] for after in ("The end", "and so")}) == 1


@needs_java
def test_the_approximate_tokenizer_agrees_on_common_forms():
    captions = [
        "The dog's \"ball\" isn't red (or blue), Mr. Smith!",
        "A 3.5 star T-shirt & a black/white cap at 10:30... they're $5; we cannot go",
    ]
    assert approximate_tokenize(captions) == ptb_tokenize(captions)


@needs_java
def test_the_approximate_tokenizer_agrees_on_real_captions(real_data):
    captions = [
        c for item in load_dataset(real_data("flickr8k")).split("all") for c in item.captions
    ]
    assert np.mean(np.array(approximate_tokenize(captions)) == ptb_tokenize(captions)) > 0.999


def test_without_java_only_meteor_is_missing(monkeypatch):
    monkeypatch.setenv("PATH", "")
    scorer = CaptionScorer(REFERENCES)
    scores = scorer.score([captions[0].upper() for captions in REFERENCES]).overall
    assert "Java was not found" in scorer.note
    assert math.isnan(scores.pop("METEOR"))
    assert scores.pop("CIDEr") > 5
    assert list(scores.values()) == pytest.approx([1] * 5)


def test_refuses():
    with pytest.raises(NearsightError, match="at least two"):
        CaptionScorer([["one item"]])
    with pytest.raises(NearsightError, match="Item 1 has no reference"):
        CaptionScorer([["a"], []])
    with pytest.raises(NearsightError, match="1 captions for 3 items"):
        CaptionScorer(REFERENCES).score(["a"])


def test_coco_results():
    results = json.loads(coco_results(["42", "007"], ["a", "b"]))
    assert results == [{"image_id": 42, "caption": "a"}, {"image_id": "007", "caption": "b"}]

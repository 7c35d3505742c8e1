import json

import numpy as np
import pandas as pd
import pytest

from nearsight import NearsightError
from nearsight._core.markup import templates
from nearsight._storage.fingerprint import fingerprint
from nearsight.datasets import Item
from nearsight.metrics import CaptionScorer, coco_results

REFERENCES = {7: ["a dog runs on grass", "a puppy plays"], 3: ["two cats sleep"], 5: ["a red car"]}
CAPTIONS = {5: "a blue car", 7: "a dog runs", 3: "two birds sleep"}


@pytest.fixture(autouse=True)
def _without_java(monkeypatch):
    monkeypatch.setenv("PATH", "")


def records(texts_by_id):
    return [{"image_id": key, "caption": text} for key, texts in texts_by_id for text in texts]


@pytest.mark.parametrize(
    "references",
    [
        REFERENCES,
        {str(key): texts for key, texts in REFERENCES.items()},
        {np.int64(key): [{"caption": t} for t in texts] for key, texts in REFERENCES.items()},
        records(REFERENCES.items()),
        {"images": [], "annotations": records(REFERENCES.items())},
        [Item(str(key), "absent.jpg", tuple(texts)) for key, texts in REFERENCES.items()],
        pd.Series(REFERENCES),
    ],
)
@pytest.mark.parametrize(
    "captions",
    [
        CAPTIONS,
        {str(key): [text] for key, text in CAPTIONS.items()},
        {float(key): [{"caption": text}] for key, text in CAPTIONS.items()},
        records((key, [text]) for key, text in CAPTIONS.items()),
        pd.Series(CAPTIONS),
        [CAPTIONS[key] for key in REFERENCES],
        pd.Series([CAPTIONS[key] for key in REFERENCES]),
    ],
)
def test_every_form_is_joined_by_id(references, captions):
    in_order = CaptionScorer(REFERENCES.values()).score([CAPTIONS[key] for key in REFERENCES])
    scores = CaptionScorer(references).score(captions)
    assert scores.overall["BLEU-1"] == pytest.approx(7 / 9)
    assert scores.ids == ["7", "3", "5"]
    np.testing.assert_array_equal(scores.cider, in_order.cider)


def test_nonsense_scores_nothing():
    scores = CaptionScorer(REFERENCES).score(dict.fromkeys(REFERENCES, "zzz qqq"))
    assert scores.overall["BLEU-1"] == pytest.approx(0)


@pytest.mark.parametrize(
    ("references", "captions", "message"),
    [
        (REFERENCES, {7: "a", 3: "b", 9: "c"}, r"no caption: 5\. Unknown .* no reference: 9\."),
        (dict.fromkeys(range(30), "a"), {0: "a"}, r": 1, 2, .* 10 and 19 more\."),
        (REFERENCES, CAPTIONS | {"7": "a"}, "the id 7 twice"),
        (REFERENCES, CAPTIONS | {7: ["a", "dog"]}, "Item 7 has 2 captions"),
        (REFERENCES, CAPTIONS | {7: None}, "item 7 has None"),
        (REFERENCES, CAPTIONS | {7: {"text": "a"}}, "must be text"),
        (REFERENCES, "abc", "not str"),
        (REFERENCES, {"a", "b", "c"}, "no order"),
        (REFERENCES, pd.DataFrame(columns=["a", "b", "c"]), "not DataFrame"),
        (REFERENCES.values(), CAPTIONS, "the references do not"),
        (REFERENCES | {3: []}, CAPTIONS, "Item 3 has no reference"),
        ("abc", ["a", "b", "c"], "not str"),
    ],
)
def test_refuses(references, captions, message):
    with pytest.raises(NearsightError, match=message):
        CaptionScorer(references).score(captions)


@pytest.mark.parametrize("runs", [{"abc": CAPTIONS}, ["abc"], "abc"])
def test_one_run_or_named_runs_do_not_pass_for_a_list_of_runs(runs):
    with pytest.raises(NearsightError, match="must be a list"):
        CaptionScorer(REFERENCES).score_many(runs)


def test_coco_results_looks_captions_up_by_id():
    assert json.loads(coco_results(["3"], CAPTIONS)) == [{"image_id": 3, "caption": CAPTIONS[3]}]
    with pytest.raises(NearsightError, match="no caption: 4"):
        coco_results([3, 4], CAPTIONS)


def test_scores_display_themselves():
    scores = CaptionScorer([["a dog"], ["a cat"]] * 500).score(["a dog"] * 1000)
    assert repr(scores).startswith("<CaptionScores of 1,000 captions: BLEU-1 0.750, ")
    assert len(repr(scores)) < 200
    assert "<td>0.750</td>" in scores._repr_html_()
    assert "<td>needs Java</td>" in scores._repr_html_()


def test_showing_scores_does_not_change_the_cache_key():
    before = fingerprint(CaptionScorer)
    templates.cache.clear()
    emptied = fingerprint(CaptionScorer)
    CaptionScorer(REFERENCES).score(CAPTIONS)._repr_html_()
    assert before == emptied == fingerprint(CaptionScorer)

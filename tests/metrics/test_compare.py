import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge

from nearsight import NearsightError
from nearsight.metrics import CaptionScorer, _bootstrap
from nearsight.metrics.java import has_java
from nearsight.metrics.meteor import aligner, meteor
from nearsight.study.report.claims import mean_interval


@pytest.fixture
def texts(rng):
    """References, and two runs that get fewer and more of their words wrong."""
    words = ["a", "dog", "cat", "runs", "sleeps", "on", "the", "red", "grass", "car"]
    sentences = [rng.choice(words, rng.integers(5, 12)) for _ in range(20)]

    def noisy(share):
        kept = [sentence[: rng.integers(4, 12)] for sentence in sentences]
        return [" ".join(np.where(rng.random(len(s)) < share, "zebra", s)) for s in kept]

    return [[" ".join(s)] for s in sentences], {"good": noisy(0.1), "bad": noisy(0.5)}


def test_intervals_are_those_of_scoring_each_resample_again(texts, monkeypatch):
    monkeypatch.setattr(_bootstrap, "N_RESAMPLES", 100)
    references, runs = texts
    table = CaptionScorer(references, tokenized=True).compare(runs, against="bad")
    meteor_counts = has_java() and {
        name: aligner.counts(list(zip(run, references, strict=True))) for name, run in runs.items()
    }

    def score_again(name, items):
        truth = {n: references[item] for n, item in enumerate(items)}
        results = {n: [runs[name][item]] for n, item in enumerate(items)}
        scores = [*Bleu().compute_score(truth, results, verbose=0)[0]]
        scores.append(Rouge().compute_score(truth, results)[0])
        if has_java():
            scores.append(meteor(meteor_counts[name][items].sum(axis=0)))
        return scores

    draws = np.random.default_rng(0).integers(20, size=(100, 20))
    good, bad = (np.array([score_again(name, items) for items in draws]) for name in runs)
    metrics = ["BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "ROUGE-L", "METEOR"][: good.shape[1]]
    rows = table[table.run == "good"].set_index("metric").loc[metrics]
    for prefix, values in {"": good, "difference_": good - bad}.items():
        expected = np.quantile(values, [0.025, 0.975], axis=0, method="nearest").T
        np.testing.assert_allclose(rows[[f"{prefix}low", f"{prefix}high"]], expected)


def test_values_are_the_scores_and_cider_has_the_interval_of_the_study(texts, monkeypatch):
    monkeypatch.setenv("PATH", "")
    references, runs = texts
    scorer = CaptionScorer(references)
    good, bad = scorer.score_many(runs.values())
    table = scorer.compare(runs | {"copy": runs["bad"]}, against="bad").set_index(["run", "metric"])
    assert table.loc["good"].value.to_dict() == pytest.approx(good.overall, nan_ok=True)
    gains = good.cider - bad.cider
    expected = [20, good.cider.mean(), *mean_interval(good.cider), gains.mean()]
    assert table.loc["good", "CIDEr"].tolist() == pytest.approx([*expected, *mean_interval(gains)])
    assert (table.loc["copy"].drop("METEOR").filter(like="difference") == 0).all(axis=None)


def test_refuses(texts):
    references, runs = texts
    scorer = CaptionScorer(references)
    with pytest.raises(NearsightError, match="Choose from: good, bad"):
        scorer.compare(runs, against="worst")
    with pytest.raises(NearsightError, match="In the run 'short': There are 1 captions"):
        scorer.compare(runs | {"short": ["a"]})
    with pytest.raises(NearsightError, match="name: captions"):
        scorer.compare(runs["good"])

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pycocoevalcap.cider import cider_scorer

from nearsight.captioning._cider import Cider, NgramIdf
from nearsight.captioning.words import as_lines


def by_pycocoevalcap(caption, reference, items):
    """With one more item, which has no words: that is our smoothing."""
    scorer = cider_scorer.CiderScorer()
    scorer.crefs = [cider_scorer.cook_refs(texts) for texts in [*items, [""]]]
    scorer.compute_doc_freq()
    scorer.crefs[0], scorer.ctest = (
        cider_scorer.cook_refs([reference]),
        [cider_scorer.cook_test(caption)],
    )
    return scorer.compute_cider()[0]


@pytest.mark.parametrize("vocabulary", ["ab", "abcdefgh"])
def test_utilities_are_weighted_sums_of_cider(vocabulary, rng):
    def some(n):
        return [" ".join(rng.choice(list(vocabulary), rng.integers(1, 14))) for _ in range(n)]

    items, captions, weights = [some(2) for _ in range(5)], some(7), rng.normal(size=7)
    pairs = np.array([[by_pycocoevalcap(c, r, items) for r in captions] for c in captions])
    np.fill_diagonal(pairs, 0)
    ours = Cider(as_lines(captions), NgramIdf(list(map(as_lines, items)))).utilities(weights)
    assert_allclose(ours, pairs @ weights, atol=1e-4)


def test_captions_without_words_score_nothing():
    lines = as_lines(["!", "?", "a dog", "a dog"])
    assert_allclose(Cider(lines, NgramIdf([b"\n"])).utilities(np.ones(4)), [0, 0, 5, 5])

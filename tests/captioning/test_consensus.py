import math
from collections import Counter

import numpy as np
import pytest

from nearsight import NearsightError
from nearsight.benchmarks.captions import consensus_by_pairs, generated_captions
from nearsight.captioning import bleu_matrix, consensus, labels_from_captions
from nearsight.captioning._consensus import consensus_sums, first_maximum
from nearsight.captioning._labels import key_words
from nearsight.captioning.words import Sentences, as_lines, plain_words


def slow_bleu(caption, reference):
    c, r = caption.split(), reference.split()
    if not c:
        return 0.0
    product = 1.0
    for n in range(1, 5):
        ngrams, other = (Counter(zip(*(w[i:] for i in range(n)), strict=False)) for w in (c, r))
        product *= ((ngrams & other).total() + (n > 1)) / (ngrams.total() + (n > 1))
    return min(1, math.exp(1 - len(r) / len(c))) * product**0.25


def babble(rng, n):
    """From so few words that n-grams repeat within a caption. Some are empty."""
    return [" ".join(rng.choice(["a", "b", "ab", "é"], rng.integers(14))) for _ in range(n)]


def test_similarities_match_the_definition(rng):
    for _ in range(10):
        captions = babble(rng, rng.integers(1, 40))
        found = bleu_matrix(captions)
        np.testing.assert_allclose(
            found, [[slow_bleu(c, r) for r in captions] for c in captions], rtol=3e-7
        )


def test_a_sweep_matches_the_rule_at_every_size_and_m(rng):
    captions, sizes, ms = babble(rng, 170), [1, 2, 50, 97, 170], [1, 5, 60, 500]
    bleu = np.array([[slow_bleu(c, r) for r in captions] for c in captions])
    sums = consensus_sums(Sentences.parse(as_lines(captions)), sizes, ms)
    for i, size in enumerate(sizes):
        for j, m in enumerate(ms):
            expected = [sum(sorted(np.delete(bleu[c, :size], c))[-m:]) for c in range(size)]
            np.testing.assert_allclose(sums[i, j, :size], expected, rtol=3e-7)
            assert first_maximum(sums)[i, j] == consensus(captions[:size], m)


@pytest.mark.parametrize("m", [1, 10, 200])
def test_same_winner_as_with_pycocoevalcap(m):
    captions = generated_captions(80, seed=m)
    assert consensus(captions, m) == consensus_by_pairs(captions, m)


def test_m_decides_between_a_tight_pair_and_a_loose_crowd():
    crowd = [f"a dog runs on the {place}" for place in ("grass", "beach", "road", "snow")]
    captions = ["two cats sleep indoors", "two cats sleep indoors", *crowd]
    assert (consensus(captions, 1), consensus(captions, 3)) == (0, 2)


def test_edge_cases():
    assert consensus(["alone"], 5) == 0
    assert consensus(["", "...", "a dog", "a dog"], 2) == 2
    assert consensus(["one", "two", "three"], 2) == 0
    assert consensus(["other", "a " * 5000, "a " * 5000], 1) == 1


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A dog,\r\nrunning .", "a dog running"),
        ("CAFE\u0301\u2028Straße", "café strasse"),
        ("एक कुत्ता।", "एक कुत्ता"),
        ("a\x00b \ud800", "a b"),
    ],
)
def test_words(caption, words):
    assert plain_words(caption) == words


@pytest.mark.parametrize(
    ("captions", "m", "message"),
    [
        ([], 1, "1 to 50,000 captions"),
        (["a"] * 50_001, 1, "1 to 50,000 captions"),
        (["a"], 0, "at least 1"),
        ("a dog", 1, "list of captions"),
        (["a", None], 1, "must be text"),
        (["a" * 10_001], 1, "limit is 10,000"),
    ],
)
def test_refuses(captions, m, message):
    with pytest.raises(NearsightError, match=message):
        consensus(captions, m)


def test_labels_are_categories_or_else_frequent_words():
    captions = [["The dog runs", "a dog"], ["The dog sleeps"], ["The cat sleeps"]]
    labels, names = labels_from_captions(captions, [["x"], ["x", "y"], ["y"]])
    assert (labels.tolist(), names) == ([[1, 0], [1, 1], [0, 1]], ["x", "y"])
    for categories in (None, [["x"], ["y"], []], [["x"]] * 3):
        labels, names = labels_from_captions(captions, categories, n_words=2)
        assert (labels.tolist(), names) == ([[1, 0], [1, 1], [0, 1]], ["dog", "sleeps"])


def test_of_many_captions_two_must_agree():
    assert key_words(["a dog", "the Dog, a dog", "a puppy puppy"]) == {"dog", "puppy"}
    assert key_words(["a dog", "the Dog, a dog", "a puppy puppy", "a hound", "a pet"]) == {"dog"}

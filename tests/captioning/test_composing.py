import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearsight import NearsightError
from nearsight.benchmarks.captions import generated_captions
from nearsight.captioning import Captioner, RidgeCaptioner, build_corpus
from nearsight.captioning._cider import Cider, NgramIdf
from nearsight.captioning._composing import _joined, _joins, _sentence, doubter
from nearsight.captioning._grammar import Grammar
from nearsight.captioning.words import as_lines, plain_words
from nearsight.datasets import Item
from nearsight.study.chapters.beyond_the_papers.generating import cleaned
from nearsight.study.chapters.beyond_the_papers.objects import names_an_absent_object

# Half agree on the dog, and half on the place. No caption has both.
DOG = [f"A brown dog runs through the {place}." for place in ("yard", "park", "field", "street")]
PLACE = [f"The {who} runs through the deep, white snow!" for who in ("cat", "boy", "girl", "fox")]
OTHERS = ["a red car in the rain", "two men sit at the table", "a bird is on the roof"] * 2
CAPTIONS = DOG + PLACE + OTHERS
COMPOSED = "A brown dog runs through the deep, white snow!"


def joins(*captions):
    grammar = Grammar(" ".join([*map(plain_words, captions), "riding running playing"]).split())
    sentences = [_sentence(caption, at) for at, caption in enumerate(captions)]
    joined = (_joined(*join) for _, join in _joins(sentences, 9, grammar))
    return {" ".join(text for text, _ in sentence.parts()) for sentence in joined}


@pytest.fixture
def features(rng):
    return np.eye(2)[[0] * 8 + [1] * 6] @ rng.normal(size=(2, 64)) + rng.normal(0, 0.3, (14, 64))


def test_a_sentence_that_no_caption_has_wins_and_names_its_sources(features):
    query = features[:8].mean(axis=0, keepdims=True)
    query /= np.linalg.norm(query)
    captioner = RidgeCaptioner(None, compose=True).fit(features, CAPTIONS)
    (result,) = captioner.explain(query)
    assert result.caption == COMPOSED == " ".join(part.text for part in result.parts)
    assert [part.source // 4 for part in result.parts] == [0, 1]
    assert all(part.text in part.caption == CAPTIONS[part.source] for part in result.parts)
    assert result.support.sum() == pytest.approx(result.agreement)
    assert "<mark>" in result._repr_html_()
    assert captioner.predict(features[:1]) == DOG[:1]  # A copy keeps its own caption.
    assert captioner.set_params(compose_clips=False).predict(query, clips=True)[0] in CAPTIONS
    assert captioner.set_params(compose=False).explain(query)[0].parts is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a child on a red sled", "a child rides a red sled down a snowy hill"),
        ("two dogs in the snow", "a cat in the garden is playing"),
        ("a man and woman on a bench", "a boy on a wall is running"),
        ("a man on a bike in the park", "a boy in the air with a bicycle"),
        ("a plate of food on a table", "a tray with food on it"),
        ("on a wooden table next to a cup is a fork", "a bowl on a table next to a glass"),
        ("man on a bike does a trick", "a boy on a ramp does a trick with a motorcycle"),
        ("A DOG RUNS IN THE PARK", "a cat runs in the snow"),
    ],
)
def test_a_join_that_would_be_broken_is_not_made(first, second):
    beginning, last_word = first.split()[:4], second.split()[-1]
    assert not [s for s in joins(first, second) if s.split()[:4] == beginning and last_word in s]


def test_a_join_does_not_cut_a_compound_noun():
    assert not joins("a man in a bicycle helmet", "some girl on a bicycle")


def test_a_join_keeps_capitals_and_punctuation():
    assert joins("A dog runs in the park .", 'the cat runs in the "Blue Room" , too') == {
        'A dog runs in the "Blue Room" , too',
        "the cat runs in the park .",
    }


def test_a_word_is_doubted_by_how_few_neighbours_mention_it():
    neighbours = [b"a dog runs\nthe dog\n", b"a dog and a cat\n", b"a category\n"]
    doubt = doubter(neighbours, np.array([0.6, 0.25, 0.15]))
    assert doubt(_sentence("The dog", 0)) == 0
    assert doubt(_sentence("A cat runs with a cat!", 0)) == pytest.approx(0.5 + 0.15)


def test_caution_prefers_words_that_the_neighbours_share(features):
    query = features[:8].mean(axis=0, keepdims=True)
    query /= np.linalg.norm(query)
    captions = ["A dog runs with a cat."] * 5 + ["A dog runs."] * 3 + OTHERS
    captioner = RidgeCaptioner(None, compose=True, caution=0).fit(features, captions)
    assert captioner.predict(query) == ["A dog runs with a cat."]
    assert captioner.set_params(caution=10).predict(query) == ["A dog runs."]


def test_the_discount_equals_its_slow_twin(rng):
    captions = [" ".join(rng.permutation(list("abcdefg"))[:5]) for _ in range(12)]
    weights, idf = rng.normal(0.1, 0.1, 12), NgramIdf([b"\n"])

    def ngrams(text):
        return {tuple(text.split()[i : i + n]) for n in range(1, 5) for i in range(6 - n)}

    def utility(caption):
        total = 0
        for ngram in ngrams(caption):
            votes = weights[[ngram in ngrams(other) for other in captions]]
            total += 2.5 * (votes.sum() - 0.8 * max(0, votes.max())) / (6 - len(ngram))
        return total

    ours = Cider(as_lines(captions), idf).discounted_utilities(weights, 0.8)
    assert_allclose(ours, list(map(utility, captions)), atol=1e-5)


def test_every_4_gram_of_a_composed_caption_is_in_the_corpus(rng):
    captions, X = generated_captions(300), rng.normal(size=(120, 16))
    captioner = RidgeCaptioner(None, k=40, compose=True)
    results = captioner.fit(X[:100], np.reshape(captions, (100, 3)).tolist()).explain(X[100:])
    corpus = "|".join(f" {plain_words(caption)} " for caption in captions)
    for result in results:
        words = plain_words(result.caption).split()
        assert all(f" {' '.join(words[i : i + 4])} " in corpus for i in range(len(words) - 3))
    assert any(result.caption not in captions for result in results)


def test_other_languages_keep_stored_captions(features):
    words = {"the": "den", "The": "Der", "A": "Ein", "through": "durch", "a": "ein", "is": "ist"}
    german = [" ".join(words.get(word, word) for word in text.split()) for text in CAPTIONS]
    query = features[:8].mean(axis=0, keepdims=True)
    (result,) = RidgeCaptioner(None, compose=True).fit(features, german).explain(query)
    assert [part.text for part in result.parts] == [result.caption] and result.caption in german


def test_the_command_shows_the_parts(run, colour_network, paint, tmp_path):
    items = [
        Item(f"<{n}>", paint(f"{n}.png", "red" if n < 8 else "blue"), (caption,))
        for n, caption in enumerate(CAPTIONS)
    ]
    build_corpus(corpus := tmp_path / "corpus", items, encoder="resnet18")
    command = "caption", corpus, paint("new.png", "red")
    result = json.loads(run(*command, "--compose", "--json"))
    assert result["caption"] not in CAPTIONS and len(result["parts"]) == 2
    first = result["parts"][0]
    assert first["caption"] == CAPTIONS[int(first["source"][1:-1])]
    assert f'"{first["text"]}" from {first["source"]}' in run(*command, "--compose")
    assert f"<mark>{first['text']}</mark>" in (page := run(*command, "--compose", "--html"))
    assert first["source"] not in page and "part_sources" in run(*command, "--compose", "--csv")
    assert "parts" not in json.loads(run(*command, "--json"))
    with pytest.raises(NearsightError, match="Only the method best"):
        Captioner(corpus, method="paper", compose=True)


def test_an_absent_object_is_found_under_any_of_its_names():
    items = [Item("", "", ("a puppy",), labels=("person", "hot dog"))] * 4
    items.append(Item("", "", (), labels=("dog", "cat")))
    captions = ["Two men and dogs", "a kitten", "a category", "cats", "a hot dog"]
    assert names_an_absent_object(captions, items).tolist() == [False, True, False, True, True]


def test_a_generated_answer_loses_its_opening():
    assert cleaned(" In this image we can see a dog. Behind it") == "a dog"

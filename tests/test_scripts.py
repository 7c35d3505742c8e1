"""Words in other scripts than Latin, for consensus, search and the scores without Java."""

import re

import pytest

from nearsight import NearsightError
from nearsight._core.text import split_words
from nearsight.captioning import consensus
from nearsight.captioning.words import plain_words
from nearsight.metrics._tokenizer import approximate_tokenize
from nearsight.search import FeedbackRanker


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("एक कुत्ता घास पर है।", "एक कुत्ता घास पर है"),
        ("ஒரு நாய், புல்லில்", "ஒரு நாய் புல்லில்"),
        ("একটি কুকুর ঘাসে", "একটি কুকুর ঘাসে"),
        ("ශ්\u200dරී ලංකා", "ශ්රී ලංකා"),
        ("كَلْبٌ، يجري", "كَلْبٌ يجري"),
        ("개가 달린다", "개가 달린다"),
        ("红风筝，在飞。", "红 风 筝 在 飞"),
        ("犬がボールで遊ぶ、2匹", "犬 が ボ ー ル で 遊 ぶ 2 匹"),
        ("iphone手机", "iphone 手 机"),
        ("หมาวิ่ง", "ห ม า วิ่ ง"),
        ("собака бежит", "собака бежит"),
    ],
)
def test_consensus_and_the_scores_see_the_same_words(text, words):
    assert plain_words(text) == approximate_tokenize([text])[0] == words


def test_english_is_split_at_everything_but_letters_and_digits(rng):
    for _ in range(200):
        text = "".join(rng.choice(list("ab Zé9_½-'’.,\t—\u200b"), 20))
        assert split_words(text) == re.findall(r"\w+", text)


@pytest.mark.parametrize(
    "captions",
    [
        ["蓝色的船", "黑狗在草地上跑", "黑狗在草地上奔跑", "一只黑狗在草地上跑"],
        ["青い船", "犬が芝生を走る", "犬が芝生を走っている", "黒い犬が芝生を走る"],
    ],
)
def test_captions_without_spaces_agree(captions):
    assert consensus(captions, m=2) in (1, 2, 3)


TEXTS = [
    "एक कुत्ता घास पर है",
    "बिल्ली किताब पर है",
    "一只狗在追红色的风筝",
    "大风吹过京都",
    "東京のねこがボールで遊ぶ",
    "ここはホールです",
    "כֶּלֶב רץ",
    "หมาวิ่งบนหญ้า",
]


@pytest.mark.parametrize(
    ("query", "documents"),
    [
        ("कुत्ता", [0]),
        ("狗", [2]),
        ("风筝", [2]),
        ("狗和猫", [2]),
        ("東京", [4]),
        ("ねこ", [4]),
        ("ﾈｺ", []),
        ("כלב", [6]),
        ("หมา", [7]),
    ],
)
def test_search_finds_whole_words(query, documents):
    assert FeedbackRanker().fit(TEXTS).rank(query).documents.tolist() == documents


def test_a_query_with_its_language_is_not_asked_for_it():
    ranker = FeedbackRanker().fit(["The Who play live"])
    with pytest.raises(NearsightError, match=r"Add a word\.$"):
        ranker.rank({"en": "the who"})

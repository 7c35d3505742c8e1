import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks as checks

from nearsight import NearsightError
from nearsight.encoders import Encoder
from nearsight.media import load_picture
from nearsight.search import Document, FeedbackRanker, FusionRanker, Searcher, build_index


@pytest.mark.parametrize("estimator", [FeedbackRanker(), FusionRanker()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_no_attributes_set_in_init,
        checks.check_parameters_default_constructible,
        checks.check_get_params_invariance,
        checks.check_set_params,
    ],
)
def test_the_checks_that_need_no_matrix(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.fixture
def texts(rng):
    words = ["car", "auto", "machine", "red", "green", "dog"]
    return [
        {"en": " ".join(rng.choice(words, rng.integers(1, 7)))}
        | (
            {"de": rng.choice(["Tennis", "Spieler", "Tennisspieler Ball"], p=[0.45, 0.45, 0.1])}
            if n % 2
            else {}
        )
        for n in range(40)
    ]


@pytest.mark.parametrize("method", ["paper", "best"])
def test_an_index_answers_as_its_estimator_does(method, texts, colour_network, paint, tmp_path):
    has_picture = np.arange(40) % 5 > 0
    files = [
        paint(f"cars{n}.png" if n % 4 else f"{n}.png", ("red", "green")[n % 2]) for n in range(40)
    ]
    documents = [
        Document(str(n), files[n] if has_picture[n] else None, texts[n]) for n in range(40)
    ]
    build_index(tmp_path / "i", documents, method=method, n_components=2)
    searcher, shown = (
        Searcher(tmp_path / "i"),
        [document.file for document in documents if document.file],
    )
    if method == "best":
        ranker = FusionRanker(text_encoder=Encoder("siglip"))
        features = Encoder("siglip").encode(shown).features.astype("f2")
    else:
        ranker = FeedbackRanker()
        features = searcher._index._vectors.mixture.transform_light(map(load_picture, shown))
    names = [document.file and document.file.name for document in documents]
    ranker.fit(texts, features=features, has_picture=has_picture, names=names)
    ranker = pickle.loads(pickle.dumps(ranker))

    for query in ("red car", {"en": "dog", "de": "Tennis"}):
        hits, expected = searcher.search(query, 40), ranker.rank(query)
        assert [int(hit.id) for hit in hits] == expected.documents.tolist()
        assert_allclose([hit.score for hit in hits], expected.scores, atol=1e-5)
        assert ("visual" if method == "paper" else "picture") in hits[12].parts
    assert ranker.rank_like(features[2]).documents[0] == int(searcher.like(shown[2])[0].id) == 3


@pytest.mark.parametrize(
    "setting",
    [
        {"aggregate": "sum"},
        {"normalise": True},
        {"name_weight": 0},
        {"feedback": "text"},
        {"feedback": None},
        {"visual_feedback": None},
        {"n_top": 3},
        {"depth": 20},
        {"visual_depth": 12},
        {"k1": 0.1},
        {"b": 0},
        {"split_compounds": False},
    ],
    ids=str,
)
def test_each_setting_of_the_papers_ranker_counts(setting, texts, rng):
    arrays = {"features": rng.normal(0, 0.3, (40, 8)), "names": ["car.jpg", "1.jpg"] * 20}
    default, query = FeedbackRanker(), {"en": "red car", "de": "Tennis"}
    first, second = (
        ranker.fit(texts, **arrays).rank(query)
        for ranker in (default, clone(default).set_params(**setting))
    )
    assert not np.array_equal(first.scores, second.scores)


def test_the_stages_can_be_applied_one_at_a_time(texts, rng):
    features = rng.normal(0, 0.3, (40, 8))
    ranker = FeedbackRanker().fit(texts, features=features)
    bare = FeedbackRanker(feedback=None).fit(texts).rank("red car")
    staged = ranker.rerank_by_colours(ranker.rerank_by_words(bare))
    assert_array_equal(staged.documents, ranker.rank("red car").documents)
    assert staged.documents[:10].tolist() == bare.documents[:10].tolist()
    assert staged.documents.tolist() != bare.documents.tolist()


def test_a_batch_survives_a_query_without_words():
    ranker = FeedbackRanker().fit(["a dog", None, "a cat"])
    assert [found.tolist() for found in ranker.predict(["cat", "the", "dog"])] == [[2], [], [0]]


def test_input_of_another_shape_is_refused():
    for arguments, message in (
        ({"X": "a dog"}, "must be a list, not str"),
        ({"X": {"a": "a dog"}}, "must be a list, not dict"),
        ({"X": []}, "at least one document"),
        ({"X": [{"es": "perro"}]}, "no language 'es'"),
        ({"X": [["a dog"]]}, "A document is a text"),
        ({"X": ["a", "b"], "names": ["a"]}, "2 documents, but 1 names"),
        ({"X": ["a", "b"], "features": [[1.0]]}, "has_picture"),
    ):
        with pytest.raises(NearsightError, match=message):
            FeedbackRanker().fit(**arguments)
    with pytest.raises(NearsightError, match="must be a list"):
        FeedbackRanker().fit(["a dog"]).predict("dog")
    with pytest.raises(NearsightError, match="no aggregate"):
        FeedbackRanker(aggregate="median").fit(["a dog"])
    with pytest.raises(NotFittedError):
        FusionRanker().rank("dog")


def test_a_table_of_documents_is_read_by_rows():
    table = pd.DataFrame({"en": ["a cat", "a dog", None], "de": ["Katze", None, "Hund"]})
    ranker = FeedbackRanker().fit(table)
    assert [found.tolist() for found in ranker.predict(["dog", "Hund"])] == [[1], [2]]

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import SparseRandomProjection
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearsight import NearsightError
from nearsight.captioning import (
    Captioner,
    ConsensusCaptioner,
    Corpus,
    RidgeCaptioner,
    bleu_matrix,
    build_corpus,
    consensus,
)
from nearsight.encoders import Encoder
from nearsight.hashing import ITQ, SDH

BOTH = pytest.mark.parametrize("cls", [ConsensusCaptioner, RidgeCaptioner])


@pytest.fixture
def data(items, rng):
    """Features that are noisy categories, their captions, and some queries."""
    names = sorted({label for item in items for label in item.labels})
    labels = np.array([[name in item.labels for name in names] for item in items[:150]])
    features = (labels + rng.normal(scale=0.3, size=labels.shape)).astype("f4")
    return features[:120], [item.captions for item in items[:120]], features[120:]


class NumbersAsCaptions:
    """scikit-learn's checks give numbers as targets, and compare predictions as numbers."""

    def fit(self, X, y):
        return super().fit(X, y if y is None else [str(int(n)) for n in np.ravel(np.asarray(y))])

    def predict(self, X):
        return np.array(super().predict(X), int)


class Consensus(NumbersAsCaptions, ConsensusCaptioner):
    pass


class Ridge(NumbersAsCaptions, RidgeCaptioner):
    pass


FIT_TO_NUMBERS = """dict_unchanged dont_overwrite_parameters dtype_object estimators_dtypes
    estimators_fit_returns_self estimators_nan_inf estimators_overwrite_params estimators_pickle
    f_contiguous_array_estimator fit2d_1feature fit2d_1sample fit2d_predict1d fit_check_is_fitted
    fit_idempotent fit_score_takes_y methods_sample_order_invariance methods_subset_invariance
    n_features_in n_features_in_after_fitting pipeline_consistency positive_only_tag_during_fit
    readonly_memmap_input"""


def expected_failures(estimator):
    names = [] if isinstance(estimator, NumbersAsCaptions) else FIT_TO_NUMBERS.split()
    return {f"check_{name}": "it gives numbers, which are no captions" for name in names}


@parametrize_with_checks(
    [
        ConsensusCaptioner(),
        RidgeCaptioner(),
        Consensus(n_bits=64),
        Consensus(None, shortlist=2),
        Ridge(n_bits=64, k=5),
    ],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "hasher",
    [
        None,
        PCA(12),
        SparseRandomProjection(20, random_state=0),
        make_pipeline(StandardScaler(), ITQ(8, random_state=0)),
        FunctionTransformer(lambda X: X > 0.5),
    ],
    ids=lambda hasher: type(hasher).__name__,
)
def test_any_transformer_gives_the_papers_rule(hasher, data):
    X, captions, queries = data
    if hasher is None:
        distances = cdist(queries, X, "cosine")
    else:
        stored, asked = map(clone(hasher).fit(X).transform, (X, queries))
        bits = [np.unpackbits(a, axis=1) if a.dtype == np.uint8 else a > 0 for a in (asked, stored)]
        distances = cdist(*bits, "cityblock")
    results = ConsensusCaptioner(hasher, k=6, m=8).fit(X, captions).explain(queries)
    for result, row in zip(results, distances, strict=True):
        nearest = np.argsort(row, kind="stable")[:6]
        candidates = [caption for i in nearest for caption in captions[i]]
        winner = consensus(candidates, 8)
        assert_array_equal(result.neighbours, nearest)
        assert_allclose(result.distances, row[nearest], atol=1e-6)
        assert (result.caption, result.source) == (candidates[winner], nearest[winner // 5])
        similarities = np.delete(bleu_matrix(candidates)[winner], winner)
        assert result.agreement == pytest.approx(np.sort(similarities)[-8:].mean())
    assert hasher is None or not hasattr(hasher, "n_features_in_")  # a copy was fitted


def test_a_shortlist_is_rescored_by_the_centred_features(data):
    X, captions, queries = data
    captioner = ConsensusCaptioner("lsh", k=4, n_bits=16, shortlist=5).fit(X, captions)
    mean, (_, shortlists) = X.sum(axis=0) / (len(X) + 1), captioner.kneighbors(queries, 20)
    for query, rows, result in zip(queries, shortlists, captioner.explain(queries), strict=True):
        order = cdist([query - mean], X[rows] - mean, "cosine")[0].argsort()
        assert_array_equal(result.neighbours, rows[order[:4]])


@pytest.mark.parametrize("shortlist", [None, 3])
def test_a_grid_is_the_predictions_of_each_setting(shortlist, data):
    X, captions, queries = data
    captioner = ConsensusCaptioner(SDH(32, random_state=0), shortlist=shortlist).fit(X, captions)
    grid = captioner.predict_grid(queries, [9, 1, 500], [2, 30])
    assert len({tuple(run) for run in grid.values()}) > 3
    assert grid == {(k, m): captioner.set_params(k=k, m=m).predict(queries) for k, m in grid}


@pytest.mark.parametrize(
    "estimator",
    [
        ConsensusCaptioner(),
        RidgeCaptioner(),
        ConsensusCaptioner(PCA(16, random_state=0), k=4, shortlist=2),
        RidgeCaptioner(None, k=20, weights="similarity", n_directions=8, min_projection_items=0),
    ],
    ids=repr,
)
def test_a_corpus_answers_as_its_estimator_does_on_arrays(estimator, network, items, tmp_path):
    stored, files = items[:130], [item.file for item in items[130:150]]
    build_corpus(tmp_path / "c", stored, encoder="resnet18")
    X, queries = (Encoder("resnet18").encode(f).features for f in ([i.file for i in stored], files))
    fitted = clone(estimator).fit(X, [i.captions for i in stored], [i.labels for i in stored])
    results = Captioner(tmp_path / "c", estimator=estimator).caption_all(files)
    for result, expected in zip(results, fitted.explain(queries), strict=True):
        assert (result.caption, result.source) == (expected.caption, stored[expected.source].id)
        assert [near.id for near in result.neighbours] == [
            stored[i].id for i in expected.neighbours
        ]
        assert (result.runners_up, result.confidence) == (expected.runners_up, expected.confidence)


def test_another_hasher_follows_the_corpus_and_leaves_it_alone(folder, items):
    captioner = Captioner(folder, estimator=ConsensusCaptioner("lsh", k=99, n_bits=16))
    Corpus(folder).remove(items[0].id)
    Corpus(folder).add(items[10:12])
    neighbours = captioner.caption(items[11].file).neighbours
    assert {near.id for near in neighbours} == {item.id for item in items[1:12]}
    assert max(near.distance for near in neighbours) <= 16 and Corpus(folder).info()["bits"] == 512
    assert len(captioner.set_params(k=2).caption(items[11].file).neighbours) == 2
    assert (
        captioner.set_params(k=99, n_bits=256).caption(items[11].file).neighbours[-1].distance > 16
    )
    with pytest.raises(NearsightError, match="at least 1"):
        captioner.set_params(k=0)
    assert len(captioner.caption(items[11].file).neighbours) == 11


@pytest.mark.parametrize(
    "setting",
    [
        {"k": 5},
        {"k": 5, "shortlist": 1},
        {"weights": "similarity"},
        {"gamma": 9.0},
        {"alpha": 9.0},
        {"self_credit": 10.0},
        {"copy_cosine": 0.1},
        {"min_projection_items": 0, "n_directions": 4},
        {"n_idf_items": 3},
        {"sample_size": 3},
    ],
    ids=str,
)
def test_each_setting_of_the_ridge_captioner_counts(setting, data):
    X, captions, queries = data
    default = RidgeCaptioner(n_bits=8, **({"k": 5} if "shortlist" in setting else {}))
    changed = clone(default).set_params(**setting)
    assert changed.fit(X, captions).predict(queries) != default.fit(X, captions).predict(queries)


@BOTH
def test_a_fitted_captioner_pickles(cls, data):
    X, captions, queries = data
    captioner = cls(n_bits=64).fit(X, captions)
    assert pickle.loads(pickle.dumps(captioner)).predict(queries) == captioner.predict(queries)
    assert captioner.predict(queries[:0]) == []


def test_a_text_encoder_is_shared_by_clones_and_unloaded_in_a_pickle(make_pictures):
    encoder = Encoder("resnet18")
    encoder.encode(make_pictures(1, (31, 17)))
    assert clone(RidgeCaptioner(text_encoder=encoder)).text_encoder is encoder
    assert "_forward" in vars(encoder) and len(pickle.dumps(encoder)) < 2000


@BOTH
@pytest.mark.parametrize(
    ("captions", "message"),
    [
        ("ab", "a list of texts for each row, not str"),
        ({"a": ["a dog"], "b": ["a cat"]}, "not dict"),
        ([["a dog"]], "2 rows, but captions for 1"),
        ([["a dog"], []], "Row 1 has no caption"),
        ([["a dog"], [None]], "row 1 has None"),
        ([["a dog"], {"caption": "a cat"}], "row 1 has {"),
    ],
)
def test_captions_of_another_shape_are_refused(cls, captions, message):
    with pytest.raises(NearsightError, match=message):
        cls().fit(np.eye(2), captions)


@BOTH
def test_bad_settings_are_named(cls, data):
    for setting in (
        {"hasher": "md5"},
        {"hasher": ITQ},
        {"k": 0},
        {"shortlist": 0.5},
        {"n_bits": 7},
    ):
        with pytest.raises(NearsightError, match=next(iter(setting))):
            cls(**setting).fit(*data[:2])
    with pytest.raises(NotFittedError):
        cls().predict(data[2])


def test_each_meaning_of_m_has_its_name(folder):
    with pytest.raises(NearsightError, match="m is the old name of n_finalists"):
        Captioner(folder, m=2, n_finalists=3)
    with pytest.raises(NearsightError, match="Only the method best has finalists"):
        Captioner(folder, method="paper", n_finalists=3)
    with pytest.raises(NearsightError, match="threshold is the old name of min_confidence"):
        Captioner(folder, threshold=0.2, min_confidence=0.3)
    assert Captioner(folder, threshold=0.2).min_confidence == 0.2


def test_a_table_of_captions_is_read_by_rows():
    table = pd.DataFrame({"first": ["a dog", "a cat"], "second": ["a dog", None]})
    assert ConsensusCaptioner(None, k=1).fit(np.eye(2), table).predict(np.eye(2)) == [
        *table["first"]
    ]


def test_a_hasher_without_a_seed_gets_that_of_the_captioner(rng):
    X = rng.random((30, 16))
    first, second = (ConsensusCaptioner(ITQ(8)).fit(X, ["a"] * 30).hasher_ for _ in range(2))
    np.testing.assert_array_equal(first.projection_, second.projection_)


def test_weights_by_similarity_sum_to_one_at_any_temperature(rng):
    X, captions = rng.random((30, 16)), [f"w{n}" for n in range(30)]
    captioner = RidgeCaptioner(weights="similarity", temperature=0.001).fit(X, captions)
    assert captioner.predict(X) == captions
    assert captioner.explain(X[:1])[0].weights.sum() == pytest.approx(1)

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_distances

from nearsight import NearsightError
from nearsight.hashing import FloatIndex, _float_index
from nearsight.study.chapters.hashing_retrieval.costs import filled


@pytest.mark.parametrize("k", [1, 10, 500])
def test_matches_scikit_learn(k, rng, monkeypatch):
    monkeypatch.setattr(_float_index, "ITEMS_PER_BLOCK", 64)
    monkeypatch.setattr(_float_index, "QUERIES_PER_BLOCK", 8)
    features, queries = rng.normal(size=(300, 12)), rng.normal(size=(20, 12))
    distances, ids = filled(FloatIndex(12), features).search(queries, k)
    expected = cosine_distances(queries, features)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k], atol=1e-6)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, ids, 1), atol=1e-6)


def test_ties_go_to_the_lower_id_and_zero_is_far():
    index = filled(FloatIndex(2), [[0, 0], [0, 1], [2, 0], [1, 0]])
    distances, ids = index.search([[3, 0]], 3)
    assert (ids.tolist(), distances.tolist()) == ([[2, 3, 0]], [[0, 0, 1]])


def test_empty_index():
    assert FloatIndex(2).search([[1, 0]], 3)[1].shape == (1, 0)


def test_refuses_nan_and_keeps_what_it_had():
    index = filled(FloatIndex(2), [[1, 0]])
    with pytest.raises(NearsightError, match="NaN"):
        index.add([[0, 1], [np.nan, 0]])
    assert len(index) == 1

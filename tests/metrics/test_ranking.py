import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from nearsight.metrics.ranking import (
    average_precision,
    precision_at,
    recall,
    trec_average_precision,
)


def test_average_precision_matches_scikit_learn(rng):
    relevant = rng.random((20, 30)) < 0.4
    expected = [average_precision_score(row, -np.arange(30)) for row in relevant]
    np.testing.assert_allclose(average_precision(relevant), expected)
    assert average_precision(np.zeros((1, 5), bool)).tolist() == [0]


def test_recall():
    assert recall(np.array([[1, 2, 3], [4, 5, 6]]), np.array([[3, 9], [1, 2]])).tolist() == [0.5, 0]


def test_trec_measures_equal_trec_eval(rng):
    peer = pytest.importorskip("ir_measures")
    for depth in (3, 30, 80):
        ranking, relevant = (list(map(str, rng.permutation(100)[:n])) for n in (depth, 40))
        run = {"1": {name: -float(rank) for rank, name in enumerate(ranking)}}
        ours = {
            peer.AP: trec_average_precision(ranking, relevant),
            peer.AP @ 50: trec_average_precision(ranking, relevant, 50),
            peer.P @ 10: precision_at(ranking, relevant, 10),
        }
        expected = peer.calc_aggregate(ours, {"1": dict.fromkeys(relevant, 1)}, run)
        assert ours == pytest.approx(expected)

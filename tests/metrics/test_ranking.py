import numpy as np
from sklearn.metrics import average_precision_score

from nearsight.metrics.ranking import average_precision, recall


def test_average_precision_matches_scikit_learn(rng):
    relevant = rng.random((20, 30)) < 0.4
    expected = [average_precision_score(row, -np.arange(30)) for row in relevant]
    np.testing.assert_allclose(average_precision(relevant), expected)
    assert average_precision(np.zeros((1, 5), bool)).tolist() == [0]


def test_recall():
    assert recall(np.array([[1, 2, 3], [4, 5, 6]]), np.array([[3, 9], [1, 2]])).tolist() == [0.5, 0]

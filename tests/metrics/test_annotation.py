import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from nearsight import NearsightError
from nearsight.metrics import annotation_scores
from nearsight.metrics.annotation import r_precision, scored_ap


def test_by_concept():
    """Hits at ranks 1, 4 and 5 of 6. The second concept has no positive, and is left out."""
    truth = np.c_[[1, 0, 0, 1, 1, 0], [0] * 6]
    scores = annotation_scores(truth, -np.c_[range(6), range(6)])
    assert scores["MAP"] == pytest.approx((1 + 2 / 4 + 3 / 5) / 3)
    assert scores["interpolated MAP"] == pytest.approx((4 * 1 + 7 * 3 / 5) / 11)
    assert scores["AUC"] == pytest.approx(5 / 9)
    assert scores["EER"] == pytest.approx(2 / 3)


def test_by_photo():
    truth, labels = [[1, 1, 0], [0, 0, 1], [0, 0, 0]], [[1, 0, 0], [1, 0, 0], [0, 0, 0]]
    relatedness = [[1, 0, 0.2], [0, 1, 0.5], [0.2, 0.5, 1]]
    scores = annotation_scores(truth, [[3, 1, 2]] * 3, labels, relatedness)
    assert scores["F"] == pytest.approx((2 / 3 + 0 + 1) / 3)
    assert scores["R-precision"] == pytest.approx((1 / 2 + 0) / 2)
    assert scores["semantic R-precision"] == pytest.approx((1.5 / 2 + 0.2) / 2)


def test_a_missed_concept_gives_credit_once():
    relatedness = np.eye(4)
    relatedness[:2, 2:] = [[0.9, 0.8], [0.7, 0.1]]
    truth, scores = np.array([[0, 0, 1, 1]], bool), np.array([[4, 3, 2, 1]])
    assert r_precision(truth, scores, relatedness) == pytest.approx([(0.8 + 0.7) / 2])


def test_refuses_other_shapes():
    with pytest.raises(NearsightError, match="shape"):
        annotation_scores([[0, 1]], [[0.5]])


@pytest.mark.parametrize("levels", [1, 2, 5, 1000])
def test_average_precision_treats_ties_as_scikit_learn_does(levels, rng):
    for _ in range(20):
        truth, scores = np.r_[True, rng.random(39) < 0.3], rng.integers(levels, size=40) / 7
        assert scored_ap(truth, scores) == pytest.approx(average_precision_score(truth, scores))

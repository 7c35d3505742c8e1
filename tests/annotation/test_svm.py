import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, jensenshannon
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from nearsight import NearsightError
from nearsight.annotation import KernelWeightedSVM, _thresholds, _weights, tag_distances
from nearsight.metrics.annotation import by_concept

T = 240


@pytest.fixture(scope="module")
def task():
    """Concept 0 shows in kernel 0, and concept 1 in kernel 1. Kernel 2 is noise."""
    views = np.random.default_rng(0).normal(size=(3, 500, 6))
    truth = np.c_[views[0, :, 0] > 0.3, views[1, :, 0] > 0.3]
    distances = np.array([cdist(view, view[:T], "cityblock") for view in views])
    return distances[:, :T], truth[:T], distances[:, T:], truth[T:]


def test_is_libsvm_on_equation_1(task):
    train, truth, test, _ = task
    svm = KernelWeightedSVM(C=3, random_state=0).fit(train, truth)
    rows = np.concatenate([train, test], axis=1) / train.max(axis=(1, 2), keepdims=True)
    rows -= rows[:, :T].mean(axis=1, keepdims=True)
    rows /= rows[:, :T].std(axis=1, keepdims=True)
    grams = rows @ rows[:, :T].transpose(0, 2, 1)
    grams /= T
    for concept, weights in enumerate(svm.weights_):
        kernel = np.tensordot(weights, grams, 1)
        peer = SVC(C=3, kernel="precomputed").fit(kernel[:T], truth[:, concept])
        expected = 1 / (1 + np.exp(-peer.decision_function(kernel[T:])))
        assert_allclose(svm.predict_proba(test)[:, concept], expected, atol=2e-3)


def test_each_concept_finds_its_kernel(task):
    train, truth, test, test_truth = task
    svm = KernelWeightedSVM(random_state=0).fit(train, truth)
    assert svm.weights_.argmax(axis=1).tolist() == [0, 1] and svm.weights_[:, 2].max() < 0.2
    assert_allclose(svm.weights_.sum(axis=1), 1)
    averaged = clone(svm).set_params(weighted=False).fit(train, truth)
    ours, plain = (by_concept(test_truth, model.predict_proba(test)) for model in (svm, averaged))
    assert ours.mean() > max(plain.mean(), 0.95)
    assert f1_score(test_truth, svm.predict(test), average="micro") > 0.88
    by_frequency = svm.set_params(threshold="frequency").predict(test)
    assert_array_equal(
        svm.set_params(threshold="f", threshold_rule="frequency").predict(test), by_frequency
    )
    assert_allclose(by_frequency.mean(axis=0), test_truth.mean(axis=0), atol=0.06)
    assert_array_equal(svm.decision_function(test[:, 7:8]), svm.decision_function(test)[7:8])


def test_rare_and_empty_concepts_stop_nothing(task):
    train, truth, test, _ = task
    odd = np.arange(T)[:, None] < [0, 1, 2, T]
    svm = KernelWeightedSVM(random_state=0).fit([*train, np.ones((T, T))], np.c_[truth, odd])
    test = [*test, np.ones(test.shape[1:])]
    assert np.isfinite(svm.decision_function(test)).all()
    assert not svm.predict(test)[:, 2].any() and svm.predict(test)[:, 5].all()
    assert_allclose(svm.weights_[4], svm.weights_[2], atol=0.04)  # both are the mean, or nearly
    assert svm.weights_[:, 3].max() < 0.01


def test_a_concept_that_cannot_be_learned_is_not_given_to_most(task, rng):
    train, truth, test, _ = task
    noise = rng.permuted(np.arange(T)[:, None] < np.repeat([2, 4, 8, 16], 4), axis=0)
    svm = KernelWeightedSVM(random_state=0).fit(train, np.c_[truth, noise])
    assert svm.predict(test)[:, 2:].mean(axis=0).max() < 0.2
    with pytest.raises(NearsightError, match="NaN"):
        svm.predict(test * np.nan)


def test_halves_share_rare_concepts(rng):
    truth = np.c_[rng.random(101) < 0.5, np.isin(range(101), [3, 5]), np.isin(range(101), [8, 9])]
    for seed in range(10):
        order = _weights.stratified_order(truth, np.random.RandomState(seed))
        assert sorted(order) == list(range(101)) and _weights.in_both_halves(truth[order]).all()


@pytest.mark.parametrize("seed", range(10))
def test_thresholds(seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[True, rng.random(39) < 0.3]
    scores = truth + rng.normal(size=40)
    assert (scores >= _thresholds.same_frequency(truth, scores)).sum() == truth.sum()
    tied = scores.round()
    best = max(f1_score(truth, tied >= level) for level in tied)
    assert f1_score(truth, tied >= _thresholds.best_f(truth, tied)) == pytest.approx(best)


def test_tag_distances_match_scipy(rng):
    photos = [list(map(str, rng.choice(12, rng.integers(1, 6), replace=False))) for _ in range(30)]
    photos[25].append("12")  # which no training photo has
    counts = np.array([[str(tag) in tags for tag in range(13)] for tags in photos], float)
    expected = [[jensenshannon(p, q, 2) ** 2 for q in counts[:20]] for p in counts]
    found = np.r_[tag_distances(photos[:20]), tag_distances(photos[20:], photos[:20])]
    assert_allclose(found, expected, atol=1e-6)


def test_an_untagged_photo_is_at_0_from_itself_and_1_from_the_rest():
    tags = [[], [], ["Café", "café "]]
    assert_array_equal(tag_distances(tags), 1 - np.eye(3))
    assert_array_equal(
        tag_distances([[], ["CAFE\u0301"], ["new"]], tags), [[1, 1, 1], [1, 1, 0], [1, 1, 1]]
    )


def test_refuses(task):
    train, truth, test, _ = task
    for distances, labels, message in (
        (test, truth, "240 × 240"),
        (train * np.nan, truth, "NaN"),
        (train, 2 * truth, "0 and 1"),
    ):
        with pytest.raises(NearsightError, match=message):
            KernelWeightedSVM().fit(distances, labels)
    with pytest.raises(NearsightError, match="must have the shape"):
        KernelWeightedSVM(C=1).fit(train, truth).predict(test[:2])

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.utils import estimator_checks as checks

from nearsight import NearsightError
from nearsight.annotation import (
    Annotator,
    FeatureKernels,
    FisherKernels,
    KernelAnnotator,
    KernelWeightedSVM,
    NameAnnotator,
    build_model,
    pooled_distances,
    tag_distances,
)
from nearsight.datasets import Item
from nearsight.encoders import Encoder


class RowsFirst(FeatureKernels):
    """The checks expect a row for each sample, where this gives a matrix for each kernel."""

    def transform(self, X):
        return np.hstack(super().transform(X))

    def fit_transform(self, X, y=None):
        return np.hstack(super().fit_transform(X))


def expected_failures(estimator):
    names = """methods_sample_order_invariance methods_subset_invariance transformer_general
        transformer_data_not_an_array"""
    reason = "transform gives a matrix for each kernel, not a row for each sample"
    return {f"check_{name}": reason for name in names.split() if type(estimator) is FeatureKernels}


@checks.parametrize_with_checks(
    [KernelAnnotator(svm=KernelWeightedSVM(C=1, random_state=0)), FeatureKernels(), RowsFirst()],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator", [KernelWeightedSVM(), FisherKernels(), NameAnnotator()], ids=repr
)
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
def task(rng):
    """The first concept shows in the features, and the second only in the tags."""
    X = rng.normal(size=(90, 5))
    truth = np.c_[X[:, 0] > 0, np.arange(90) % 2]
    return X, truth, [["xy"[n % 2], "abc"[n % 3]] for n in range(90)]


def test_an_annotator_is_its_kernels_and_two_svms(task):
    X, truth, tags = task
    new_tags = [*tags[70:88], [], ["unknown"]]
    annotator = KernelAnnotator().fit(X[:70], truth[:70], tags[:70])
    kernels, svm = FeatureKernels(), KernelWeightedSVM(random_state=0)
    train, test = kernels.fit_transform(X[:70]), kernels.transform(X[70:])
    visual = clone(svm).fit(train, truth[:70]).decision_function(test)
    svm.fit([*train, tag_distances(tags[:70])], truth[:70])
    tagged = svm.decision_function([*test, tag_distances(new_tags, tags[:70])])

    assert_allclose(annotator.decision_function(X[70:], new_tags), np.r_[tagged[:18], visual[18:]])
    assert_array_equal(annotator.predict(X[70:88], tags[70:88])[:, 1], truth[70:88, 1])
    annotator = pickle.loads(pickle.dumps(annotator))
    assert_allclose(
        annotator.set_params(use_tags=False).decision_function(X[70:], new_tags), visual
    )
    precomputed = KernelAnnotator("precomputed", min_untagged=0, min_untagged_share=0)
    assert_allclose(
        precomputed.fit(train, truth[:70], tags[:70]).decision_function(test, new_tags), tagged
    )


@pytest.mark.parametrize("method", ["best", "paper"])
def test_a_model_answers_as_its_estimator_does(method, network, make_pictures, tmp_path):
    files = make_pictures(14, (40, 40))
    items = [
        Item(str(n), file, (), ("ab"[n % 2],), ("xyz"[n % 3],)) for n, file in enumerate(files)
    ]
    build_model(tmp_path / "m", items[:10], method=method, n_components=2, encoder="resnet18")
    X = files if method == "paper" else Encoder("resnet18").encode(files).features.astype("f2")
    truth, tags = np.arange(10)[:, None] % 2 == [0, 1], [item.tags for item in items]
    estimator = KernelAnnotator(FisherKernels(2) if method == "paper" else None)
    expected = estimator.fit(X[:10], truth, tags[:10]).predict_proba(X[10:], tags[10:])
    results = Annotator(tmp_path / "m").annotate_all(items[10:])
    assert_allclose([list(result.scores.values()) for result in results], expected, atol=1e-6)


def test_memory_never_gives_the_svms_of_other_labels_or_settings(task, tmp_path):
    X, truth, _ = task
    for labels, C in ((truth, 1), (1 - truth, 1), (truth, 30), (truth, 1)):
        plain = KernelAnnotator(svm=KernelWeightedSVM(C=C, random_state=0))
        kept = clone(plain).set_params(memory=tmp_path)
        assert_allclose(*(e.fit(X, labels).decision_function(X) for e in (plain, kept)))


@pytest.mark.parametrize(
    "setting",
    [
        {"Cs": (0.01, 0.02)},
        {"single_kernel_C": 0.01},
        {"stacking_alpha": 9.0},
        {"prior_positives": 0.0},
        {"standardise": False},
    ],
    ids=str,
)
def test_each_setting_of_the_svm_counts(setting, task):
    X, truth, tags = task
    distances, svm = (
        [cdist(X, X), cdist(X[:, :2], X[:, :2]), tag_distances(tags)],
        KernelWeightedSVM(random_state=0),
    )
    changed = clone(svm).set_params(**setting)
    assert not np.allclose(
        *(e.fit(distances, truth).decision_function(distances) for e in (svm, changed))
    )


def test_pooling_sums_the_regions_of_each_kernel(rng):
    x, y = rng.random((3, 9, 7)), rng.random((5, 9, 7))
    regions = np.array([cdist(x[:, region], y[:, region], "cityblock") for region in range(9)])
    expected = [regions[0], regions[1], regions[2:5].sum(axis=0), regions[5:].sum(axis=0)]
    assert_allclose(pooled_distances(x, y), expected, rtol=1e-6)
    with pytest.raises(NearsightError, match=r"\(n, 9, d\)"):
        pooled_distances(x[:, :8])


def test_tags_of_another_shape_are_refused(task):
    X, truth, tags = task
    for wrong, message in (("dog", "not str"), (tags[:5], "90 rows, but tags for 5")):
        with pytest.raises(NearsightError, match=message):
            KernelAnnotator().fit(X, truth, wrong)


def test_the_threshold_rule_of_the_svm_counts(rng):
    X = rng.normal(size=(80, 4))
    annotator = KernelAnnotator(svm=KernelWeightedSVM(threshold_rule="frequency")).fit(X, X > 0)
    annotator.visual_svm_.thresholds_[:] = np.inf, -np.inf  # for "f" and for "frequency"
    assert annotator.predict(X).all()
    assert not annotator.set_params(threshold_rule="f").predict(X).any()

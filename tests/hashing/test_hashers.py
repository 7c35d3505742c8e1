import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from nearsight import NearsightError
from nearsight.hashing import ITQ, LSH, SDH, HammingIndex, LabelEmbedding
from nearsight.hashing._base import signs
from nearsight.hashing._itq import principal_axes
from nearsight.hashing._kernel import KernelRidge, rbf
from nearsight.hashing._sdh import MAX_SWEEPS, b_step, w_step
from nearsight.study.chapters.hashing_retrieval.costs import filled

every_hasher = pytest.mark.parametrize("hasher_class", [LSH, ITQ, SDH])


@pytest.fixture
def data(rng):
    """Non-negative features whose class lies in the directions of least variance."""
    classes = rng.integers(6, size=600)
    features = rng.normal(size=(600, 48)) * np.linspace(3, 0.5, 48)
    features[:, -6:] += 3 * np.eye(6)[classes]
    return features + 20, classes


@every_hasher
@pytest.mark.parametrize("bits", [8, 24, 40])
def test_codes_are_packed_balanced_and_repeatable(hasher_class, bits, data):
    features, classes = data
    hasher = hasher_class(n_bits=bits, random_state=0).fit(features, classes)
    codes = hasher.transform(features)
    assert (codes.dtype, codes.shape) == (np.uint8, (600, bits // 8))
    assert np.abs(np.unpackbits(codes, axis=1).mean(axis=0) - 0.5).max() < 0.4
    np.testing.assert_array_equal(clone(hasher).fit_transform(features, classes), codes)
    np.testing.assert_array_equal(hasher.transform(features[7:8]), codes[7:8])
    assert (hasher_class(bits, random_state=1).fit_transform(features, classes) != codes).any()
    assert hasher.transform(features[:0]).shape == (0, bits // 8)


@every_hasher
def test_works_in_a_pipeline(hasher_class, data):
    assert make_pipeline(Normalizer(), hasher_class(16)).fit(*data).transform(data[0]).shape == (
        600,
        2,
    )


@every_hasher
def test_refuses_bad_input(hasher_class, data):
    features, classes = data
    with pytest.raises(NotFittedError):
        hasher_class().transform(features)
    with pytest.raises(NearsightError, match="multiple of 8"):
        hasher_class(12).fit(features, classes)
    with pytest.raises(ValueError, match="NaN"):
        hasher_class(8).fit(features * np.nan, classes)
    with pytest.raises(ValueError, match="expecting 48 features"):
        hasher_class(8).fit(features, classes).transform(features[:, :5])


def test_lsh_distance_estimates_the_angle():
    angles = np.linspace(0, np.pi, 7)
    points = np.c_[np.cos(angles), np.sin(angles)]
    bits = np.unpackbits(LSH(8192, random_state=0).fit([[4, 5], [6, 5]]).transform(points + 5), 1)
    np.testing.assert_allclose((bits != bits[0]).mean(axis=1), angles / np.pi, atol=0.02)


@pytest.mark.parametrize("n", [30, 600])
def test_principal_axes_match_scikit_learn(n, data):
    features = data[0][:n].astype(np.float32)
    axes = principal_axes(features, features.mean(axis=0), 8)
    expected = PCA(8, svd_solver="full").fit(features.astype(float)).components_
    np.testing.assert_allclose(axes.T, expected, atol=1e-4)


def test_itq_objective_falls_and_is_the_quantisation_loss(data):
    itq = ITQ(32, random_state=0).fit(data[0])
    assert (np.diff(itq.objective_) < 1e-3).all()
    assert itq.objective_[-1] < 0.95 * itq.objective_[0]
    np.testing.assert_allclose(itq.projection_.T @ itq.projection_, np.eye(32), atol=1e-5)
    rotated = (data[0] - itq.mean_) @ itq.projection_
    loss = ((np.sign(rotated) - rotated) ** 2).sum(axis=1).mean()
    assert loss == pytest.approx(itq.objective_[-1], rel=1e-3)


@pytest.mark.parametrize(
    ("reduce", "rank"),
    [
        (lambda x: x[:32], 31),
        (lambda x: x[:, :20], 20),
        (lambda x: np.tile(x[:10], (60, 1)), 9),
        (lambda x: x[:, :5] @ x[:5], 5),
        (lambda x: x * 0 + 0.1, 0),
    ],
)
def test_itq_refuses_more_bits_than_the_data_have(reduce, rank, data):
    with pytest.raises(NearsightError, match=f"vary in only {rank}\\."):
        ITQ(32).fit(reduce(data[0]))


@pytest.mark.parametrize("several_labels", [False, True])
def test_sdh_objective_falls(several_labels, data):
    features, classes = data
    labels = features[:, :30] > 22 if several_labels else classes
    objective = SDH(16, random_state=0).fit(features, labels).objective_
    assert (np.diff(objective) <= 1e-6 * objective[0]).all()
    assert objective[-1] < objective[0]


def test_sdh_finds_the_classes_that_itq_misses(data):
    features, classes = data

    def precision(hasher):
        codes = hasher.fit(features[:500], classes[:500]).transform(features)
        ids = filled(HammingIndex(32), codes[:500]).search(codes[500:], 10)[1]
        return (classes[ids] == classes[500:, None]).mean()

    assert precision(SDH(32, random_state=0)) > 0.9 > 0.7 > precision(ITQ(32, random_state=0))


def test_sdh_takes_labels_in_any_form(data):
    features, classes = data
    matrix = np.eye(6)[classes]
    forms = [
        classes[:, None],
        ["abcdef"[c] for c in classes],
        matrix,
        scipy.sparse.csr_array(matrix),
    ]
    expected = SDH(16, random_state=0).fit_transform(features, classes)
    for labels in forms:
        np.testing.assert_array_equal(
            SDH(16, random_state=0).fit_transform(features, labels), expected
        )


@pytest.mark.parametrize(
    ("labels", "message"),
    [(None, "supervised"), (np.zeros(600), "differ"), (np.arange(5), "5 rows of labels")],
)
def test_sdh_refuses_useless_labels(labels, message, data):
    with pytest.raises(NearsightError, match=message):
        SDH(8).fit(data[0], labels)


def test_b_step_matches_cyclic_descent_as_shen_et_al_write_it(rng):
    codes, labels = signs(rng.normal(size=(300, 24))), rng.random((300, 9)) < 0.3
    weights, hash_term = w_step(codes, labels, 1.0), 1e-3 * rng.normal(size=(300, 24))
    expected, q = codes.astype(float), labels @ weights.T + hash_term
    for bit in list(range(24)) * MAX_SWEEPS:
        rest = np.arange(24) != bit
        expected[:, bit] = np.sign(q[:, bit] - expected[:, rest] @ weights[rest] @ weights[bit])
    b_step(codes, labels, weights, hash_term)
    np.testing.assert_array_equal(codes, expected)


def test_w_and_f_steps_match_scikit_learn(data, rng):
    features = data[0].astype(np.float32) + 1000
    codes, labels = signs(rng.normal(size=(600, 8))), rng.random((600, 3))
    expected = Ridge(2.0, fit_intercept=False).fit(codes.astype(float), labels).coef_.T
    np.testing.assert_allclose(w_step(codes, labels, 2.0), expected, atol=1e-8)

    embedded = rbf_kernel(features.astype(float), features[:40].astype(float), gamma=0.003)
    np.testing.assert_allclose(rbf(features, features[:40], 0.003), embedded, atol=1e-5)
    projection = KernelRidge(features, features[:40], 0.003, 0.1).solve(codes)
    np.testing.assert_allclose(projection, Ridge(0.1).fit(embedded, codes).coef_.T, atol=1e-3)


@pytest.mark.parametrize("several_labels", [False, True])
def test_label_embedding_is_ridge_regression_on_an_rbf_embedding(several_labels, data):
    features, classes = data
    train, queries = features[:500], features[500:]
    indicators = train[:, :4] > 22 if several_labels else np.eye(6)[classes[:500]]
    embedding = LabelEmbedding(n_anchors=40, kernel_width=0.5, ridge=0.2, random_state=0)
    embedding.fit(train, indicators if several_labels else classes[:500])

    anchors = embedding.anchors_.astype(float)
    assert len(anchors) == 40 and cdist(anchors, train).min(axis=1).max() < 1e-4
    gamma = 1 / (0.5 * cdist(anchors, anchors, "sqeuclidean").mean())
    ridge = Ridge(0.2).fit(rbf_kernel(train, anchors, gamma=gamma), indicators.astype(float))
    expected = ridge.predict(rbf_kernel(queries, anchors, gamma=gamma)) - indicators.mean(axis=0)
    np.testing.assert_allclose(embedding.transform(queries), expected, atol=1e-4)

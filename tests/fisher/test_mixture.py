import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from nearsight import NearsightError
from nearsight.fisher import GaussianMixture
from nearsight.study.timing import weigh

pytestmark = pytest.mark.filterwarnings("ignore:Best performing initialization")


def blobs(rng, n=3000, k=6, d=7):
    labels = np.arange(n) % k
    return 2 * rng.normal(size=(k, d))[labels] + rng.uniform(0.5, 1.5, (k, d))[labels] * rng.normal(
        size=(n, d)
    )


HARD_CASES = {
    "plain": lambda x: x,
    "offset": lambda x: x + 1e4,
    "offset float32": lambda x: (x + 1e4).astype("f4"),
    "narrow and offset": lambda x: x / 100 + 1e4,
    "far apart": lambda x: x + 1e4 * (np.arange(len(x)) % 2)[:, None],
    "constant columns": lambda x: np.c_[x, np.zeros(len(x)), np.full(len(x), 123.456)],
    "duplicates": lambda x: np.where(np.arange(len(x))[:, None] % 6, x, 300.0),
    "wide": lambda x: np.tile(100 * x, 30),
    "integers": lambda x: (128 + 10 * x).astype("u1"),
    "by column": np.asfortranarray,
}


@pytest.mark.parametrize("name", HARD_CASES)
def test_matches_scikit_learn_from_the_same_start(name, rng):
    points = HARD_CASES[name](blobs(rng))
    # scikit-learn gets centred points, because it loses precision far from the origin.
    centred = points - (centre := points.mean(axis=0, dtype=float))
    settings = {
        "max_iter": 12,
        "tol": 0,
        "weights_init": np.full(6, 1 / 6),
        "precisions_init": np.tile(1 / (centred[1::6].var(axis=0) + 1e-6), (6, 1)),
    }
    ours = GaussianMixture(6, means_init=points[:6], **settings).fit(points)
    reference = mixture.GaussianMixture(
        6, covariance_type="diag", means_init=centred[:6], **settings
    )
    reference.fit(centred)
    assert_allclose(ours.weights_, reference.weights_, atol=1e-4)
    assert (
        np.abs((ours.means_ - centre - reference.means_) / reference.covariances_**0.5).max() < 0.02
    )
    assert_allclose(ours.covariances_, reference.covariances_, rtol=2e-3)
    assert_allclose(ours.lower_bounds_, reference.lower_bounds_, rtol=1e-5, atol=1e-3)
    assert_allclose(
        ours.score_samples(points), reference.score_samples(centred), rtol=1e-5, atol=0.02
    )
    assert_allclose(ours.predict_proba(points), reference.predict_proba(centred), atol=5e-3)
    assert (ours.predict(points) == reference.predict(centred)).mean() > 0.999


@pytest.mark.parametrize("name", HARD_CASES)
def test_default_initialisation_is_as_good_as_scikit_learns(name, rng):
    points = HARD_CASES[name](blobs(rng, k=3))
    ours = GaussianMixture(8, random_state=0).fit(points)
    centred = points - points.mean(axis=0, dtype=float)
    reference = mixture.GaussianMixture(8, covariance_type="diag", random_state=0).fit(centred)
    assert ours.converged_ and np.diff(ours.lower_bounds_).min() > -1e-3
    assert ours.score(points) > reference.score(centred) - 0.02 * points.shape[1]


def test_stops_when_scikit_learn_does(rng):
    points = blobs(rng)
    start = {
        "means_init": points[:4],
        "weights_init": [0.25] * 4,
        "precisions_init": np.ones((4, 7)),
    }
    reference = mixture.GaussianMixture(4, covariance_type="diag", **start).fit(points)
    assert GaussianMixture(4, **start).fit(points).n_iter_ == reference.n_iter_
    with pytest.warns(ConvergenceWarning):
        assert not GaussianMixture(4, max_iter=2, **start).fit(points).converged_


def test_an_empty_component_is_reinitialised(rng):
    points = rng.normal(size=(900, 2)) + np.repeat([[0, 0], [10, 0], [40, 0]], 300, axis=0)
    gmm = GaussianMixture(3, means_init=[[5, 0], [40, 0], [1e3, 1e3]], tol=1e-5).fit(points)
    assert_allclose(np.sort(gmm.means_[:, 0]), [0, 10, 40], atol=0.2)


@pytest.mark.parametrize("reg_covar", [0, 1e-6])
@pytest.mark.parametrize("distinct", [1, 3, 8])
def test_as_few_distinct_points_as_components(distinct, reg_covar, rng):
    points = np.resize(rng.normal(size=(distinct, 4)), (8 if distinct == 8 else 90, 4))
    gmm = GaussianMixture(8, reg_covar=reg_covar, random_state=0).fit(points)
    assert gmm.converged_ and gmm.weights_.min() > 0.01 and gmm.covariances_.min() > 0
    assert gmm.weights_.sum() == pytest.approx(1) and gmm.score(points) > 20


def test_a_point_far_from_everything(rng):
    gmm = GaussianMixture(4, random_state=0).fit(blobs(rng))
    assert gmm.predict_proba(np.full((1, 7), 1e6)).sum() == pytest.approx(1)
    assert -np.inf < gmm.score(np.full((1, 7), 1e6)) < -1e11


def test_streams_a_memory_map(rng, tmp_path):
    np.save(tmp_path / "x.npy", points := blobs(rng, n=1_000_000))
    gmm = GaussianMixture(6, max_iter=3, tol=0, random_state=1)
    in_memory = clone(gmm).fit(points)
    peak = weigh(lambda: gmm.fit(np.load(tmp_path / "x.npy", mmap_mode="r")))
    assert_array_equal(gmm.means_, in_memory.means_)
    assert peak < points.nbytes / 5


@pytest.mark.parametrize(
    ("points", "settings", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, "Row 1, column 1 is nan"),
        ([[0, 1], [-np.inf, 0]], {}, "Row 1, column 0 is -inf"),
        ([[0, 1e20], [0, 0]], {}, "within"),
        ([[0, 1]], {}, "2 components need at least as many points, but there are 1"),
        ([1, 2, 3], {}, "shape"),
        ([["a"], ["b"]], {}, "real numbers"),
        ([[0], [1]], {"device": "tpu"}, "auto, cpu, cuda"),
        ([[0], [1]], {"max_iter": 0}, "max_iter"),
        ([[0], [1]], {"tol": -1}, "tol"),
        ([[0], [1]], {"means_init": [0, 1]}, "means_init must have the shape"),
    ],
)
def test_refuses(points, settings, message):
    with pytest.raises(NearsightError, match=message):
        GaussianMixture(2, **settings).fit(points)


def test_must_be_fitted():
    with pytest.raises(NotFittedError):
        GaussianMixture().score([[0]])

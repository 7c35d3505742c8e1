import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

from nearsight import NearsightError
from nearsight.benchmarks import fisher as benchmarks
from nearsight.fisher import FisherEncoder, GaussianMixture, describe, fisher_vector, fisher_vectors
from nearsight.study.chapters.gmm_fisher_gpu import plain, speed, vlfeat
from nearsight.study.chapters.gmm_fisher_gpu.leaves import leaves
from nearsight.study.chapters.gmm_fisher_gpu.workload import Workload


def assert_close_vectors(ours, expected, atol=1e-6):
    """Undo the square root before comparing, because it magnifies rounding errors near 0."""
    assert_allclose(ours * np.abs(ours), expected * np.abs(expected), rtol=1e-3, atol=atol)


@pytest.fixture(scope="module")
def work():
    return Workload([leaves(seed, 120, 160) for seed in range(6)], "leaves")


@pytest.mark.parametrize("seed", range(25))
def test_matches_the_plain_loops_at_any_size(seed):
    rng = np.random.default_rng(seed)
    k, d, n = rng.integers(1, 40), rng.integers(1, 100), rng.choice([1, 31, 64, 257, 1025, 2500])
    points = rng.choice([0, 1e4]) + rng.normal(size=(n + 400, d))
    gmm = GaussianMixture(k, max_iter=2, tol=0, reg_covar=0.1, random_state=0).fit(points[n:])
    cutoff = rng.choice([0, 0.02])
    ours = fisher_vector(points[:n], gmm, cutoff=cutoff)
    assert ours.shape == (2 * k * d,) and ours.dtype == np.float32
    assert_close_vectors(ours, plain.fisher_vector(points[:n], gmm, cutoff))


def test_the_faintest_gaussian_is_as_exact_as_the_rest(rng):
    gmm = GaussianMixture(2)
    gmm.weights_, gmm.means_, gmm.covariances_ = np.full(2, 0.5), np.c_[[0, 10.0]], np.ones((2, 1))
    points = rng.normal(scale=0.1, size=(5000, 1)) + 0.3
    assert gmm.predict_proba(points)[:, 1].max() < 1e-15
    assert_allclose(fisher_vector(points, gmm), plain.fisher_vector(points, gmm), rtol=1e-4)


@pytest.mark.parametrize("peer", ["VLFeat", "scikit-image"])
def test_matches_the_peers(peer, work):
    if peer == "VLFeat" and not vlfeat.library():
        pytest.skip("libvlfeat is not installed")
    points, gmm = work.points(2000), work.mixture(16)
    theirs = speed.cpu_rivals(points, gmm)[speed.ENCODING][peer]()
    assert_close_vectors(fisher_vector(points, gmm), theirs)


def test_takes_scikit_learns_mixtures_and_batches(work):
    points = work.points(900, 5)
    gmm = mixture.GaussianMixture(3, covariance_type="diag", random_state=0).fit(points)
    vectors = fisher_vectors(iter([points[:70], points[:0]]), gmm)
    assert_close_vectors(vectors[0], plain.fisher_vector(points[:70], gmm))
    assert_array_equal(vectors[1], 0)
    assert fisher_vectors([], gmm).shape == (0, 30)
    for bad, message in ((points[:, :4], "has 5 features"), (points * np.nan, "NaN")):
        with pytest.raises(NearsightError, match=message):
            fisher_vector(bad, gmm)
    with pytest.raises(NearsightError, match="diag"):
        fisher_vector(points, mixture.GaussianMixture(2, random_state=0).fit(points))


@pytest.mark.parametrize(("kind", "d"), [("sift", 80), ("colour", 96)])
def test_the_nine_vectors_are_those_of_their_regions(kind, d, work):
    encoder = FisherEncoder(kind, 8, n_points=3000, random_state=0).fit(work.pictures)
    patches = describe(work.pictures[0], kind)
    values, (x, y), grid = encoder._reduced(patches.values), patches.centres.T, ~patches.is_corner
    regions = [x >= 0, ~grid, *(grid & (y // 40 == row) for row in range(3))]
    regions += [grid & (y // 60 == row) & (x // 80 == side) for row in (0, 1) for side in (0, 1)]
    flat = np.full((120, 160), 0.3)
    vectors, flat_vectors, tiny_vectors = encoder.transform([work.pictures[0], flat, flat[:2, :1]])
    assert vectors.shape == (9, 2 * 8 * d)
    assert_close_vectors(
        vectors, np.array([plain.fisher_vector(values[r], encoder.gmm_) for r in regions])
    )
    assert_allclose(np.linalg.norm(flat_vectors, axis=1), [1, 0, *[1] * 7], atol=1e-5)
    assert np.isfinite(tiny_vectors).all() and (~tiny_vectors.any(axis=1)).sum() == 6

    sparse = describe(work.pictures[0], kind, step=16, corners=False).values
    (light,) = encoder.transform_light(work.pictures[:1])
    assert_close_vectors(light, plain.fisher_vector(encoder._reduced(sparse), encoder.gmm_))


@pytest.mark.filterwarnings("error")
def test_an_encoder_fits_flat_pictures_and_refuses_too_few_patches():
    flat = [np.zeros((100, 100), np.uint8)]
    assert np.isfinite(FisherEncoder(n_components=2).fit(flat).transform(flat)).all()
    with pytest.raises(NearsightError, match="one picture"):
        FisherEncoder().fit(np.zeros((50, 50, 3)))
    with pytest.raises(NearsightError, match="gave 5 patches"):
        FisherEncoder().fit([np.zeros((4, 4))])


def test_the_benchmarks_agree_with_their_peers(work, monkeypatch):
    monkeypatch.setattr("nearsight.study.timing.SETTLE", 0)
    runs = (benchmarks.iteration, benchmarks.memory)
    measurements = [result for run in runs for result in run(work, n=3000, k=8)]
    measurements += [
        *benchmarks.vectors(work, k=8, rounds=1),
        *benchmarks.dense_sift(work, rounds=1),
    ]
    assert {measurement.agrees for measurement in measurements} == {True, None}

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

from nearsight import NearsightError
from nearsight.fisher import describe
from nearsight.fisher import patches as _patches
from nearsight.fisher._colour import colour_moments
from nearsight.fisher.filters import smooth
from nearsight.fisher.sift import sift
from nearsight.study.chapters.gmm_fisher_gpu import vlfeat
from nearsight.study.chapters.gmm_fisher_gpu.leaves import leaves

PICTURE = leaves(0, 90, 130).astype("f4") / 255
GREY = PICTURE.mean(axis=2)


@pytest.mark.parametrize("shape", [(40, 30), (40, 30, 3), (1, 1), (2, 50, 3)])
def test_smooth_matches_scipy(shape, rng):
    picture = rng.random(shape, "f4")
    expected = ndimage.gaussian_filter(picture, 2.3, mode="nearest", truncate=3, axes=(0, 1))
    assert_allclose(smooth(picture, 2.3), expected, atol=1e-6)


def slow_sift(grey, centre, cell):
    dy, dx = np.gradient(grey.astype(float))
    angle = np.arctan2(dy, dx)[..., None] * 4 / np.pi
    planes = np.hypot(dx, dy)[..., None] * (1 - abs((angle - np.arange(8) + 4) % 8 - 4)).clip(0)
    pixels, offsets = np.arange(1 - cell, cell), (np.arange(4) - 1.5) * cell
    for axis in (0, 1):
        planes = ndimage.convolve1d(planes, cell - abs(pixels), axis, mode="nearest")
        positions = (centre[1 - axis] + offsets.astype(int)).clip(0, grey.shape[axis] - 1)
        window = np.exp(-0.5 * ((offsets[:, None] + pixels) / (2 * cell)) ** 2).mean(axis=1)
        planes = planes.take(positions, axis) * window.reshape(-1, *[1] * (2 - axis))
    clipped = (planes.ravel() / np.linalg.norm(planes)).clip(max=0.2)
    return clipped / np.linalg.norm(clipped)


@pytest.mark.parametrize("cell", _patches.CELL_SIZES)
def test_sift_anywhere_matches_its_definition(cell, rng):
    centres = np.r_[rng.integers((130, 90), size=(6, 2)), [[0, 0], [129, 89]]]
    expected = [slow_sift(GREY, centre, cell) for centre in centres]
    assert_allclose(sift(GREY, centres, cell), expected, atol=1e-4)


@pytest.mark.skipif(not vlfeat.library(), reason="libvlfeat is not installed")
@pytest.mark.parametrize(("cell", "step"), [(4, 8), (6, 3), (16, 5)])
def test_dense_sift_matches_vlfeat(cell, step):
    """The tolerance is wide because VLFeat's arc tangent is accurate to only about 0.005."""
    ours = sift(GREY, _patches.grid(GREY.shape, cell, step), cell)
    assert_allclose(ours, vlfeat.dense_sift(GREY, cell, step), atol=5e-3)


def test_colour_moments(rng):
    centres, cells = rng.integers((32, 32), (98, 58), size=(9, 2)), rng.choice([4, 6, 16], 9)
    for (x, y), cell, ours in zip(
        centres, cells, colour_moments(PICTURE, centres, cells), strict=True
    ):
        patch = PICTURE[y - 2 * cell : y + 2 * cell, x - 2 * cell : x + 2 * cell].astype(float)
        patch = patch.reshape(4, cell, 4, cell, 3)
        assert_allclose(ours, np.dstack([patch.mean((1, 3)), patch.std((1, 3))]).ravel(), atol=1e-6)


@pytest.mark.parametrize(("sigma", "size"), [(2, 24), (4, 48)])
def test_a_blob_is_found_at_its_own_scale_and_an_edge_is_not(sigma, size):
    y, x = np.mgrid[:120, :200]
    picture = 0.5 * np.exp(-((x - 50) ** 2 + (y - 70) ** 2) / (2 * sigma**2)) + 0.5 * (x > 150)
    found = describe(picture)
    assert found.centres[found.is_corner].tolist() == [[50, 70]]
    assert found.sizes[found.is_corner].tolist() == [size]


def test_a_photo_has_about_13000_patches():
    picture = leaves(1)
    sift_patches, colour_patches = describe(picture), describe(picture, "colour")
    assert 12_000 < len(sift_patches.values) < 15_000 and sift_patches.is_corner.any()
    assert (sift_patches.values.shape[1], colour_patches.values.shape[1]) == (128, 96)
    assert_array_equal(sift_patches.centres, colour_patches.centres)
    assert len(describe(picture, step=16, corners=False).values) < 3_500


@pytest.mark.parametrize("kind", ["sift", "colour"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 2, 3), (13, 13, 1), (64, 64, 3)])
def test_flat_tiny_and_grey_pictures(kind, shape, rng):
    noisy, flat = (describe(picture, kind) for picture in (rng.random(shape), np.full(shape, 0.7)))
    assert len(noisy.values) >= 5 and np.isfinite(noisy.values).all()
    expected = 0 if kind == "sift" else np.tile([0.7] * 3 + [0] * 3, (len(flat.values), 16))
    assert_allclose(flat.values, expected, atol=1e-5)
    assert not flat.is_corner.any()


def test_every_form_of_a_picture_is_the_same():
    palette = Image.fromarray(leaves(0, 60, 60)).quantize(16)
    pixels = np.asarray(palette.convert("RGB"))
    for form in (palette, pixels / 255, pixels.astype("u2") * 257, np.asfortranarray(pixels)):
        assert_allclose(
            describe(form, "colour").values, describe(pixels, "colour").values, atol=1e-5
        )


@pytest.mark.parametrize(
    ("picture", "settings", "message"),
    [
        ("a.jpg", {}, "load_picture"),
        (np.zeros((9, 9, 4)), {}, "height, width, 3"),
        (np.full((9, 9), 200.0), {}, "from 0 to 1"),
        (np.full((9, 9), np.nan), {}, "from 0 to 1"),
        (np.broadcast_to(0.0, (9000, 9000)), {}, "Shrink it"),
        (np.zeros((9, 9)), {"step": 0}, "step"),
        (np.zeros((9, 9)), {"kind": "hog"}, "sift, colour"),
    ],
)
def test_refuses(picture, settings, message):
    with pytest.raises(NearsightError, match=message):
        describe(picture, **settings)


def test_a_16_bit_image_is_not_clipped():
    pixels = (65535 * GREY).astype("u2")
    assert_array_equal(describe(Image.fromarray(pixels)).values, describe(pixels).values)


def test_a_picture_may_be_a_memory_map(tmp_path):
    np.save(tmp_path / "picture.npy", PICTURE)
    mapped = np.load(tmp_path / "picture.npy", mmap_mode="r")
    assert_array_equal(describe(mapped).values, describe(PICTURE).values)

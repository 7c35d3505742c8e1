"""The patches of a picture and their descriptors. The picture is smoothed, but never rescaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearsight._core.checks import check_count
from nearsight._core.errors import NearsightError, choose
from nearsight._core.threads import thread_map
from nearsight.fisher._colour import colour_moments
from nearsight.fisher.filters import smooth
from nearsight.fisher.patches import CELL_SIZES, Picture, grid
from nearsight.fisher.patches import corners as find_corners
from nearsight.fisher.sift import sift

KINDS = {"sift": 128, "colour": 96}  # The number of values in a descriptor of each kind.
MAX_PIXELS = 64_000_000
MAX_PATCHES = 8_000_000
MAX_VALUES_SHARING_CORES = 1_000_000
COLOUR_SIGMA = 0.7  # In pixels.
SIFT_SIGMA = 1 / 6  # As a fraction of a cell's side, as in VLFeat's PHOW.


@dataclass(frozen=True)
class Descriptors:
    """The patches of one picture, as `describe` returns them. Each array has a row per patch.

    Attributes
    ----------
    values : ndarray of shape (n_patches, 128) or (n_patches, 96), float32
        The descriptors: 128 values for SIFT, or 96 for colour.
    centres : ndarray of shape (n_patches, 2), int
        The (x, y) of each patch's centre, in pixels from the top left corner.
    sizes : ndarray of shape (n_patches,), int
        The side of each patch, in pixels.
    is_corner : ndarray of shape (n_patches,), bool
        True for a patch at a Harris-Laplace point, and False for a patch on the grid.
    shape : tuple of (int, int)
        The height and width of the picture.
    """

    values: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    is_corner: np.ndarray
    shape: tuple[int, int]


def describe(
    picture: Picture,
    kind: str = "sift",
    *,
    step: int = 8,
    cells: Sequence[int] = CELL_SIZES,
    corners: bool = True,
) -> Descriptors:
    """Compute local descriptors of a picture, on a dense grid and at corners.

    The picture is smoothed, but never rescaled. With the defaults, a 500 × 375 photo gives about
    13,000 patches. A picture that is smaller than a patch gets one patch at its middle.

    Parameters
    ----------
    picture : PIL.Image.Image or ndarray of shape (height, width) or (height, width, 3)
        A grey or RGB picture. An array must hold uint8, uint16, or floats from 0 to 1.
        `nearsight.media.load_picture` reads a picture from a file.
    kind : {"sift", "colour"}, default="sift"
        The descriptor. "sift" is upright SIFT, with 128 values, and is all zeros for a flat patch.
        "colour" is the mean and standard deviation of R, G and B in each cell, with 96 values.
    step : int, default=8
        The distance between neighbouring patches of the grid, in pixels.
    cells : sequence of int, default=(4, 6, 8, 12, 16)
        The side of a cell at each scale, in pixels. A patch is 4 × 4 cells. Each side must be an
        even number up to 256.
    corners : bool, default=True
        Whether to add patches at Harris-Laplace points, at the same scales.

    Returns
    -------
    Descriptors
        The descriptors in `values`, with the position and size of each patch.

    Raises
    ------
    NearsightError
        If the picture has more than 64 megapixels, or its grids would have more than 8 million
        patches.

    References
    ----------
    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, section 2.

    Lowe 1999, for SIFT. Mikolajczyk and Schmid 2004, for Harris-Laplace points.

    Examples
    --------
    >>> import numpy as np
    >>> picture = np.random.default_rng(0).random((48, 64, 3))
    >>> patches = describe(picture, "colour", cells=[4], corners=False)
    >>> patches.values.shape
    (35, 96)
    >>> patches.centres[:3].tolist()
    [[6, 6], [14, 6], [22, 6]]
    """
    choose(KINDS, kind, "descriptor")
    if not len(cells) or any(check_count(cell, "A cell") % 2 or cell > 256 for cell in cells):
        raise NearsightError(f"cells must be even numbers of pixels up to 256, not {cells!r}.")
    rgb = _as_rgb(picture, len(cells) / check_count(step, "step") ** 2)
    grey = 0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]

    def at_scale(cell: int) -> tuple[np.ndarray, ...]:
        centres = grid_centres = grid(grey.shape, cell, step)
        if corners:
            centres = np.vstack([grid_centres, find_corners(grey, cell)])
        geometry = (
            centres,
            np.full(len(centres), cell),
            np.arange(len(centres)) >= len(grid_centres),
        )
        if kind == "colour":
            return geometry
        return *geometry, sift(smooth(grey, SIFT_SIGMA * cell), centres, cell)

    scales = thread_map(at_scale, [int(cell) for cell in cells][::-1])[::-1]
    centres, cell_sizes, is_corner, *sift_values = map(np.concatenate, zip(*scales, strict=True))
    values = (
        sift_values[0]
        if sift_values
        else colour_moments(smooth(rgb, COLOUR_SIGMA), centres, cell_sizes)
    )
    return Descriptors(values, centres, 4 * cell_sizes, is_corner, grey.shape)


def is_large(picture: Picture) -> bool:
    """Whether describing it beside other pictures would take too much memory."""
    return bool(np.prod(getattr(picture, "size", 0)) > MAX_VALUES_SHARING_CORES)


def in_colour(picture: Picture, patches: Descriptors) -> Descriptors:
    """Describe existing patches by their colour moments, without detecting corners again."""
    rgb = smooth(_as_rgb(picture), COLOUR_SIGMA)
    return replace(patches, values=colour_moments(rgb, patches.centres, patches.sizes // 4))


def _as_rgb(picture: Picture, patches_per_pixel: float = 0) -> np.ndarray:
    # A memory map has a `mode` too, but that is the mode of its file.
    mode = "I" if isinstance(picture, np.ndarray) else getattr(picture, "mode", "I")
    # Convert only 8-bit Pillow images: converting a deeper one to RGB would clip its values.
    skip_conversion = mode.startswith(("I", "F"))
    pixels = np.asarray(picture if skip_conversion else picture.convert("RGB"))
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or not pixels.size:
        raise NearsightError(
            f"A picture must be (height, width) or (height, width, 3), not {pixels.shape}. "
            "nearsight.media.load_picture reads one from a file."
        )
    height, width, _ = pixels.shape
    n_patches = round(height * width * patches_per_pixel)
    if height * width > MAX_PIXELS or n_patches > MAX_PATCHES:
        raise NearsightError(
            f"The picture has {height * width:,} pixels and {n_patches:,} patches; the limits "
            f"are {MAX_PIXELS:,} and {MAX_PATCHES:,}. Shrink it, or raise the step."
        )
    max_value = {"uint8": 255, "uint16": 65535}.get(pixels.dtype.name, 1)
    if (
        pixels.dtype.kind not in "fiub"
        or not -1e-3 <= pixels.min() <= pixels.max() <= max_value + 1e-3
    ):
        raise NearsightError("A picture must be uint8, uint16, or numbers from 0 to 1.")
    return np.broadcast_to(pixels.astype(np.float32) / np.float32(max_value), (height, width, 3))

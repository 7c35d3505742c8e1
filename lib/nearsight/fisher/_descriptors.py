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
COLOUR_SIGMA = 0.7  # In pixels.
SIFT_SIGMA = 1 / 6  # As a fraction of a cell's side, as in VLFeat's PHOW.


@dataclass(frozen=True)
class Descriptors:
    """A row for each patch: its `values`, its (x, y) in `centres`, its side in `sizes`, and whether
    it `is_corner`, that is, a Harris-Laplace point. `shape` is the picture's height and width."""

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
    """`sift` (128 values) or `colour` (96), every `step` pixels and at corners.

    There is a scale for each of `cells`: a patch is 4 × 4 cells of that many pixels.
    The picture is a Pillow image, or a grey or RGB array of uint8, uint16 or floats from 0 to 1.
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


def in_colour(picture: Picture, patches: Descriptors) -> Descriptors:
    """Describe existing patches by their colour moments, without detecting corners again."""
    rgb = smooth(_as_rgb(picture), COLOUR_SIGMA)
    return replace(patches, values=colour_moments(rgb, patches.centres, patches.sizes // 4))


def _as_rgb(picture: Picture, patches_per_pixel: float = 0) -> np.ndarray:
    # Convert only 8-bit Pillow images: converting a deeper one to RGB would clip its values.
    skip_conversion = getattr(picture, "mode", "I").startswith(("I", "F"))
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

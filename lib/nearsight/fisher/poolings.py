"""The regions of a picture that each get a Fisher vector (Daróczy et al., section 2)."""

import numpy as np

from nearsight.fisher._descriptors import Descriptors

# The lines of the 1×3 and 2×2 pyramids cut a picture into eight groups of grid patches. Corners are
# a ninth, so every patch is in one group, and each region is a sum of groups.
#     0 1
#     2 3   8
#     4 5
#     6 7
POOLINGS = {
    "whole": (range(9),),
    "Harris-Laplace": ((8,),),
    "1×3": ((0, 1), (2, 3, 4, 5), (6, 7)),
    "2×2": ((0, 2), (1, 3), (4, 6), (5, 7)),
}
REGIONS = tuple(region for regions in POOLINGS.values() for region in regions)


def grouped(values: np.ndarray, patches: Descriptors) -> list[np.ndarray]:
    """Split `values`, which has a row for each patch, into the nine groups drawn above."""
    (height, width), (x, y) = patches.shape, patches.centres.T
    band = np.searchsorted([height / 3, height / 2, 2 * height / 3], y, side="right")
    groups = np.where(patches.is_corner, 8, 2 * band + (2 * x >= width))
    return [values[groups == group] for group in range(9)]

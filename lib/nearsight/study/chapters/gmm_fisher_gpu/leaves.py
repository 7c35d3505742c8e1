"""Generated pictures with the statistics of photos: overlapping discs of all sizes.

The "dead leaves" model (Lee, Mumford and Huang 2001) has edges and corners at every scale. Timing
needs that, since the flat drawings of the demo give mostly empty descriptors.
"""

import numpy as np

from nearsight.fisher.filters import smooth


def leaves(seed: int, height: int = 375, width: int = 500) -> np.ndarray:
    rng = np.random.default_rng(seed)
    picture = np.full((height, width, 3), 0.5, np.float32)
    tint = rng.uniform(0.6, 1, 3)
    for _ in range(height * width // 60):
        radius = min(3 / rng.uniform(1e-4, 1) ** 0.5, 90)
        y, x = rng.uniform(0, (height, width))
        top, left = max(int(y - radius), 0), max(int(x - radius), 0)
        part = picture[top : int(y + radius) + 1, left : int(x + radius) + 1]
        ys, xs = np.ogrid[top : top + part.shape[0], left : left + part.shape[1]]
        colour = tint * (rng.uniform(0.1, 0.9) + rng.normal(0, 0.06, 3))
        part[(ys - y) ** 2 + (xs - x) ** 2 < radius**2] = colour
    picture = smooth(picture, 0.6) + rng.normal(0, 0.01, picture.shape)
    return (255 * picture.clip(0, 1)).round().astype(np.uint8)

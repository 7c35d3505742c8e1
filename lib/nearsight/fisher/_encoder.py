"""Pictures to the paper's nine Fisher vectors, or to its light one (sections 2 and 3)."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import check_count
from nearsight._core.errors import NearsightError, choose
from nearsight._core.threads import matmul, spans
from nearsight._parallel.cluster import spread
from nearsight.fisher._descriptors import KINDS, Descriptors, describe
from nearsight.fisher._mixture import GaussianMixture
from nearsight.fisher.patches import CELL_SIZES, Picture
from nearsight.fisher.poolings import REGIONS, grouped
from nearsight.fisher.vectors import ONE_REGION, encode

SIFT_DIMENSIONS = 80
LIGHT_STEP = 16
PICTURES_A_TASK, LIGHT_PICTURES_A_TASK = 4, 16  # The size of a task on a cluster.
MAX_POINTS_FOR_PCA = 200_000
VARIANCE_FLOOR = 1e-3  # As a fraction of the mean variance of the features.


class Pictures(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Picture: ...


def _reject_single_picture(pictures: Any) -> Any:
    """Refuse a single colour picture, whose rows would be mistaken for grey pictures."""
    if hasattr(pictures, "convert") or getattr(pictures, "shape", ())[2:] in ((1,), (3,), (4,)):
        raise NearsightError("That is one picture. Pass a list of pictures.")
    return pictures


class FisherEncoder(TransformerMixin, BaseEstimator):
    """Learns a mixture of `sift` or `colour` patches from pictures, and encodes pictures with it.

    `fit` draws up to `n_points` patches, equally from each picture. SIFT is first reduced to 80
    dimensions, by `components_` about `mean_`. `gmm_` is the mixture.
    """

    def __init__(
        self,
        kind: str = "sift",
        n_components: int = 256,
        *,
        step: int = 8,
        cells: Sequence[int] = CELL_SIZES,
        n_points: int = 3_000_000,
        max_iter: int = 100,
        tol: float = 0.01,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.kind = kind
        self.n_components = n_components
        self.step = step
        self.cells = cells
        self.n_points = n_points
        self.max_iter = max_iter
        self.tol = tol
        self.device = device
        self.random_state = random_state

    def fit(self, X: Pictures, y: object = None) -> Self:
        """`X` needs a length. Each picture is asked for once, so it may load them on demand."""
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        points = self._sample(_reject_single_picture(X), rng)
        min_points = max(check_count(self.n_components, "n_components"), 128)
        if len(points) < min_points:
            raise NearsightError(
                f"The pictures gave {len(points):,} patches, and {min_points:,} are needed. Use "
                "more pictures, a smaller step or fewer components."
            )
        sample = points[:: -(-len(points) // MAX_POINTS_FOR_PCA)].astype(np.float64)
        if self.kind == "sift":
            # Flat pictures have no variance, so the explained variance ratio would be 0 / 0.
            with np.errstate(invalid="ignore"):
                pca = PCA(SIFT_DIMENSIONS, svd_solver="covariance_eigh").fit(sample)
            self.mean_ = pca.mean_.astype(np.float32)
            self.components_ = pca.components_.astype(np.float32)
            for rows in spans(len(points), 8192):
                points[rows, :SIFT_DIMENSIONS] = self._reduced(points[rows])
            points = points[:, :SIFT_DIMENSIONS]
        self.gmm_ = GaussianMixture(
            self.n_components,
            max_iter=self.max_iter,
            tol=self.tol,
            reg_covar=max(VARIANCE_FLOOR * sample.var(axis=0).mean(), 1e-6),
            device=self.device,
            random_state=int(rng.integers(2**31)),
        ).fit(points)
        return self

    def transform(self, X: Iterable[Picture]) -> np.ndarray:
        """(pictures, 9, 2 K D): whole, Harris-Laplace, thirds from the top, quarters by row."""
        check_is_fitted(self)
        vectors = spread(self._pooled_vectors, _reject_single_picture(X), PICTURES_A_TASK)
        return np.fromiter(vectors, np.dtype((np.float32, (9, 2 * self.gmm_.means_.size))))

    def transform_light(self, X: Iterable[Picture]) -> np.ndarray:
        """(pictures, 2 K D): a grid of 16 pixels, with no corners and no pooling."""
        check_is_fitted(self)
        vectors = spread(self._light_vectors, _reject_single_picture(X), LIGHT_PICTURES_A_TASK)
        return np.fromiter(vectors, np.dtype((np.float32, 2 * self.gmm_.means_.size)))

    def _pooled_vectors(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
        return self._encode(map(self._describe, pictures))

    def _light_vectors(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
        described = (
            describe(picture, self.kind, step=LIGHT_STEP, cells=self.cells, corners=False)
            for picture in pictures
        )
        groups = ([self._reduced(patches.values)] for patches in described)
        encoded = encode(groups, self.gmm_, ONE_REGION, device=self.device)
        return (vectors[0] for vectors in encoded)

    def _describe(self, picture: Picture) -> Descriptors:
        return describe(picture, self.kind, step=self.step, cells=self.cells)

    def _encode(self, described: Iterable[Descriptors]) -> Iterator[np.ndarray]:
        groups = (grouped(self._reduced(patches.values), patches) for patches in described)
        return encode(groups, self.gmm_, REGIONS, device=self.device)

    def _reduced(self, values: np.ndarray) -> np.ndarray:
        """Project SIFT descriptors by PCA. Colour descriptors are used as they are."""
        if self.kind != "sift":
            return values
        return matmul(values - self.mean_, self.components_.T)

    def _sample(self, pictures: Pictures, rng: np.random.Generator) -> np.ndarray:
        """Draw up to `n_points` descriptors, in equal numbers from each picture where possible."""
        n_features = choose(KINDS, self.kind, "descriptor")
        if not hasattr(pictures, "__len__"):
            raise NearsightError("fit needs to know how many pictures there are: pass a list.")
        points, n_filled = (
            np.empty((check_count(self.n_points, "n_points"), n_features), np.float32),
            0,
        )
        chosen = np.sort(rng.permutation(len(pictures))[: self.n_points])
        chosen_pictures = (pictures[index] for index in chosen.tolist())
        for n_done, patches in enumerate(spread(partial(map, self._describe), chosen_pictures, 1)):
            values = patches.values
            n_drawn = min((self.n_points - n_filled) // (len(chosen) - n_done), len(values))
            points[n_filled : n_filled + n_drawn] = values[
                rng.choice(len(values), n_drawn, replace=False)
            ]
            n_filled += n_drawn
        return points[:n_filled]

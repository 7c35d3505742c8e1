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
PICTURES_A_TASK, LIGHT_PICTURES_A_TASK = 4, 16  # on a cluster
POINTS_FOR_PCA = 200_000
VARIANCE_FLOOR = 1e-3  # of the mean variance of a feature


class Pictures(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, number: int, /) -> Picture: ...


def _several(pictures: Any) -> Any:
    """A lone picture's rows would pass for grey pictures."""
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
        points = self._sample(_several(X), rng)
        if len(points) < (least := max(check_count(self.n_components, "n_components"), 128)):
            raise NearsightError(
                f"The pictures gave {len(points):,} patches, and {least:,} are needed. Use more "
                "pictures, a smaller step or fewer components."
            )
        some = points[:: -(-len(points) // POINTS_FOR_PCA)].astype(np.float64)
        if self.kind == "sift":
            with np.errstate(invalid="ignore"):  # flat pictures have no variance to explain
                pca = PCA(SIFT_DIMENSIONS, svd_solver="covariance_eigh").fit(some)
            self.mean_ = pca.mean_.astype(np.float32)
            self.components_ = pca.components_.astype(np.float32)
            for rows in spans(len(points), 8192):
                points[rows, :SIFT_DIMENSIONS] = self._reduced(points[rows])
            points = points[:, :SIFT_DIMENSIONS]
        self.gmm_ = GaussianMixture(
            self.n_components,
            max_iter=self.max_iter,
            tol=self.tol,
            reg_covar=max(VARIANCE_FLOOR * some.var(axis=0).mean(), 1e-6),
            device=self.device,
            random_state=int(rng.integers(2**31)),
        ).fit(points)
        return self

    def transform(self, X: Iterable[Picture]) -> np.ndarray:
        """(pictures, 9, 2 K D): whole, Harris-Laplace, thirds from the top, quarters by row."""
        check_is_fitted(self)
        vectors = spread(self._nine, _several(X), PICTURES_A_TASK)
        return np.fromiter(vectors, np.dtype((np.float32, (9, 2 * self.gmm_.means_.size))))

    def transform_light(self, X: Iterable[Picture]) -> np.ndarray:
        """(pictures, 2 K D): a grid of 16 pixels, with no corners and no pooling."""
        check_is_fitted(self)
        vectors = spread(self._light, _several(X), LIGHT_PICTURES_A_TASK)
        return np.fromiter(vectors, np.dtype((np.float32, 2 * self.gmm_.means_.size)))

    def _nine(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
        return self._encode(map(self._describe, pictures))

    def _light(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
        patches = (
            describe(each, self.kind, step=LIGHT_STEP, cells=self.cells, corners=False)
            for each in pictures
        )
        groups = ([self._reduced(own.values)] for own in patches)
        return (own[0] for own in encode(groups, self.gmm_, ONE_REGION, device=self.device))

    def _describe(self, picture: Picture) -> Descriptors:
        return describe(picture, self.kind, step=self.step, cells=self.cells)

    def _encode(self, patches: Iterable[Descriptors]) -> Iterator[np.ndarray]:
        groups = (grouped(self._reduced(own.values), own) for own in patches)
        return encode(groups, self.gmm_, REGIONS, device=self.device)

    def _reduced(self, values: np.ndarray) -> np.ndarray:
        if self.kind != "sift":
            return values
        return matmul(values - self.mean_, self.components_.T)

    def _sample(self, pictures: Pictures, rng: np.random.Generator) -> np.ndarray:
        width = choose(KINDS, self.kind, "descriptor")
        if not hasattr(pictures, "__len__"):
            raise NearsightError("fit needs to know how many pictures there are: pass a list.")
        points, filled = np.empty((check_count(self.n_points, "n_points"), width), np.float32), 0
        chosen = np.sort(rng.permutation(len(pictures))[: self.n_points])
        drawn = (pictures[number] for number in chosen.tolist())
        for place, patches in enumerate(spread(partial(map, self._describe), drawn, 1)):
            values = patches.values
            share = min((self.n_points - filled) // (len(chosen) - place), len(values))
            points[filled : filled + share] = values[rng.choice(len(values), share, replace=False)]
            filled += share
        return points[:filled]

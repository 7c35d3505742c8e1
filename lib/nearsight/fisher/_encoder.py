"""Pictures to the paper's nine Fisher vectors, or to its light one (sections 2 and 3)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import check_count
from nearsight._core.errors import NearsightError, choose
from nearsight._core.threads import matmul, spans, thread_stream
from nearsight._parallel.cluster import spread
from nearsight.fisher._descriptors import KINDS, Descriptors, describe, is_large
from nearsight.fisher._mixture import GaussianMixture
from nearsight.fisher.patches import CELL_SIZES, Picture
from nearsight.fisher.poolings import REGIONS, grouped
from nearsight.fisher.vectors import ONE_REGION, encode

SIFT_DIMENSIONS = 80
LIGHT_STEP = 16
PICTURES_PER_TASK, LIGHT_PICTURES_PER_TASK = 4, 16  # The size of a task on a cluster.
MAX_POINTS_FOR_PCA = 200_000
VARIANCE_FLOOR = 1e-3  # As a fraction of the mean variance of the features.


class Pictures(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Picture: ...


def _reject_single_picture(pictures: Any) -> Any:
    """Refuse a single colour picture, whose rows would be mistaken for grey pictures."""
    if hasattr(pictures, "convert") or getattr(pictures, "shape", ())[2:] in ((1,), (3,), (4,)):
        raise NearsightError("That is one picture. Pass a list of pictures.")
    if isinstance(pictures, str | Mapping):
        raise NearsightError(f"X must be a list of pictures, not {type(pictures).__name__}.")
    return pictures


class FisherEncoder(TransformerMixin, BaseEstimator):
    """Encode pictures as Fisher vectors of their SIFT or colour patches.

    `fit` learns a Gaussian mixture from patches of the training pictures. SIFT descriptors are
    first reduced to 80 dimensions by PCA. `transform` gives the paper's nine vectors for each
    picture, and `transform_light` gives one cheaper vector. A vector has 2 K D entries, where K is
    `n_components`, and D is 80 for SIFT or 96 for colour.

    Parameters
    ----------
    kind : {"sift", "colour"}, default="sift"
        The descriptor. See `describe`.
    n_components : int, default=256
        The number of Gaussians, K.
    step : int, default=8
        The distance between neighbouring patches of the grid, in pixels.
    cells : sequence of int, default=(4, 6, 8, 12, 16)
        The side of a cell at each scale, in pixels. A patch is 4 × 4 cells. Each side must be an
        even number up to 256.
    n_points : int, default=3000000
        The maximum number of patches that `fit` learns from. They are drawn in equal numbers from
        each picture.
    max_iter : int, default=100
        The maximum number of EM iterations.
    tol : float, default=0.01
        EM stops when the mean log-likelihood changes by less than this.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where the mixture is fitted and the vectors are computed. "cuda" needs CuPy and an NVIDIA
        GPU, and the error says which is missing. "auto" uses the GPU if there is one. Descriptors
        are always computed on the CPU.
    random_state : int, RandomState or None, default=None
        The seed for drawing the patches and for initialising the mixture.

    Attributes
    ----------
    gmm_ : GaussianMixture
        The fitted mixture. Its `reg_covar` is a thousandth of the descriptors' mean variance, and
        at least 1e-6.
    mean_ : ndarray of shape (128,)
        The mean descriptor, which PCA subtracts. Only for SIFT.
    components_ : ndarray of shape (80, 128)
        The principal axes. Only for SIFT.
    n_iter_ : int
        The number of EM iterations that ran.

    References
    ----------
    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, sections 2 and 3.

    Examples
    --------
    >>> import numpy as np
    >>> pictures = list(np.random.default_rng(0).random((3, 64, 64, 3)))
    >>> encoder = FisherEncoder("colour", n_components=2, n_points=300, random_state=0)
    >>> encoder.fit(pictures).transform(pictures).shape
    (3, 9, 384)
    >>> encoder.transform_light(pictures).shape
    (3, 384)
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
        """Learn the PCA (for SIFT) and the mixture from patches of the pictures.

        Parameters
        ----------
        X : sequence of pictures
            Pillow images or arrays, as `describe` takes them. They may differ in size. `X` must
            support `len` and indexing. Each picture is requested at most once, so `X` may load
            pictures on demand.
        y : object, default=None
            Ignored. It is accepted so that scikit-learn pipelines work.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        NearsightError
            If fewer than 128 patches, or fewer than `n_components`, are drawn.
        """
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
        self.n_iter_ = self.gmm_.n_iter_
        return self

    def transform(self, X: Iterable[Picture]) -> np.ndarray:
        """Compute nine Fisher vectors for each picture, one for each region (spatial pooling).

        Parameters
        ----------
        X : iterable of pictures
            Pillow images or arrays, as `describe` takes them. Put a single picture in a list.

        Returns
        -------
        ndarray of shape (n_pictures, 9, 2 K D), float32
            Region 0 is the whole picture, and region 1 is its Harris-Laplace points. Regions 2 to 4
            are the horizontal thirds, from the top. Regions 5 to 8 are the quarters, row by row. A
            region without patches gives zeros.
        """
        check_is_fitted(self)
        vectors = spread(self._pooled_vectors, _reject_single_picture(X), PICTURES_PER_TASK)
        return np.fromiter(vectors, np.dtype((np.float32, (9, 2 * self.gmm_.means_.size))))

    def transform_light(self, X: Iterable[Picture]) -> np.ndarray:
        """Compute one cheaper Fisher vector for each picture, as in section 3 of the paper.

        It uses a grid with a step of 16 pixels, whatever `step` is, with no corners and no regions.

        Parameters
        ----------
        X : iterable of pictures
            Pillow images or arrays, as `describe` takes them. Put a single picture in a list.

        Returns
        -------
        ndarray of shape (n_pictures, 2 K D), float32
            A Fisher vector in each row.
        """
        check_is_fitted(self)
        vectors = spread(self._light_vectors, _reject_single_picture(X), LIGHT_PICTURES_PER_TASK)
        return np.fromiter(vectors, np.dtype((np.float32, 2 * self.gmm_.means_.size)))

    def _pooled_vectors(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
        return self._encode(
            thread_stream(lambda picture: self._groups(self._describe(picture)), pictures, is_large)
        )

    def _light_vectors(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
        def one_group(picture: Picture) -> list[np.ndarray]:
            patches = describe(picture, self.kind, step=LIGHT_STEP, cells=self.cells, corners=False)
            return [self._reduced(patches.values)]

        groups = thread_stream(one_group, pictures, is_large)
        encoded = encode(groups, self.gmm_, ONE_REGION, device=self.device)
        return (vectors[0] for vectors in encoded)

    def _describe(self, picture: Picture) -> Descriptors:
        return describe(picture, self.kind, step=self.step, cells=self.cells)

    def _groups(self, patches: Descriptors) -> list[np.ndarray]:
        return grouped(self._reduced(patches.values), patches)

    def _encode(self, groups: Iterable[list[np.ndarray]]) -> Iterator[np.ndarray]:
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The input is a sequence of pictures, such as a stack of grey ones, and not a matrix.
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

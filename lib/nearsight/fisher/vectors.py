"""Fisher vectors of sets of descriptors. `_gradients` has the definition."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from nearsight._core.errors import NearsightError
from nearsight.fisher._devices import backend
from nearsight.fisher._gradients import Regions
from nearsight.fisher._model import Model, as_points

ONE_REGION = ((0,),)


def fisher_vector(
    descriptors: ArrayLike, gmm: Any, *, cutoff: float = 0.0, device: str | None = None
) -> np.ndarray:
    """Encode a set of descriptors as one Fisher vector.

    The vector is the gradient of the descriptors' log-likelihood with respect to the means and
    variances of the mixture. It is the "improved" Fisher vector, with VLFeat's layout and signs:
    each entry is replaced by its signed square root, and the vector is scaled to unit length.

    Parameters
    ----------
    descriptors : array-like of shape (n_descriptors, n_features)
        The descriptors. Values must be finite and lie within ±10¹².
    gmm : GaussianMixture or sklearn.mixture.GaussianMixture
        A fitted mixture. One from scikit-learn must have `covariance_type="diag"`.
    cutoff : float, default=0.0
        Posteriors below this count as 0. It must be at least 0 and less than 1.
    device : {"auto", "cpu", "cuda"} or None, default=None
        Where to compute. None means the mixture's `device`, or "auto" if it has none.

    Returns
    -------
    ndarray of shape (2 * n_components * n_features,), float32
        The gradients for all the means, followed by those for all the variances. An empty set of
        descriptors gives zeros.

    References
    ----------
    Perronnin et al. 2010, for the improved Fisher vector.

    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, section 2.

    Examples
    --------
    >>> import numpy as np
    >>> from nearsight.fisher import GaussianMixture
    >>> descriptors = np.random.default_rng(0).normal(size=(500, 3))
    >>> gmm = GaussianMixture(4, random_state=0).fit(descriptors)
    >>> vector = fisher_vector(descriptors[:50], gmm)
    >>> vector.shape, round(float(np.linalg.norm(vector)), 3)
    ((24,), 1.0)
    """
    return fisher_vectors([descriptors], gmm, cutoff=cutoff, device=device)[0]


def fisher_vectors(
    sets: Iterable[ArrayLike], gmm: Any, *, cutoff: float = 0.0, device: str | None = None
) -> np.ndarray:
    """Encode many sets of descriptors, each as `fisher_vector` does.

    A GPU processes the sets in batches.

    Parameters
    ----------
    sets : iterable of array-like of shape (n_descriptors, n_features)
        The sets of descriptors, which may differ in size. A generator is accepted. Values must be
        finite and lie within ±10¹².
    gmm : GaussianMixture or sklearn.mixture.GaussianMixture
        A fitted mixture. One from scikit-learn must have `covariance_type="diag"`.
    cutoff : float, default=0.0
        Posteriors below this count as 0. It must be at least 0 and less than 1.
    device : {"auto", "cpu", "cuda"} or None, default=None
        Where to compute. None means the mixture's `device`, or "auto" if it has none.

    Returns
    -------
    ndarray of shape (n_sets, 2 * n_components * n_features), float32
        A Fisher vector in each row. An empty set gives a row of zeros.

    Examples
    --------
    >>> import numpy as np
    >>> from nearsight.fisher import GaussianMixture
    >>> descriptors = np.random.default_rng(0).normal(size=(500, 3))
    >>> gmm = GaussianMixture(4, random_state=0).fit(descriptors)
    >>> fisher_vectors([descriptors[:50], descriptors[50:80]], gmm).shape
    (2, 24)
    """
    encoded = encode(([descriptors] for descriptors in sets), gmm, ONE_REGION, cutoff, device)
    vectors = (region_vectors[0] for region_vectors in encoded)
    return np.fromiter(vectors, np.dtype((np.float32, 2 * gmm.means_.size)))


def encode(
    pictures: Iterable[Sequence[ArrayLike]],
    gmm: Any,
    regions: Regions,
    cutoff: float = 0.0,
    device: str | None = None,
) -> Iterator[np.ndarray]:
    """Yield a Fisher vector for each region of each picture, given its groups of descriptors."""
    if not 0 <= cutoff < 1:
        raise NearsightError(f"cutoff must be from 0 to under 1, not {cutoff}.")
    if not hasattr(gmm, "means_"):
        check_is_fitted(gmm)
    if getattr(gmm, "covariance_type", "diag") != "diag":
        raise NearsightError("Fisher vectors need a mixture with covariance_type='diag'.")
    model = Model.of(gmm.weights_, gmm.means_, gmm.covariances_)
    checked = ([as_points(group, len(model.centre)) for group in groups] for groups in pictures)
    chosen_backend = backend(device or getattr(gmm, "device", "auto"))
    return chosen_backend.encode(checked, model, regions, float(cutoff))

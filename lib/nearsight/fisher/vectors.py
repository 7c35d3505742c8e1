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
    """The (2 K D,) float32 vector of (n, D) descriptors, in VLFeat's "improved" layout and signs.

    `gmm` is a fitted diagonal mixture, ours or scikit-learn's, and `device` is by default its own.
    Posteriors under `cutoff` count as 0. No descriptors give zeros.
    """
    return fisher_vectors([descriptors], gmm, cutoff=cutoff, device=device)[0]


def fisher_vectors(
    sets: Iterable[ArrayLike], gmm: Any, *, cutoff: float = 0.0, device: str | None = None
) -> np.ndarray:
    """A `fisher_vector` for each set of descriptors, as rows. A GPU takes them in batches."""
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

"""Supervised discrete hashing (Du et al., section 3.2; Shen et al. 2015).

    minimise ‖Y − B W‖² + λ‖W‖² + ν (‖B − Φ P‖² + δ‖P‖²)   over B in {−1, 1}, W and P

Y (n, labels) holds the labels, B (n, bits) the codes and Φ (n, anchors) the centred RBF embedding.
The W-step and the F-step (for P) are ridge regressions. The B-step flips single bits, with no
relaxation, for as long as a flip helps. No step can raise the objective. New items are hashed by
H(x) = φ(x) P, so adding to a corpus needs no labels.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_random_state

from nearsight._core.checks import check_count
from nearsight._core.compiling import cpu_kernel
from nearsight._core.errors import NearsightError
from nearsight._core.memory import check_memory
from nearsight._core.threads import spans, thread_map
from nearsight.hashing._base import Hasher, signs
from nearsight.hashing._kernel import KernelRidge, draw_anchors, rbf

MAX_SWEEPS = 10


def check_sdh_memory(n_samples: int, n_bits: int) -> None:
    """The W-step and the B-step hold matrices of (bits, bits) and of (samples, bits)."""
    check_memory(
        n_bits * (24 * n_bits + 28 * n_samples),
        f"SDH with {n_bits:,} bits on {n_samples:,} samples",
        "Use fewer bits, or LSH.",
    )


def label_matrix(Y: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Convert classes (n,) or indicators (n, labels), dense or sparse, to float32 indicators."""
    if Y is None:
        # The second sentence is the wording that scikit-learn's estimator checks require.
        raise NearsightError(
            "SDH is supervised: call fit(X, Y) with labels, or use ITQ. "
            "It requires y to be passed, but the target y is None."
        )
    if isinstance(Y, str | Mapping):
        raise NearsightError(
            f"Y must have the labels of each row of X, not be a {type(Y).__name__}."
        )
    values = Y.toarray() if scipy.sparse.issparse(Y) else np.asarray(Y)  # type: ignore[union-attr]
    if values.ndim == 1 or values.shape[1:] == (1,):
        classes, class_ids = np.unique(values.ravel(), return_inverse=True)
        values = class_ids[:, None] == np.arange(len(classes))
    labels = check_array(values, dtype=np.float32, input_name="Y", ensure_min_features=0)
    if len(labels) != n_samples:
        raise NearsightError(f"There are {n_samples} samples but {len(labels)} rows of labels.")
    if (labels == labels[0]).all():
        hint = " There is only 1 sample." if n_samples == 1 else ""
        raise NearsightError(f"SDH needs labels that differ between samples. Use ITQ or LSH.{hint}")
    return labels


def initial_codes(labels: np.ndarray, n_bits: int, rng: np.random.RandomState) -> np.ndarray:
    """Return the signs of a random projection of the labels, plus noise of equal strength.

    Noise alone fails on a small corpus: with about as many bits as items, random codes already fit
    the labels, so no bit ever flips. The projection alone gives the B-step too little freedom.
    """
    signal = (labels - labels.mean(axis=0)) @ rng.randn(labels.shape[1], n_bits).astype("f4")
    return signs(signal + signal.std() * rng.randn(*signal.shape))


def w_step(codes: np.ndarray, labels: np.ndarray, lam: float) -> np.ndarray:
    """Return the classifier W = (BᵀB + λI)⁻¹ BᵀY, of shape (bits, labels)."""
    gram = codes.T @ codes + lam * np.eye(codes.shape[1])
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), codes.T @ labels)


def b_step(
    codes: np.ndarray, labels: np.ndarray, weights: np.ndarray, hash_term: np.ndarray
) -> None:
    """Update the codes B in place, by discrete cyclic coordinate descent.

    It minimises ‖Y − B W‖² − 2 tr(Bᵀ hash_term), where `hash_term` is ν Φ P.
    """
    coupling = weights @ weights.T
    np.fill_diagonal(coupling, 0)
    for rows in spans(len(codes), 8192):
        block = codes[rows]
        linear_term = labels[rows] @ weights.T + hash_term[rows] - block @ coupling
        parts = [(block[part], linear_term[part], coupling) for part in spans(len(block), 256)]
        thread_map(lambda arguments: _flip_bits(*arguments), parts)


@cpu_kernel()
def _flip_bits(codes: np.ndarray, linear_term: np.ndarray, coupling: np.ndarray) -> None:
    """Flip the bits of each item until no flip lowers the objective, or for MAX_SWEEPS sweeps.

    The best value of a bit is the sign of its linear term. That term changes only when another bit
    flips, so it is updated and not recomputed.
    """
    n_items, n_bits = codes.shape
    for item in range(n_items):
        for _ in range(MAX_SWEEPS):
            converged = True
            for bit in range(n_bits):
                if codes[item, bit] * linear_term[item, bit] < 0:
                    converged = False
                    codes[item, bit] = -codes[item, bit]
                    change = 2 * codes[item, bit]
                    for other_bit in range(n_bits):
                        linear_term[item, other_bit] -= change * coupling[bit, other_bit]
            if converged:
                break


def _squared_norm(values: np.ndarray) -> float:
    return float(np.einsum("ij,ij->", values, values, dtype=np.float64))


class SDH(Hasher):
    """Supervised discrete hashing: binary codes that are learned from labels.

    SDH looks for codes B from which a linear classifier W can predict the labels Y, and which can
    themselves be predicted from an RBF embedding Φ of the features. It minimises
    `‖Y − B W‖² + λ‖W‖² + ν (‖B − Φ P‖² + δ‖P‖²)`. Only `fit` needs labels: a new sample is hashed
    from its features alone. The defaults of `n_anchors`, `lam`, `nu` and `n_iter` are those of Shen
    et al.

    This is a scikit-learn transformer. `transform` returns uint8 codes of shape
    `(n_samples, n_bits / 8)`, packed as by `numpy.packbits`. Search them with `HammingIndex`.

    Parameters
    ----------
    n_bits : int, default=64
        The length of a code. It must be a multiple of 8, from 8 to 65,536. Memory grows with its
        square: 8,192 bits take 1.6 GB, and a length that does not fit is refused.
    n_anchors : int, default=1000
        The number of training samples that the RBF embedding compares a sample with. If there are
        fewer samples, all of them are used.
    lam : float, default=1.0
        λ, the regularisation of the classifier W. It must be positive.
    nu : float, default=1e-5
        ν, the weight of the difference between the codes and the hash function's output. It must be
        positive.
    n_iter : int, default=5
        The number of iterations. Each one updates B, W and P.
    kernel_width : float, default=1.0
        The 2σ² of the RBF kernel, as a multiple of the mean squared distance between anchors. It
        must be positive.
    ridge : float, default=0.03
        δ, the regularisation of the projection P. It must be positive.
    random_state : int or None, default=None
        The seed for the anchors and the initial codes.

    Attributes
    ----------
    anchors_ : ndarray of shape (n_anchors, n_features)
        The training samples that were drawn as anchors.
    gamma_ : float
        The 1/2σ² of the RBF kernel.
    mean_ : ndarray of shape (n_anchors,)
        The mean of the embedded training samples.
    projection_ : ndarray of shape (n_anchors, n_bits)
        P, which maps the centred embedding to the values whose signs are the bits.
    objective_ : ndarray of shape (n_iter + 1,)
        The objective per sample, at the start and after each iteration.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Shen et al. 2015, who introduced the method.

    Du et al. 2017, *Captioning Videos Using Large-Scale Image Corpus*, JCST 32(3), section 3.2.

    Examples
    --------
    Samples of one class get similar codes.

    >>> import numpy as np
    >>> classes = np.arange(90) % 3
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 10 * np.eye(3)[classes]
    >>> codes = SDH(n_bits=32, random_state=0).fit(X, classes).transform(X)
    >>> bits = np.unpackbits(codes, axis=1)
    >>> distances = (bits != bits[0]).sum(axis=1)
    >>> bool(distances[classes == 0].mean() < distances[classes != 0].mean())
    True
    """

    def __init__(
        self,
        n_bits: int = 64,
        *,
        n_anchors: int = 1000,
        lam: float = 1.0,
        nu: float = 1e-5,
        n_iter: int = 5,
        kernel_width: float = 1.0,
        ridge: float = 0.03,
        random_state: int | None = None,
    ) -> None:
        self.n_bits = n_bits
        self.n_anchors = n_anchors
        self.lam = lam
        self.nu = nu
        self.n_iter = n_iter
        self.kernel_width = kernel_width
        self.ridge = ridge
        self.random_state = random_state

    def fit(self, X: ArrayLike, Y: ArrayLike | None = None) -> Self:
        """Learn the hash function from features and their labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training features. They must be finite, and are converted to float32.
        Y : array-like of shape (n_samples,) or (n_samples, n_labels), default=None
            A class for each sample, or a 0/1 matrix with a column for each label. The matrix may be
            sparse. `Y` is required: None raises an error.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        NearsightError
            If `Y` is missing, or if all the samples have the same labels or the same features.
        """
        features = self._training_features(X)
        labels = label_matrix(Y, len(features))
        n_iter = check_count(self.n_iter, "n_iter")
        check_sdh_memory(len(features), self.n_bits)
        if not min(self.lam, self.nu, self.kernel_width, self.ridge) > 0:
            raise NearsightError("lam, nu, kernel_width and ridge must be positive.")
        rng = check_random_state(self.random_state)
        self.anchors_, self.gamma_ = draw_anchors(
            features, check_count(self.n_anchors, "n_anchors"), self.kernel_width, rng
        )
        regression = KernelRidge(features, self.anchors_, self.gamma_, self.ridge)

        codes = initial_codes(labels, self.n_bits, rng)
        objective = []
        for step in range(n_iter + 1):
            weights = w_step(codes, labels, self.lam)
            projection = regression.solve(codes)
            hashed = regression.embedded @ projection
            objective.append(
                _squared_norm(labels - codes @ weights.astype(np.float32))
                + self.lam * _squared_norm(weights)
                + self.nu * (_squared_norm(codes - hashed) + self.ridge * _squared_norm(projection))
            )
            if step < n_iter:
                b_step(codes, labels, weights, self.nu * hashed)
        self.mean_, self.projection_ = regression.mean, projection
        self.objective_ = np.array(objective) / len(features)
        return self

    def _embed(self, features: np.ndarray) -> np.ndarray:
        return rbf(features, self.anchors_, self.gamma_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

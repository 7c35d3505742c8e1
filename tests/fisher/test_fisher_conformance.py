"""scikit-learn's estimator checks. An expected failure that starts to pass fails the test."""

import inspect

import numpy as np
import pytest
from sklearn.exceptions import SkipTestWarning
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsight import NearsightError
from nearsight.fisher import FisherEncoder, GaussianMixture

# Older versions of scikit-learn have no strict mode.
HAS_STRICT_MODE = "xfail_strict" in inspect.signature(parametrize_with_checks).parameters
STRICT = {"xfail_strict": True} if HAS_STRICT_MODE else {}

EXPECTED_FAILURES = {
    GaussianMixture: {
        "check_dtype_object": "Arrays of dtype object are refused with a ValueError. The check "
        "wants them converted, and a TypeError if that fails.",
    },
}
ENCODER_SETTINGS = {"cells": (2,), "step": 1, "n_points": 200, "max_iter": 2, "tol": 0}


class RowEncoder(FisherEncoder):
    """Turns each row into a small picture, because scikit-learn only checks estimators of matrices.

    The checks of matrix validation test this adapter. The others (cloning, pickling, repeated
    fits, the order and subsets of samples) test `FisherEncoder`.
    """

    def fit(self, X, y=None):
        return super().fit(self._pictures(X, reset=True))

    def transform(self, X):
        check_is_fitted(self)
        vectors = super().transform(self._pictures(X, reset=False))
        return vectors.reshape(len(vectors), -1)

    def _pictures(self, X, reset):
        rows = validate_data(self, X, dtype=np.float32, reset=reset)
        phases = np.random.default_rng(0).uniform(0, 6, (18, 18, 3))
        return [0.5 + 0.5 * np.sin(phases + np.resize(row, phases.shape)) for row in rows]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


@parametrize_with_checks(
    [
        GaussianMixture(2, device="cpu"),
        RowEncoder("colour", 2, device="cpu", **ENCODER_SETTINGS),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator), {}),
    **STRICT,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_encoder_declares_that_it_takes_pictures():
    """With these tags, scikit-learn only checks that the encoder can be cloned."""
    with pytest.warns(SkipTestWarning, match="Can't test estimator FisherEncoder"):
        check_estimator(FisherEncoder())


def test_an_array_of_objects_is_refused():
    with pytest.raises(NearsightError, match="real numbers"):
        GaussianMixture(1).fit(np.ones((3, 2), object))

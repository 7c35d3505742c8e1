"""scikit-learn's estimator checks. An expected failure that starts to pass fails the test."""

import inspect

import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearsight.hashing import ITQ, LSH, SDH, LabelEmbedding

# Older versions of scikit-learn have no strict mode.
HAS_STRICT_MODE = "xfail_strict" in inspect.signature(parametrize_with_checks).parameters
STRICT = {"xfail_strict": True} if HAS_STRICT_MODE else {}

ITQ_FAILURES = dict.fromkeys(
    [
        "check_dict_unchanged",
        "check_dont_overwrite_parameters",
        "check_estimators_dtypes",
        "check_estimators_fit_returns_self",
        "check_estimators_nan_inf",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_f_contiguous_array_estimator",
        "check_fit2d_predict1d",
        "check_fit_check_is_fitted",
        "check_fit_idempotent",
        "check_fit_score_takes_y",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_n_features_in",
        "check_n_features_in_after_fitting",
        "check_pipeline_consistency",
        "check_positive_only_tag_during_fit",
        "check_readonly_memmap_input",
        "check_transformer_data_not_an_array",
        "check_transformer_general",
    ],
    "ITQ needs data of rank 8 or more, and this check has at most 5 features.",
)


class WideITQ(ITQ):
    """ITQ on 16 nonlinear features of its input, so that the checks' data have enough rank.

    The features are widened after ITQ's own validation, which is therefore still what is checked.
    """

    def _training_features(self, X):
        return self._embed(super()._training_features(X))

    def _embed(self, features):
        rng = np.random.default_rng(0)
        frequencies = 3 * rng.normal(size=(features.shape[1], 16))
        return np.sin(features @ frequencies + rng.uniform(0, 6, 16)).astype(np.float32)


@parametrize_with_checks(
    [LSH(8), ITQ(8, n_iter=3), WideITQ(8, n_iter=3), SDH(8, n_iter=2), LabelEmbedding()],
    expected_failed_checks=lambda estimator: ITQ_FAILURES if type(estimator) is ITQ else {},
    **STRICT,
)
def test_estimator_checks(estimator, check):
    check(estimator)

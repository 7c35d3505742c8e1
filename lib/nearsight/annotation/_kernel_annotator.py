"""The whole annotation method: visual kernels, the tag kernel, and an SVM with and without it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import texts_per_item
from nearsight._core.errors import NearsightError, choose
from nearsight._storage.checkpoints import Checkpoints
from nearsight.annotation._feature_kernels import FeatureKernels
from nearsight.annotation._problem import Problem, check_labels
from nearsight.annotation._svm import FITTED, KernelWeightedSVM
from nearsight.annotation._tags import TagKernel, TagLists
from nearsight.annotation._thresholds import rule_column

PRECOMPUTED = "precomputed"


class KernelAnnotator(BaseEstimator):
    """Learn concepts from features, pictures or distances, and from any tags.

    This is what `nearsight annotate` runs. It fits a `KernelWeightedSVM` to the visual kernels
    alone, and another to those and the tag kernel. A photo without a known tag is scored by the
    first, unless enough training photos were untagged for the second to have learned that case.

    Parameters
    ----------
    kernels : FeatureKernels, FisherKernels, "precomputed" or None, default=None
        What turns X into distances to the training photos. Any estimator whose `fit_transform` and
        `transform` give (n_kernels, n, n_train) will do. With "precomputed", X is those distances.
        None is `FeatureKernels()`, as under `--method best`.
    svm : KernelWeightedSVM or None, default=None
        The SVM's settings. None is `KernelWeightedSVM(random_state=0)`.
    threshold_rule : {"f", "frequency"} or None, default=None
        How `predict` turns scores into labels. None is the rule of `svm`. It can be changed after
        `fit`.
    use_tags : bool, default=True
        False scores every photo by the visual kernels alone. It can be changed after `fit`.
    min_untagged : int, default=20
        The number of untagged training photos from which the SVM with tags also scores photos
        without a known tag.
    min_untagged_share : float, default=0.05
        The share of the training photos that they must be, too.
    memory : str, Path or None, default=None
        A folder for the fitted SVMs. A fit with the same distances, labels, settings and code
        resumes from it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_concepts,)
        If `Y` had one class for each photo: the class of each column.
    kernels_ : estimator or "precomputed"
        The fitted kernels.
    visual_svm_ : KernelWeightedSVM
        The SVM that gives the tag kernel no weight.
    tagged_svm_ : KernelWeightedSVM or None
        The SVM whose last kernel is that of the tags. None if no training photo had a tag.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(80, 4))
    >>> annotator = KernelAnnotator().fit(X, X[:, :2] > 0)
    >>> annotator.predict([[2.0, -2.0, 0.0, 0.0]]).tolist()
    [[True, False]]
    """

    def __init__(
        self,
        kernels: Any = None,
        svm: KernelWeightedSVM | None = None,
        *,
        threshold_rule: str | None = None,
        use_tags: bool = True,
        min_untagged: int = 20,
        min_untagged_share: float = 0.05,
        memory: str | Path | None = None,
    ) -> None:
        self.kernels = kernels
        self.svm = svm
        self.threshold_rule = threshold_rule
        self.use_tags = use_tags
        self.min_untagged = min_untagged
        self.min_untagged_share = min_untagged_share
        self.memory = memory

    def fit(self, X: Any, Y: ArrayLike, tags: TagLists | None = None) -> Self:
        """Fit the kernels and the SVMs.

        Parameters
        ----------
        X : what `kernels` takes
            By default, features of shape (n_train, n_features).
        Y : array-like of shape (n_train, n_concepts) or (n_train,)
            1 where a photo has a concept, else 0. Or one class for each photo: the concepts are
            then the classes, in sorted order.
        tags : sequence of n_train lists of str, default=None
            The tags of each photo, which may be none.

        Returns
        -------
        self
        """
        self._rule_column()
        if Y is None:  # in the words of scikit-learn
            raise NearsightError("An annotator requires y to be passed, but the target y is None.")
        labels = np.asarray(Y)
        if labels.ndim == 1:
            check_classification_targets(labels)
            self.classes_ = np.unique(labels)
        truth = check_labels(labels[:, None] == self.classes_ if labels.ndim == 1 else labels)
        self._tags = TagKernel(_tag_lists(tags, len(truth)))
        if isinstance(self.kernels, str):
            self.kernels_ = choose({PRECOMPUTED: PRECOMPUTED}, self.kernels, "kind of kernels")
            visual = list(map(np.asarray, X))
        else:
            self.kernels_ = FeatureKernels() if self.kernels is None else clone(self.kernels)
            visual = list(self.kernels_.fit_transform(X))
        distances = [*visual, self._tags.distances()] if self._tags else visual

        svm = KernelWeightedSVM(random_state=0) if self.svm is None else self.svm
        checkpoints = Checkpoints.under(self.memory, "svm", svm, distances, truth)
        problem = cache(partial(svm._problem, distances, truth, checkpoints))  # made if needed
        fit = partial(_fit_or_resume, svm, problem, checkpoints)
        self.visual_svm_ = fit(len(visual))
        self.tagged_svm_ = fit(len(distances)) if self._tags else None
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of features, if the kernels take features."""
        return int(getattr(self.kernels_, "n_features_in_"))  # noqa: B009

    def decision_function(self, X: Any, tags: TagLists | None = None) -> np.ndarray:
        """Give the output of each concept's SVM.

        Parameters
        ----------
        X : what `kernels` takes
            By default, features of shape (n, n_features).
        tags : sequence of n lists of str, default=None
            The tags of each photo.

        Returns
        -------
        ndarray of shape (n, n_concepts)
        """
        return self._scores_and_labels(X, tags)[0]

    def predict_proba(self, X: Any, tags: TagLists | None = None) -> np.ndarray:
        """Give the sigmoid of each output. It ranks well, but is not calibrated.

        Parameters
        ----------
        X : what `kernels` takes
            By default, features of shape (n, n_features).
        tags : sequence of n lists of str, default=None
            The tags of each photo.

        Returns
        -------
        ndarray of shape (n, n_concepts)
        """
        return np.asarray(expit(self.decision_function(X, tags)))

    def predict(self, X: Any, tags: TagLists | None = None) -> np.ndarray:
        """Give each photo its concepts.

        Parameters
        ----------
        X : what `kernels` takes
            By default, features of shape (n, n_features).
        tags : sequence of n lists of str, default=None
            The tags of each photo.

        Returns
        -------
        ndarray of shape (n, n_concepts), bool
        """
        return self._scores_and_labels(X, tags)[1]

    def _scores_and_labels(self, X: Any, tags: TagLists | None) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self, "visual_svm_")
        column = self._rule_column()
        visual = X if isinstance(self.kernels_, str) else self.kernels_.transform(X)
        distances = list(map(np.asarray, visual))
        if not distances:
            raise NearsightError("X must have a matrix of distances for each kernel.")
        tag_lists = _tag_lists(tags, len(distances[0]))
        if self._tags:
            distances.append(self._tags.distances(tag_lists))
        by_tags = np.array(self._is_scored_with_tags(tag_lists), bool)
        scores = np.empty((len(by_tags), len(self.visual_svm_.intercept_)))
        thresholds = np.empty(scores.shape)
        for svm, rows in ((self.visual_svm_, ~by_tags), (self.tagged_svm_, by_tags)):
            if svm is not None and rows.any():
                matrices = distances if rows.all() else [matrix[rows] for matrix in distances]
                scores[rows] = svm.decision_function(matrices)
                thresholds[rows] = svm.thresholds_[:, column]
        return scores, scores >= thresholds

    def _rule_column(self) -> int:
        if self.threshold_rule is None:
            return (self.svm or KernelWeightedSVM())._rule_column()
        return rule_column(self.threshold_rule)

    def _is_scored_with_tags(self, tag_lists: TagLists) -> Sequence[bool]:
        if not self.use_tags or self.tagged_svm_ is None:
            return [False] * len(tag_lists)
        photos = self._tags.photos
        if photos.count([]) >= max(self.min_untagged, self.min_untagged_share * len(photos)):
            return [True] * len(tag_lists)
        return list(map(self._tags.knows_any, tag_lists))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _tag_lists(tags: TagLists | None, n_photos: int) -> TagLists:
    return [[]] * n_photos if tags is None else texts_per_item(tags, "tags", n_photos)


def _fit_or_resume(
    svm: KernelWeightedSVM, problem: Callable[[], Problem], checkpoints: Checkpoints, n_kernels: int
) -> KernelWeightedSVM:
    def fit() -> list[np.ndarray]:
        fitted = clone(svm)._fit(problem(), n_kernels)
        return [np.asarray(getattr(fitted, name)) for name in FITTED]

    restored: KernelWeightedSVM = clone(svm)
    return restored._restore(checkpoints.arrays([f"{n_kernels}-{name}" for name in FITTED], fit))

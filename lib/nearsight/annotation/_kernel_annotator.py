"""The whole annotation method: visual kernels, the tag kernel, and an SVM with and without it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import as_list, check_count, check_positive, texts_per_item
from nearsight._core.errors import NearsightError, choose
from nearsight._storage.checkpoints import Checkpoints
from nearsight.annotation._feature_kernels import FLOAT_TYPES, FeatureKernels
from nearsight.annotation._names import NameAnnotator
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
    max_exact : int, default=4096
        With `FeatureKernels` and more photos than this, a photo is its distances to `n_landmarks`
        of them. Memory then grows with the number of photos, and not with its square.
    n_landmarks : int, default=2048
        They are drawn from the training photos, with a fixed seed.
    by_name : NameAnnotator or None, default=None
        What scores the `names` of `fit`. X must then be features from its encoder.
    name_weight : float, default=0.2
        A named concept with p positives takes the share w + (1 − w) / (1 + p) of its score from
        its name, and the rest from its SVM. This is w.

    Attributes
    ----------
    classes_ : ndarray of shape (n_concepts,)
        If `Y` had one class for each photo: the class of each column.
    kernels_ : estimator or "precomputed"
        The fitted kernels.
    landmarks_ : ndarray of shape (n_landmarks,) or None
        The training rows that the kernels measure distances to. None means all.
    name_shares_ : ndarray of shape (n_concepts,) or None
        The share of each concept's score that comes from its name, if there are names.
    visual_svm_ : KernelWeightedSVM or None
        The SVM that gives the tag kernel no weight. None if there were only names.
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
        max_exact: int = 4096,
        n_landmarks: int = 2048,
        by_name: NameAnnotator | None = None,
        name_weight: float = 0.2,
    ) -> None:
        self.kernels = kernels
        self.svm = svm
        self.threshold_rule = threshold_rule
        self.use_tags = use_tags
        self.min_untagged = min_untagged
        self.min_untagged_share = min_untagged_share
        self.memory = memory
        self.max_exact = max_exact
        self.n_landmarks = n_landmarks
        self.by_name = by_name
        self.name_weight = name_weight

    def fit(
        self,
        X: Any,
        Y: ArrayLike | None,
        tags: TagLists | None = None,
        names: Sequence[str | None] | None = None,
    ) -> Self:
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
        names : sequence of n_concepts str or None, default=None
            The name of each concept that `by_name` should score too. With names, X and Y may be
            None.

        Returns
        -------
        self
        """
        self._rule_column()
        self._tags = TagKernel([])
        self.landmarks_: np.ndarray | None = None
        self.name_shares_: np.ndarray | None = None
        self.visual_svm_: KernelWeightedSVM | None = None
        self.tagged_svm_: KernelWeightedSVM | None = None
        if Y is None and names is not None:
            return self._fit_names(names, np.zeros((0, len(names)), bool))
        if Y is None:  # in the words of scikit-learn
            raise NearsightError("An annotator requires y to be passed, but the target y is None.")
        labels = np.asarray(Y)
        if labels.ndim == 1:
            check_classification_targets(labels)
            self.classes_ = np.unique(labels)
        truth = check_labels(labels[:, None] == self.classes_ if labels.ndim == 1 else labels)
        if names is not None:
            self._fit_names(names, truth)
        distances = self._fit_kernels(X, _tag_lists(tags, len(truth)))

        svm = KernelWeightedSVM(random_state=0) if self.svm is None else self.svm
        checkpoints = Checkpoints.under(self.memory, "svm", svm, distances, truth)
        problem = cache(partial(svm._problem, distances, truth, checkpoints))  # made if needed
        fit = partial(_fit_or_resume, svm, problem, checkpoints)
        self.visual_svm_ = fit(len(distances) - bool(self._tags))
        self.tagged_svm_ = fit(len(distances)) if self._tags else None
        return self

    def _fit_kernels(self, X: Any, tag_lists: TagLists) -> list[np.ndarray]:
        """The training photos' distances: by each visual kernel, and then by any tags."""
        if isinstance(self.kernels, str):
            self.kernels_ = choose({PRECOMPUTED: PRECOMPUTED}, self.kernels, "kind of kernels")
        else:
            self.kernels_ = FeatureKernels() if self.kernels is None else clone(self.kernels)
        n_photos, n_landmarks = len(tag_lists), check_count(self.n_landmarks, "n_landmarks")
        is_large = n_photos > max(check_count(self.max_exact, "max_exact"), n_landmarks)
        if is_large and isinstance(self.kernels_, FeatureKernels):
            features = check_array(X, dtype=FLOAT_TYPES)
            if len(features) != n_photos:
                raise NearsightError(f"X has {len(features):,} rows, but Y has {n_photos:,}.")
            self.landmarks_ = rows = np.sort(
                np.random.default_rng(0).permutation(n_photos)[:n_landmarks]
            )
            self._tags = TagKernel(tag_lists[row] for row in rows.tolist())
            visual = list(self.kernels_.fit(features[rows])._transform_many(features))
            return [*visual, self._tags.distances(tag_lists)] if self._tags else visual
        self._tags = TagKernel(tag_lists)
        given = X if isinstance(self.kernels_, str) else self.kernels_.fit_transform(X)
        visual = list(map(np.asarray, given))
        return [*visual, self._tags.distances()] if self._tags else visual

    def _fit_names(self, names: Sequence[str | None], truth: np.ndarray) -> Self:
        names, least = (
            as_list(names, "names"),
            min(1, check_positive(self.name_weight, "name_weight")),
        )
        if self.by_name is None or len(names) != truth.shape[1]:
            raise NearsightError("Names need by_name, and a name or None for each concept.")
        self._by_name = clone(self.by_name).fit([name for name in names if name])
        n_minority = np.minimum(truth.sum(axis=0), len(truth) - truth.sum(axis=0))
        self.name_shares_ = (least + (1 - least) / (1 + n_minority)) * list(map(bool, names))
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
        if self.name_shares_ is None:
            scores, thresholds = self._by_svms(X, tags)
            return scores, scores >= thresholds
        shares, by_name = self.name_shares_, self._by_name.decision_function(X)
        scores, thresholds = np.zeros((2, len(by_name), len(shares)))
        if self.visual_svm_ is not None:
            scores, thresholds = ((1 - shares) * values for values in self._by_svms(X, tags))
        scores[:, shares > 0] += shares[shares > 0] * by_name
        return scores, scores >= thresholds

    def _by_svms(self, X: Any, tags: TagLists | None) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the threshold of each."""
        assert self.visual_svm_ is not None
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
        return scores, thresholds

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

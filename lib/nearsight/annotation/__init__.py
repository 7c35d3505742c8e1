"""Tagging photos with a kernel-weighted SVM, from pixels and tags (Daróczy et al., section 2.1)."""

from nearsight.annotation._annotator import Annotation, Annotator
from nearsight.annotation._svm import KernelWeightedSVM
from nearsight.annotation._training import Trained, train_annotator
from nearsight.fisher.manhattan import manhattan_distances

__all__ = [
    "Annotation",
    "Annotator",
    "KernelWeightedSVM",
    "Trained",
    "manhattan_distances",
    "train_annotator",
]

"""Tagging photos with a kernel-weighted SVM, from pixels and tags (Daróczy et al., section 2.1)."""

from nearsight.annotation._annotator import Annotation, Annotator
from nearsight.annotation._feature_kernels import FeatureKernels
from nearsight.annotation._fisher_kernels import FisherKernels
from nearsight.annotation._kernel_annotator import KernelAnnotator
from nearsight.annotation._model import Model, Trained, build_model, train_annotator
from nearsight.annotation._names import NameAnnotator
from nearsight.annotation._pooling import pooled_distances
from nearsight.annotation._svm import KernelWeightedSVM
from nearsight.annotation._tags import tag_distances
from nearsight.fisher.manhattan import manhattan_distances

__all__ = [
    "Annotation",
    "Annotator",
    "FeatureKernels",
    "FisherKernels",
    "KernelAnnotator",
    "KernelWeightedSVM",
    "Model",
    "NameAnnotator",
    "Trained",
    "build_model",
    "manhattan_distances",
    "pooled_distances",
    "tag_distances",
    "train_annotator",
]

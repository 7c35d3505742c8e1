"""Patches, Gaussian mixtures and Fisher vectors, on the CPU or CUDA (Daróczy et al., section 2)."""

from nearsight.fisher._descriptors import Descriptors, describe
from nearsight.fisher._encoder import FisherEncoder
from nearsight.fisher._mixture import GaussianMixture
from nearsight.fisher.vectors import fisher_vector, fisher_vectors

__all__ = [
    "Descriptors",
    "FisherEncoder",
    "GaussianMixture",
    "describe",
    "fisher_vector",
    "fisher_vectors",
]

"""A fitted `FisherEncoder` as safetensors. Stored models and indexes hold these bytes."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from nearsight.fisher._encoder import FisherEncoder
from nearsight.fisher._mixture import GaussianMixture

MIXTURE_ATTRIBUTES = ("weights_", "means_", "covariances_")
PCA_ATTRIBUTES = ("mean_", "components_")


def dump_encoder(encoder: FisherEncoder) -> bytes:
    arrays = {name: getattr(encoder.gmm_, name) for name in MIXTURE_ATTRIBUTES}
    arrays |= {name: getattr(encoder, name) for name in PCA_ATTRIBUTES if encoder.kind == "sift"}
    arrays |= {"step": np.array([encoder.step]), "cells": np.array(encoder.cells)}
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def load_encoder(file: Path, device: str = "auto") -> FisherEncoder:
    arrays = load_file(file)
    kind, n_components = (
        "sift" if PCA_ATTRIBUTES[0] in arrays else "colour",
        len(arrays["weights_"]),
    )
    encoder = FisherEncoder(
        kind,
        n_components,
        step=int(arrays["step"][0]),
        cells=arrays["cells"].tolist(),
        device=device,
    )
    encoder.gmm_ = GaussianMixture(n_components, device=device)
    for name in arrays.keys() & {*MIXTURE_ATTRIBUTES, *PCA_ATTRIBUTES}:
        setattr(encoder if name in PCA_ATTRIBUTES else encoder.gmm_, name, arrays[name])
    return encoder

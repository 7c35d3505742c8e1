"""A fitted `FisherEncoder` as safetensors. Stored models and indexes hold these bytes."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from nearsight.fisher._encoder import FisherEncoder
from nearsight.fisher._mixture import GaussianMixture

MIXTURE, PCA = ("weights_", "means_", "covariances_"), ("mean_", "components_")


def dump_encoder(encoder: FisherEncoder) -> bytes:
    arrays = {name: getattr(encoder.gmm_, name) for name in MIXTURE}
    arrays |= {name: getattr(encoder, name) for name in PCA if encoder.kind == "sift"}
    arrays |= {"step": np.array([encoder.step]), "cells": np.array(encoder.cells)}
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def load_encoder(file: Path, device: str = "auto") -> FisherEncoder:
    arrays = load_file(file)
    kind, k = "sift" if PCA[0] in arrays else "colour", len(arrays["weights_"])
    encoder = FisherEncoder(
        kind, k, step=int(arrays["step"][0]), cells=arrays["cells"].tolist(), device=device
    )
    encoder.gmm_ = GaussianMixture(k, device=device)
    for name in arrays.keys() & {*MIXTURE, *PCA}:
        setattr(encoder if name in PCA else encoder.gmm_, name, arrays[name])
    return encoder

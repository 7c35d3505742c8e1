"""Small operations on arrays that several packages need."""

import numpy as np


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scale each vector along the last axis to length 1. A zero vector stays zero."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12))

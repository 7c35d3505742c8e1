"""VLFeat's Fisher vectors and dense SIFT, through its C library (Debian: libvlfeat1)."""

import ctypes
from ctypes import POINTER, c_double, c_int, c_size_t, c_void_p
from ctypes.util import find_library
from functools import cache
from typing import Any

import numpy as np

from nearsight._core.threads import thread_count

FLOAT, IMPROVED = 1, 3  # VL_TYPE_FLOAT and VL_FISHER_FLAG_IMPROVED


class _Filter(ctypes.Structure):
    """The start of `VlDsiftFilter`. Its accessors are inline, so the library lacks them."""

    _fields_ = (
        ("geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("n_frames", c_int),
        ("size", c_int),
        ("frames", c_void_p),
        ("descriptors", POINTER(ctypes.c_float)),
    )


@cache
def library() -> Any:
    """Load VLFeat, or return None if it is not installed."""
    if not (name := find_library("vl")):
        return None
    vl = ctypes.CDLL(name)
    vl.vl_set_num_threads(c_size_t(thread_count()))
    vl.vl_dsift_new_basic.restype = POINTER(_Filter)
    return vl


def _address(array: np.ndarray) -> c_void_p:
    return array.ctypes.data_as(c_void_p)


def fisher_vector(descriptors: np.ndarray, gmm: Any) -> np.ndarray:
    """Return VLFeat's "improved" Fisher vector. VLFeat drops posteriors below 10⁻⁶."""
    arrays = gmm.means_, gmm.covariances_, gmm.weights_, descriptors
    means, variances, weights, points = (
        np.ascontiguousarray(array, np.float32) for array in arrays
    )
    vector = np.empty(2 * means.size, np.float32)
    library().vl_fisher_encode(
        *(_address(vector), FLOAT, _address(means), *map(c_size_t, means.shape[::-1])),
        *(_address(variances), _address(weights), _address(points), c_size_t(len(points))),
        IMPROVED,
    )
    return vector


def dense_sift(grey: np.ndarray, cell: int, step: int) -> np.ndarray:
    """Return VLFeat's dense SIFT descriptors, in its fast mode with a flat window."""
    vl, grey = library(), np.ascontiguousarray(grey, np.float32)
    dsift = vl.vl_dsift_new_basic(*grey.shape[::-1], step, cell)
    try:
        dsift.contents.flat_window = 1
        vl.vl_dsift_process(dsift, _address(grey))
        shape = dsift.contents.n_frames, dsift.contents.size
        return np.ctypeslib.as_array(dsift.contents.descriptors, shape).copy()
    finally:
        vl.vl_dsift_delete(dsift)

"""The Jensen-Shannon divergence between sparse distributions, in bits, so from 0 to 1.

    JS(p, q) = 1 − ½ Σ [ (p + q) log₂(p + q) − p log₂ p − q log₂ q ]

A term that only one side has adds nothing to the sum, so only shared terms are visited.
"""

import numpy as np
from numba import njit
from scipy.sparse import csr_array


def jensen_shannon(p: csr_array, q: csr_array) -> np.ndarray:
    """(rows of p, rows of q). Rows sum to 1, with columns left out if only one side has them.

    An empty row is at 1 from every row.
    """
    terms, columns = np.unique(q.indices, return_inverse=True)  # the cost must not follow the width
    by_term = csr_array((q.data, columns, q.indptr), (q.shape[0], len(terms))).tocsc()
    places = np.searchsorted(terms, p.indices)
    places[np.append(terms, -1)[places] != p.indices] = -1
    starts, q_starts, q_rows = (
        own.astype(np.int64) for own in (p.indptr, by_term.indptr, by_term.indices)
    )
    shares = p.data.astype(float), by_term.data.astype(float)
    return _divergences(starts, places, q_starts, q_rows, *shares, q.shape[0])


@njit(nogil=True, cache=True)
def _divergences(
    starts: np.ndarray,
    terms: np.ndarray,
    q_starts: np.ndarray,
    q_rows: np.ndarray,
    p_shares: np.ndarray,
    q_shares: np.ndarray,
    n_rows: int,
) -> np.ndarray:
    result = np.ones((len(starts) - 1, n_rows))
    for row in range(len(result)):
        for i in range(starts[row], starts[row + 1]):
            if terms[i] >= 0:
                for j in range(q_starts[terms[i]], q_starts[terms[i] + 1]):
                    p, q = p_shares[i], q_shares[j]
                    shared = 0.5 * (p * np.log2(1 + q / p) + q * np.log2(1 + p / q))
                    result[row, q_rows[j]] = max(result[row, q_rows[j]] - shared, 0.0)
    return result

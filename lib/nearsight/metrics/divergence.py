"""The Jensen-Shannon divergence between sparse distributions, in bits, so from 0 to 1.

    JS(p, q) = 1 − ½ Σ [ (p + q) log₂(p + q) − p log₂ p − q log₂ q ]

A term that only one side has adds nothing to the sum, so only shared terms are visited.
"""

import numpy as np
from scipy.sparse import csr_array

from nearsight._core.compiling import cpu_kernel


def jensen_shannon(p: csr_array, q: csr_array) -> np.ndarray:
    """Return the divergence of each row of `p` from each row of `q`, as (n_p_rows, n_q_rows).

    Each row is a distribution that sums to 1, but columns that only one side has may be left out.
    An empty row has a divergence of 1 from every row.
    """
    # Only the columns that q uses are kept, so that the cost does not grow with the vocabulary.
    terms, columns = np.unique(q.indices, return_inverse=True)
    by_term = csr_array((q.data, columns, q.indptr), (q.shape[0], len(terms))).tocsc()
    p_terms = np.searchsorted(terms, p.indices)
    p_terms[np.append(terms, -1)[p_terms] != p.indices] = -1
    p_starts, q_starts, q_rows = (
        indices.astype(np.int64) for indices in (p.indptr, by_term.indptr, by_term.indices)
    )
    probabilities = p.data.astype(float), by_term.data.astype(float)
    return _divergences(p_starts, p_terms, q_starts, q_rows, *probabilities, q.shape[0])


@cpu_kernel()
def _divergences(
    p_starts: np.ndarray,
    terms: np.ndarray,
    q_starts: np.ndarray,
    q_rows: np.ndarray,
    p_probabilities: np.ndarray,
    q_probabilities: np.ndarray,
    n_rows: int,
) -> np.ndarray:
    result = np.ones((len(p_starts) - 1, n_rows))
    for row in range(len(result)):
        for i in range(p_starts[row], p_starts[row + 1]):
            if terms[i] >= 0:
                for j in range(q_starts[terms[i]], q_starts[terms[i] + 1]):
                    p, q = p_probabilities[i], q_probabilities[j]
                    shared = 0.5 * (p * np.log2(1 + q / p) + q * np.log2(1 + p / q))
                    result[row, q_rows[j]] = max(result[row, q_rows[j]] - shared, 0.0)
    return result

"""Per-caption statistics for BLEU, ROUGE-L and CIDEr-D, computed by pycocoevalcap.

The scores of a test set follow from the sums of these numbers, so each caption is processed once.
"""

from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu import bleu_scorer
from pycocoevalcap.cider import cider_scorer
from pycocoevalcap.rouge.rouge import Rouge

from nearsight._core.threads import spans

# The columns are the caption's length, the closest reference's length, the numbers of n-grams and
# of matched n-grams for n = 1 to 4, ROUGE-L, and CIDEr.
LENGTH, REFERENCE_LENGTH, NGRAMS, MATCHES, ROUGE, CIDER = 0, 1, slice(2, 6), slice(6, 10), 10, 11
N_COLUMNS = 12


class Statistics:
    """Compares captions with the tokenized references of a test set.

    It needs the whole test set, because CIDEr weights n-grams by their document frequency.
    """

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._references = references
        self._bleu_references = [bleu_scorer.cook_refs(texts) for texts in references]
        self._cider_references = [cider_scorer.cook_refs(texts) for texts in references]
        self._cider = cider_scorer.CiderScorer()
        self._cider.crefs = self._cider_references
        self._cider.compute_doc_freq()

    def compute(self, pairs: Sequence[tuple[int, str]]) -> np.ndarray:
        """Return an array (n_pairs, N_COLUMNS) for pairs of an item and a tokenized caption."""
        rows = np.empty((len(pairs), N_COLUMNS))
        for row, (item, caption) in zip(rows, pairs, strict=True):
            counts = bleu_scorer.cook_test(caption, self._bleu_references[item], eff="closest")
            row[LENGTH], row[REFERENCE_LENGTH] = counts["testlen"], counts["reflen"]
            row[NGRAMS], row[MATCHES] = counts["guess"], counts["correct"]
            row[ROUGE] = Rouge().calc_score([caption], self._references[item])
        # CiderScorer takes the size of the test set from the length of its list of references, so
        # each batch is padded to that length.
        for span in spans(len(pairs), len(self._references)):
            batch_references = [self._cider_references[item] for item, _ in pairs[span]]
            self._cider.crefs = batch_references + self._cider_references[len(batch_references) :]
            self._cider.ctest = [cider_scorer.cook_test(caption) for _, caption in pairs[span]]
            rows[span, CIDER] = self._cider.compute_cider()
        return rows


def bleu(totals: np.ndarray) -> np.ndarray:
    """Turn summed rows (..., n_columns) into corpus BLEU-1 to BLEU-4, of shape (..., 4).

    The tiny constants are pycocoevalcap's.
    """
    precisions = (totals[..., MATCHES] + 1e-15) / (totals[..., NGRAMS] + 1e-9)
    length_ratio = (totals[..., [REFERENCE_LENGTH]] + 1e-9) / (totals[..., [LENGTH]] + 1e-15)
    brevity_penalty = np.exp(np.minimum(0, 1 - length_ratio))
    return brevity_penalty * precisions.cumprod(axis=-1) ** (1 / np.arange(1, 5))

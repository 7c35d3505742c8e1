"""What BLEU, ROUGE-L and CIDEr-D need to know of one caption, computed by pycocoevalcap.

A test set's scores follow from the sums of these numbers, so each caption is examined only once.
"""

from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu import bleu_scorer
from pycocoevalcap.cider import cider_scorer
from pycocoevalcap.rouge.rouge import Rouge

from nearsight._core.threads import spans

# Columns: the caption's length, the closest reference's, n-grams, matched n-grams, two scores.
LENGTH, REFERENCE_LENGTH, NGRAMS, MATCHES, ROUGE, CIDER = 0, 1, slice(2, 6), slice(6, 10), 10, 11
N_COLUMNS = 12


class Statistics:
    """Against the tokenized references of a whole test set, which CIDEr weighs its n-grams by."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._references = references
        self._for_bleu = [bleu_scorer.cook_refs(own) for own in references]
        self._for_cider = [cider_scorer.cook_refs(own) for own in references]
        self._cider = cider_scorer.CiderScorer()
        self._cider.crefs = self._for_cider
        self._cider.compute_doc_freq()

    def of(self, pairs: Sequence[tuple[int, str]]) -> np.ndarray:
        """(item, tokenized caption) pairs -> (pairs, N_COLUMNS)."""
        rows = np.empty((len(pairs), N_COLUMNS))
        for row, (item, caption) in zip(rows, pairs, strict=True):
            counts = bleu_scorer.cook_test(caption, self._for_bleu[item], eff="closest")
            row[LENGTH], row[REFERENCE_LENGTH] = counts["testlen"], counts["reflen"]
            row[NGRAMS], row[MATCHES] = counts["guess"], counts["correct"]
            row[ROUGE] = Rouge().calc_score([caption], self._references[item])
        # CiderScorer takes the size of the test set from its list of references, so that is padded.
        for span in spans(len(pairs), len(self._references)):
            own = [self._for_cider[item] for item, _ in pairs[span]]
            self._cider.crefs = own + self._for_cider[len(own) :]
            self._cider.ctest = [cider_scorer.cook_test(caption) for _, caption in pairs[span]]
            rows[span, CIDER] = self._cider.compute_cider()
        return rows


def bleu(totals: np.ndarray) -> np.ndarray:
    """Corpus BLEU-1 to 4 from summed rows, with pycocoevalcap's guards against 0."""
    precisions = (totals[MATCHES] + 1e-15) / (totals[NGRAMS] + 1e-9)
    brevity = np.exp(min(0, 1 - (totals[REFERENCE_LENGTH] + 1e-9) / (totals[LENGTH] + 1e-15)))
    return brevity * precisions.cumprod() ** (1 / np.arange(1, 5))

"""Captioning pictures and clips with the captions of their nearest neighbours (Du et al.)."""

from nearsight.captioning._base import Explanation, Part
from nearsight.captioning._bleu import bleu_matrix
from nearsight.captioning._captioner import Captioner
from nearsight.captioning._cleaning import Duplicate, Findings, Misfit
from nearsight.captioning._consensus import consensus
from nearsight.captioning._consensus_captioner import ConsensusCaptioner
from nearsight.captioning._corpus import Corpus, build_corpus
from nearsight.captioning._intake import Added
from nearsight.captioning._labels import labels_from_captions
from nearsight.captioning._removals import Restored
from nearsight.captioning._results import Caption, Cue, Neighbour
from nearsight.captioning._ridge_captioner import RidgeCaptioner
from nearsight.captioning._scoring import score_results

__all__ = [
    "Added",
    "Caption",
    "Captioner",
    "ConsensusCaptioner",
    "Corpus",
    "Cue",
    "Duplicate",
    "Explanation",
    "Findings",
    "Misfit",
    "Neighbour",
    "Part",
    "Restored",
    "RidgeCaptioner",
    "bleu_matrix",
    "build_corpus",
    "consensus",
    "labels_from_captions",
    "score_results",
]

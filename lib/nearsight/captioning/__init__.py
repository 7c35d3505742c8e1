"""Captioning pictures and clips from the captions of their neighbours in a stored corpus."""

from nearsight.captioning._captioner import Caption, Captioner, Cue
from nearsight.captioning._cleaning import Duplicate, Findings, Misfit
from nearsight.captioning._consensus import consensus
from nearsight.captioning._corpus import Corpus, build_corpus
from nearsight.captioning._intake import Added
from nearsight.captioning._retriever import Neighbour

__all__ = [
    "Added",
    "Caption",
    "Captioner",
    "Corpus",
    "Cue",
    "Duplicate",
    "Findings",
    "Misfit",
    "Neighbour",
    "build_corpus",
    "consensus",
]

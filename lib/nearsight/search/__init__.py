"""Searching pictures in English, German and French (Daróczy et al., section 3)."""

from nearsight.datasets.documents import Document
from nearsight.search._base import Ranking
from nearsight.search._building import Indexed
from nearsight.search._feedback_ranker import FeedbackRanker
from nearsight.search._fusion_ranker import FusionRanker
from nearsight.search._index import Index, add_to_index, build_index, remove_from_index
from nearsight.search._searcher import Hit, Searcher

__all__ = [
    "Document",
    "FeedbackRanker",
    "FusionRanker",
    "Hit",
    "Index",
    "Indexed",
    "Ranking",
    "Searcher",
    "add_to_index",
    "build_index",
    "remove_from_index",
]

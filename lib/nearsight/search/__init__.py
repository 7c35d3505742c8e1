"""Searching pictures in English, German and French (Daróczy et al., section 3)."""

from nearsight.datasets.documents import Document
from nearsight.search._building import Indexed, add_to_index, build_index, remove_from_index
from nearsight.search._searcher import Hit, Searcher

__all__ = [
    "Document",
    "Hit",
    "Indexed",
    "Searcher",
    "add_to_index",
    "build_index",
    "remove_from_index",
]

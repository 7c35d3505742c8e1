"""Searching pictures in English, German and French (Daróczy et al., section 3)."""

from nearsight.datasets._documents import Document
from nearsight.search._building import Indexed, build_index
from nearsight.search._searcher import Hit, Searcher

__all__ = ["Document", "Hit", "Indexed", "Searcher", "build_index"]

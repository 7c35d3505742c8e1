"""Hash functions that turn features into short binary codes, and exact search over both."""

from nearsight.hashing._float_index import FloatIndex
from nearsight.hashing._hamming_index import HammingIndex
from nearsight.hashing._itq import ITQ
from nearsight.hashing._label_embedding import LabelEmbedding
from nearsight.hashing._lsh import LSH
from nearsight.hashing._sdh import SDH

__all__ = ["ITQ", "LSH", "SDH", "FloatIndex", "HammingIndex", "LabelEmbedding"]

"""Read collections of pictures and clips: published datasets, a user's table, and the demo."""

from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.sources import load_dataset

__all__ = ["Dataset", "Item", "load_dataset"]

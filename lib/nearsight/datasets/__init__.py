"""Captioned collections: published datasets, a user's table, and the generated demo."""

from nearsight.datasets._catalogue import load_dataset
from nearsight.datasets._items import Dataset, Item

__all__ = ["Dataset", "Item", "load_dataset"]

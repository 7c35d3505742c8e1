"""Choosing a caption from those of a picture's neighbours."""

from nearsight.captioning._consensus import consensus

__all__ = ["consensus"]

"""Decoding pictures."""

from nearsight.media._pictures import load_picture

__all__ = ["load_picture"]

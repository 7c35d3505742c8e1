"""Decoding pictures, and choosing the frames of clips."""

from nearsight.media._files import load_frames
from nearsight.media._pictures import load_picture

__all__ = ["load_frames", "load_picture"]

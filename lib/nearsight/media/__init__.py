"""Decode pictures and clips, and read and write their descriptions and keywords."""

from nearsight.media._metadata import Metadata, read_metadata
from nearsight.media._sidecars import write_sidecar
from nearsight.media.files import load_frames
from nearsight.media.pictures import load_picture

__all__ = ["Metadata", "load_frames", "load_picture", "read_metadata", "write_sidecar"]

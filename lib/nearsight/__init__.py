"""Caption, tag and find photos and clips by their nearest neighbours."""

from nearsight._core.errors import NearsightError
from nearsight._core.version import __version__
from nearsight._parallel.cluster import cluster

__all__ = ["NearsightError", "__version__", "cluster"]

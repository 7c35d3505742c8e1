"""Caption, tag and find photos and clips by their nearest neighbours."""

from nearsight._cluster import cluster
from nearsight._errors import NearsightError

__version__ = "0.1.0"
__all__ = ["NearsightError", "__version__", "cluster"]

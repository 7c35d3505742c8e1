"""Writing to disk safely: atomic writes, stored folders, and the cache."""

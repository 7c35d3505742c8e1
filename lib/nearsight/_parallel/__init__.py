"""Running shard functions in this process or on a Dask cluster."""

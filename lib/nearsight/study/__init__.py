"""The experiments, plots, benchmarks and site behind the notebooks.

These modules change together with the notebooks that call them, so none of it is stable API.
"""

__all__: list[str] = []

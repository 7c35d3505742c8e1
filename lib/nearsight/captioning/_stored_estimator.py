"""A captioning estimator that reads a stored corpus in place of arrays.

Only the codes are in memory. Captions and features are read for each batch of queries, so opening a
corpus of a million items is quick. After any change to the corpus, the estimator is fitted again.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans
from nearsight._storage.cache import kept_arrays
from nearsight._storage.fingerprint import digest, fingerprint
from nearsight.captioning._base import BaseCaptioner, Explanation, Neighbourhood
from nearsight.captioning._index import AUTO, NeighbourIndex
from nearsight.captioning._tables import Tables
from nearsight.captioning.database import CorpusDatabase

QUERIES_PER_READ = 64  # a writer's commit waits for at most one such read
MIN_ITEMS_TO_CACHE = 1000


@dataclass
class _Loaded:
    """What belongs to one revision of the corpus."""

    revision: str
    index: NeighbourIndex
    fitted: BaseCaptioner | None = None  # learning can take seconds, so it waits for a query


class StoredEstimator:
    def __init__(self, database: CorpusDatabase, estimator: BaseCaptioner, encoder_id: str) -> None:
        """`encoder_id` is the fingerprint of the corpus's encoder, as the queries' must match."""
        self._database, self._estimator, self._fingerprint = database, estimator, encoder_id
        self._loaded: _Loaded | None = None
        with database.reading() as tables:
            if tables.metadata["items"]:
                self._load(tables)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": None}

    def set_params(self, settings: dict[str, Any]) -> None:
        estimator = clone(self._estimator).set_params(**settings)
        estimator._check_settings()
        self._estimator, loaded = estimator, self._loaded
        if not settings.keys() <= estimator._QUERY_SETTINGS:
            self._loaded = None
        elif loaded and loaded.fitted:
            loaded.fitted.set_params(**settings)

    def explain(
        self, queries: np.ndarray, is_clip: np.ndarray
    ) -> Iterator[tuple[Explanation, Neighbourhood]]:
        for rows in spans(len(queries), QUERIES_PER_READ):
            with self._database.reading() as tables:
                fitted = self._fitted(tables)
                found = fitted._retrieve(tables, queries[rows])
            yield from zip(fitted._decide(queries[rows], found, is_clip[rows]), found, strict=True)

    def _fitted(self, tables: Tables) -> BaseCaptioner:
        if not tables.metadata["items"]:
            raise NearsightError(f"{self._database.folder} is empty. Add some items first.")
        loaded = self._load(tables)
        if loaded.fitted is None:
            loaded.fitted = self._fit(tables, loaded)
        return loaded.fitted

    def _fit(self, tables: Tables, loaded: _Loaded) -> BaseCaptioner:
        """What is learned from a large corpus is cached, until the corpus changes."""
        estimator: BaseCaptioner = clone(self._estimator)
        if tables.metadata["items"] < MIN_ITEMS_TO_CACHE or estimator.hasher != AUTO:
            return estimator._fit(tables, loaded.index, {})
        settings = estimator.get_params(deep=False)
        for name in ("text_encoder", *estimator._QUERY_SETTINGS):
            settings.pop(name, None)
        key = digest(type(estimator).__name__, str(self._database.folder.absolute()))
        with kept_arrays(key, fingerprint(type(estimator), settings, loaded.revision)) as learned:
            return estimator._fit(tables, loaded.index, learned)

    def _load(self, tables: Tables) -> _Loaded:
        if tables.metadata["fingerprint"] != self._fingerprint:
            raise NearsightError(f"{self._database.folder} was rebuilt with another encoder.")
        loaded, revision = self._loaded, tables.metadata["revision"]
        if loaded is None or loaded.revision != revision:
            loaded = self._loaded = None  # free the old codes before reading the new ones
            is_stored = self._estimator.hasher == AUTO
            index = tables.index() if is_stored else self._estimator._build_index(tables)
            loaded = self._loaded = _Loaded(revision, index)
        return loaded

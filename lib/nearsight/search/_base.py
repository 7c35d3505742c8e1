"""What the two search estimators share: their input, and the ranking that they give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from nearsight._core.checks import as_list
from nearsight._core.errors import NearsightError, choose
from nearsight.datasets.documents import LANGUAGES
from nearsight.datasets.sources import present

Texts = Mapping[str, str]  # by language
Query = str | Texts


class EmptyQuery(NearsightError):
    """There is no word to search for."""


@dataclass(frozen=True)
class Ranking:
    """The documents that match a query, the best first.

    Attributes
    ----------
    documents : ndarray of shape (n_hits,)
        Their positions in the collection.
    scores : ndarray of shape (n_hits,)
        Their scores, descending.
    parts : dict of ndarray of shape (n_hits,)
        By the name of each stage, what it gave them. NaN where a stage did not look at a document.
    fits : bool
        False if nothing fits the query, so that these are only the least bad. Only a
        `FusionRanker` with a text encoder can tell.
    """

    documents: np.ndarray
    scores: np.ndarray
    parts: dict[str, np.ndarray]
    fits: bool = True

    def __getitem__(self, positions: np.ndarray | slice) -> "Ranking":
        parts = {name: values[positions] for name, values in self.parts.items()}
        return Ranking(self.documents[positions], self.scores[positions], parts, self.fits)


class BaseRanker(BaseEstimator):
    has_picture_: np.ndarray

    def rank(self, query: Query, depth: int | None = None) -> Ranking:
        raise NotImplementedError

    def predict(self, X: Iterable[Query]) -> list[np.ndarray]:
        """Rank the documents for each of several queries.

        Parameters
        ----------
        X : iterable of n_queries str or mapping
            The queries, as for `rank`.

        Returns
        -------
        list of n_queries ndarray
            The positions of the matching documents, the best first. A query without a word to
            search for gives an empty array.
        """
        rankings = []
        for query in _several(X, "X"):
            try:
                rankings.append(self.rank(query).documents)
            except EmptyQuery:
                rankings.append(np.empty(0, np.intp))
        return rankings

    def _by_similarity(self, similarities: np.ndarray) -> Ranking:
        """`similarities` has a value for each picture."""
        ranking = Ranking(np.flatnonzero(self.has_picture_), similarities, {"visual": similarities})
        return ranking[np.argsort(-similarities, kind="stable")]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.input_tags.dict = (
            False,
            True,
            True,
        )
        return tags


def _several(values: Any, name: str) -> list[Any]:
    """A string or a mapping is refused: iterating over it would give its letters or its keys."""
    if hasattr(values, "columns") and name == "X":  # a DataFrame, with a column for each language
        return list(values.to_dict("records"))
    return as_list(values, name)


def check_texts(
    X: Iterable[Query | None], names: Iterable[str] | None
) -> tuple[list[Texts], list[str]]:
    """Each document's texts by language, and its file name."""
    documents: list[Texts] = []
    for document in _several(X, "X"):
        given = document if isinstance(document, Mapping) else {"en": document}
        texts = {language: text for language, text in given.items() if present(text)}
        for language, text in texts.items():
            choose(dict.fromkeys(LANGUAGES), language, "language")
            if not isinstance(text, str):
                raise NearsightError(f"A document is a text, or texts by language, not {text!r}.")
        documents.append(texts)
    if not documents:
        raise NearsightError("There must be at least one document.")
    given_names = [""] * len(documents) if names is None else _several(names, "names")
    if len(given_names) != len(documents):
        raise NearsightError(
            f"There are {len(documents):,} documents, but {len(given_names):,} names."
        )
    return documents, ["".join(present(name)) for name in given_names]


def check_pictures(
    features: ArrayLike, has_picture: ArrayLike | None, n_documents: int, dtype: Sequence[type]
) -> tuple[np.ndarray, np.ndarray]:
    """The features, and which documents they belong to."""
    rows = check_array(features, dtype=list(dtype), input_name="features")
    mask = np.ones(n_documents, bool) if has_picture is None else np.asarray(has_picture)
    if mask.dtype != bool or mask.shape != (n_documents,) or mask.sum() != len(rows):
        raise NearsightError(
            f"There are {n_documents:,} documents and {len(rows):,} rows of features. has_picture "
            "must have a boolean for each document, and be true once for each row."
        )
    return rows, mask


def check_example(features: ArrayLike, width: int, dtype: Sequence[type]) -> np.ndarray:
    vector = check_array(features, dtype=list(dtype), ensure_2d=False, input_name="features")
    if vector.shape != (width,):
        raise NearsightError(f"The example must have the shape ({width},), not {vector.shape}.")
    return vector

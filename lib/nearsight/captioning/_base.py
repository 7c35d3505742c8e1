"""What the two captioning estimators share: fitting, batching, and the form of the evidence.

A batch of queries takes two steps. `_retrieve` reads the items, and `_decide` only computes. So a
stored corpus can run the same code, and hold its lock for the first step alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsight._core.checks import check_bits, check_count
from nearsight._core.errors import NearsightError, choose
from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight._core.wording import counted, shortened
from nearsight._storage.cache import Arrays
from nearsight.captioning._index import AUTO, Hasher, NeighbourIndex, fit_hasher
from nearsight.captioning._items import ArrayItems, Entry, Items, Texts
from nearsight.hashing.catalogue import HASHERS
from nearsight.media.views import ResultList, cell_html

QUERIES_PER_BATCH = 256


@dataclass(frozen=True)
class Part:
    """A run of words in a composed caption, and where it came from.

    Attributes
    ----------
    text : str
        The words, as they stand in the composed caption.
    source : int or str
        The item whose caption has them: its training row or, in a stored corpus, its id.
    caption : str
        That caption, whole.
    """

    text: str
    source: int | str
    caption: str


@dataclass(frozen=True)
class Explanation:
    """The caption that an estimator chose for one query, and the evidence for it.

    Attributes
    ----------
    caption : str
        The chosen caption.
    source : int
        The training row that the caption was written for.
    agreement : float
        For `ConsensusCaptioner`, the caption's mean BLEU-4 to the m candidates most like it. For
        `RidgeCaptioner`, its expected CIDEr.
    neighbours : ndarray of shape (k,)
        The training rows whose captions were the candidates, nearest first.
    distances : ndarray of shape (k,)
        Their Hamming distances from the query, or 1 − cosine under exact search.
    runners_up : list of str
        The next best captions. Each has other words than the ones before it.
    weights : ndarray of shape (k,) or None
        The weight of each neighbour. Only `RidgeCaptioner` gives it.
    confidence : float or None
        The share of training items that lie further from their neighbours than the query does.
        Only `RidgeCaptioner` gives it. It is not the probability that the caption is right.
    support : ndarray of shape (k,) or None
        What each neighbour's captions add to `agreement`, which is the sum of these.
    closest_captions : list of k str or None
        Of each neighbour's captions, the one most like the chosen caption.
    parts : list of Part or None
        With `compose`, the parts of the caption in order. `source` is then that of the longest.
    """

    caption: str
    source: int
    agreement: float
    neighbours: np.ndarray
    distances: np.ndarray
    runners_up: list[str]
    weights: np.ndarray | None = None
    confidence: float | None = None
    support: np.ndarray | None = None
    closest_captions: list[str] | None = None
    parts: list[Part] | None = None

    def __repr__(self) -> str:
        return (
            f"<Explanation {shortened(self.caption)!r} from row {self.source}, agreement "
            f"{self.agreement:.2f}, {counted(len(self.neighbours), 'neighbour')}>"
        )

    def _repr_html_(self) -> str:
        return cell_html("explanations", [self])


@dataclass(frozen=True)
class Neighbourhood:
    """The k neighbours of one query, the most similar first.

    After re-scoring, `cosines` (k + 1, k) has those among the neighbours, and then the query's.
    """

    slots: list[int]
    entries: list[Entry]
    distances: np.ndarray
    cosines: np.ndarray | None = None
    confidence: float | None = None

    def candidates(self) -> tuple[list[str], bytes]:
        """All the neighbours' captions, as written and as lines of plain words."""
        captions = [caption for entry in self.entries for caption in entry.captions]
        return captions, b"".join(entry.lines for entry in self.entries)

    def source(self, candidate: int) -> int:
        """The slot of the neighbour that has the caption at this position."""
        for slot, entry in zip(self.slots, self.entries, strict=True):
            if (candidate := candidate - len(entry.captions)) < 0:
                return slot
        raise IndexError(candidate)

    def evidence(
        self, winner: int, similarities: np.ndarray, summands: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        """For each neighbour, the sum of its summands, and its caption most like the winner.

        Both arrays have a value for each candidate.
        """
        counts = np.array([len(entry.captions) for entry in self.entries])
        owners, firsts = np.repeat(np.arange(len(counts)), counts), counts.cumsum() - counts
        is_other = np.arange(len(owners)) != winner
        closest = np.lexsort((-similarities, is_other, owners))[firsts] - firsts
        pairs = zip(self.entries, closest.tolist(), strict=True)
        return np.bincount(owners, summands), [entry.captions[at] for entry, at in pairs]


def top_distinct(lines: bytes, order: Sequence[int], n: int) -> list[int]:
    """The first n candidates in this order whose words differ from each other."""
    words, positions = lines.split(b"\n"), dict[bytes, int]()
    for position in order:
        positions.setdefault(words[position], position)
        if len(positions) == n:
            break
    return list(positions.values())


def clip_mask(clips: ArrayLike, n_queries: int) -> np.ndarray:
    if np.shape(clips) not in ((), (n_queries,)):
        raise NearsightError(f"clips must be True, False, or {n_queries:,} of those.")
    return np.broadcast_to(np.asarray(clips, bool), n_queries)


class BaseCaptioner(BaseEstimator):
    """A subclass has these settings, and implements `_learn`, `_retrieve` and `_decide`."""

    hasher: Hasher | str | None
    n_bits: int
    n_runners_up: int
    max_fit_items: int
    random_state: int | None

    _QUERY_SETTINGS: ClassVar[frozenset[str]]  # those that may change without a new fit

    def fit(self, X: ArrayLike, captions: Texts, categories: Texts | None = None) -> Self:
        """Fit the hasher, and index the captioned items.

        Parameters
        ----------
        X : array-like of shape (n_items, n_features)
            The features, such as those of `Encoder.encode`.
        captions : sequence of n_items lists of str
            At least one caption for each row. A single text counts as a list of one.
        categories : sequence of n_items lists of str, default=None
            Category names for each row. A supervised hasher is fitted to
            `labels_from_captions(captions, categories)`.

        Returns
        -------
        self
        """
        self._check_settings()
        if captions is None:  # in the words of scikit-learn, whose pipelines call them y
            raise NearsightError("A captioner requires y to be passed, but the target y is None.")
        items = ArrayItems(validate_data(self, X, dtype=np.float32), captions, categories)
        self._fit(items, self._build_index(items), {})
        if not self._reads_features():
            items.forget_features()
        self._items = items
        return self

    def predict(self, X: ArrayLike, *, clips: ArrayLike = False) -> list[str]:
        """Choose a caption for each query.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The features of the queries.
        clips : bool or array-like of shape (n_queries,), default=False
            Which queries are clips. It matters only for the `n_clip_finalists` of
            `RidgeCaptioner`.

        Returns
        -------
        list of n_queries str
        """
        return [explanation.caption for explanation in self.explain(X, clips=clips)]

    def explain(self, X: ArrayLike, *, clips: ArrayLike = False) -> list[Explanation]:
        """Choose a caption for each query, and give the evidence for it.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The features of the queries.
        clips : bool or array-like of shape (n_queries,), default=False
            As for `predict`.

        Returns
        -------
        list of n_queries Explanation
        """
        queries, explanations = self._check_queries(X), []
        is_clip = clip_mask(clips, len(queries))
        for rows in self._batches(len(queries)):
            found = self._retrieve(self._items, queries[rows])
            explanations += self._decide(queries[rows], found, is_clip[rows])
        return ResultList(explanations, "explanations")

    def kneighbors(self, X: ArrayLike, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the nearest training rows by their codes, before any re-scoring.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The features of the queries.
        n_neighbors : int
            How many to find. A smaller corpus gives all its rows.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Hamming distances, or 1 − cosine under exact search. The nearest comes first.
        rows : ndarray of shape (n_queries, n_neighbors)
            The training rows. Of equally near ones, the earlier comes first.
        """
        queries = self._check_queries(X)
        return self._index.search(queries, n_neighbors)

    def _check_settings(self) -> None:
        if isinstance(self.hasher, str):
            choose(dict.fromkeys([AUTO, *HASHERS]), self.hasher, "hasher")
        elif self.hasher is not None and (
            isinstance(self.hasher, type)
            or not all(hasattr(self.hasher, name) for name in ("fit", "transform", "get_params"))
        ):
            raise NearsightError(
                "hasher must be a name, None, or a scikit-learn transformer such as ITQ(64), not "
                f"{self.hasher!r}."
            )
        check_bits(self.n_bits)
        check_count(self.max_fit_items, "max_fit_items")
        check_count(self.n_runners_up, "n_runners_up", minimum=0)

    def _check_queries(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "hasher_")
        self._check_settings()
        return validate_data(self, X, dtype=np.float32, reset=False, ensure_min_samples=0)

    def _batches(self, n_queries: int) -> Iterator[slice]:
        with progress(n_queries, "Captioning", "queries") as bar:
            for rows in spans(n_queries, QUERIES_PER_BATCH):
                yield rows
                bar.update(rows.stop - rows.start)

    def _build_index(self, items: Items) -> NeighbourIndex:
        if self.hasher is None:
            return NeighbourIndex.build(items, None)
        settings = self.n_bits, self.max_fit_items, self.random_state
        return NeighbourIndex.build(items, fit_hasher(items, self.hasher, *settings))

    def _fit(self, items: Items, index: NeighbourIndex, learned: Arrays) -> Self:
        self._index, self._size, self.hasher_ = index, items.size, index.hasher
        self._learn(items, learned)
        return self

    def _learn(self, items: Items, learned: Arrays) -> None:
        """Learn what the rule needs besides the index.

        `learned` has the arrays of an earlier fit to the same items, and gets those that it lacks.
        """
        raise NotImplementedError

    def _reads_features(self) -> bool:
        return True

    def _retrieve(self, items: Items, queries: np.ndarray) -> list[Neighbourhood]:
        raise NotImplementedError

    def _decide(
        self, queries: np.ndarray, found: list[Neighbourhood], is_clip: np.ndarray
    ) -> list[Explanation]:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

"""The paper's method: Hamming search, then consensus (Du et al., section 3.3)."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from nearsight._core.checks import check_count
from nearsight._core.errors import NearsightError
from nearsight._core.threads import thread_map
from nearsight._storage.cache import Arrays
from nearsight.captioning._base import BaseCaptioner, Explanation, Neighbourhood, top_distinct
from nearsight.captioning._bleu import PairwiseBleu
from nearsight.captioning._consensus import consensus_sums, first_maximum
from nearsight.captioning._index import AUTO, MAX_FIT_ITEMS, N_BITS, Hasher
from nearsight.captioning._items import Items
from nearsight.captioning._rescoring import SAMPLE_SIZE, Rescorer
from nearsight.captioning.words import Sentences

MIN_CANDIDATES, MAX_CANDIDATES = 5, 450  # for the default k


class ConsensusCaptioner(BaseCaptioner):
    """Give a query the caption on which its nearest neighbours agree: `--method paper`.

    The captions of the k nearest items are the candidates. The winner has the largest summed
    BLEU-4 to the m other candidates that are most like it.

    Parameters
    ----------
    hasher : transformer, str or None, default="auto"
        Any scikit-learn transformer. A uint8 output is taken as packed bits, and any other by its
        signs, so `PCA(64)` is a hasher. The names are "lsh", "itq" and "sdh". "auto" is SDH from
        100 items on, and LSH below. None is exact search by cosine.
    k : int or None, default=None
        The number of neighbours. None follows the size of the corpus: see `settings_for`.
    m : int or None, default=None
        The number of other candidates that a caption is compared with. None follows k.
    n_bits : int, default=512
        The length of a code, if `hasher` is a name.
    shortlist : int or None, default=None
        If given, the codes find `shortlist` × k items, and the cosines of the centred features
        choose k of those. The paper has no such step.
    n_runners_up : int, default=3
        How many other good captions `explain` lists.
    max_fit_items : int, default=30000
        The hasher is fitted to a random sample of at most this many items.
    random_state : int or None, default=0
        The seed for that sample, and for a hasher that is given by name.

    Attributes
    ----------
    hasher_ : transformer or None
        The fitted hasher.
    n_features_in_ : int
        The number of features.

    References
    ----------
    Du et al. 2017, *Captioning Videos Using Large-Scale Image Corpus*, section 3.3.

    Examples
    --------
    >>> from nearsight.hashing import LSH
    >>> X = [[1.0, 0.0], [0.9, 0.1], [0.8, 0.1], [0.0, 1.0]]
    >>> captions = [["a wolf"], ["a dog runs"], ["a dog runs fast"], ["a red car"]]
    >>> captioner = ConsensusCaptioner(LSH(64, random_state=0), k=3, m=2).fit(X, captions)
    >>> captioner.predict([[1.0, 0.05]])
    ['a dog runs']
    >>> sorted(captioner.explain([[1.0, 0.05]])[0].neighbours.tolist())
    [0, 1, 2]
    """

    _QUERY_SETTINGS = frozenset({"k", "m", "n_runners_up"})

    def __init__(
        self,
        hasher: Hasher | str | None = AUTO,
        k: int | None = None,
        m: int | None = None,
        *,
        n_bits: int = N_BITS,
        shortlist: int | None = None,
        n_runners_up: int = 3,
        max_fit_items: int = MAX_FIT_ITEMS,
        random_state: int | None = 0,
    ) -> None:
        self.hasher = hasher
        self.k = k
        self.m = m
        self.n_bits = n_bits
        self.shortlist = shortlist
        self.n_runners_up = n_runners_up
        self.max_fit_items = max_fit_items
        self.random_state = random_state

    def settings_for(self, n_items: int, n_captions: int) -> tuple[int, int]:
        """Give the k and m that this estimator uses on a corpus of some size.

        With n items of c captions each, the default k is 0.4 √n, and more if c < 5. The default m
        is k · min(c, 5).

        Parameters
        ----------
        n_items : int
            The number of items.
        n_captions : int
            The number of all their captions.

        Returns
        -------
        k, m : int
        """
        captions_per_item = n_captions / n_items
        k = self.k or _default_k(n_items, captions_per_item)
        return k, self.m or max(1, round(min(k, n_items) * min(5, captions_per_item)))

    def predict_grid(
        self, X: ArrayLike, ks: Iterable[int], ms: Iterable[int]
    ) -> dict[tuple[int, int], list[str]]:
        """Predict for every pair of k and m, at about the cost of the largest k alone.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The features of the queries.
        ks : iterable of int
            The values of k.
        ms : iterable of int
            The values of m.

        Returns
        -------
        dict
            For each `(k, m)`, what `predict` would give with those settings.
        """
        queries = self._check_queries(X)
        ks = list(dict.fromkeys(check_count(k, "k") for k in ks))
        ms = list(dict.fromkeys(check_count(m, "m") for m in ms))
        if not ks or not ms:
            raise NearsightError("ks and ms must each have at least one value.")
        grid: dict[tuple[int, int], list[str]] = {pair: [] for pair in product(ks, ms)}
        # The neighbours of a small k begin those of a large k, unless a shortlist depends on k.
        groups = [[k] for k in ks] if self._rescorer else [ks]
        for rows in self._batches(len(queries)):
            for group in groups:
                found = self._neighbourhoods(self._items, queries[rows], max(group))
                for winners in thread_map(lambda near: _winners(near, group, ms), found):  # noqa: B023
                    for pair, caption in zip(product(group, ms), winners, strict=True):
                        grid[pair].append(caption)
        return grid

    def _check_settings(self) -> None:
        super()._check_settings()
        for name in ("k", "m", "shortlist"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)

    def _learn(self, items: Items, learned: Arrays) -> None:
        self._rescorer = None
        if self.shortlist:
            self._rescorer = Rescorer(items, self._index, self.shortlist, SAMPLE_SIZE)

    def _reads_features(self) -> bool:
        return self._rescorer is not None

    def _retrieve(self, items: Items, queries: np.ndarray) -> list[Neighbourhood]:
        return self._neighbourhoods(items, queries, self.settings_for(*self._size)[0])

    def _neighbourhoods(self, items: Items, queries: np.ndarray, k: int) -> list[Neighbourhood]:
        if self._rescorer:
            return self._rescorer.neighbourhoods(items, queries, k)
        distances, nearest = self._index.search(queries, k)
        slot_lists = nearest.tolist()
        entries = {slot: items.entry(slot) for slot in set().union(*slot_lists)}
        return [
            Neighbourhood(slots, [entries[slot] for slot in slots], row)
            for slots, row in zip(slot_lists, distances, strict=True)
        ]

    def _decide(
        self, queries: np.ndarray, found: list[Neighbourhood], is_clip: np.ndarray
    ) -> list[Explanation]:
        m = self.settings_for(*self._size)[1]
        return thread_map(lambda near: _explain(near, m, self.n_runners_up), found)


def _default_k(n_items: int, captions_per_item: float) -> int:
    """A larger corpus has more good neighbours, and items with few captions need more of them."""
    k = round(0.4 * n_items**0.5 * max(1, 5 / captions_per_item) ** 0.25)
    if k * captions_per_item < MIN_CANDIDATES:  # a vote among so few would be arbitrary
        return 1
    return max(1, min(k, int(MAX_CANDIDATES / captions_per_item)))


def _explain(near: Neighbourhood, m: int, n_runners_up: int) -> Explanation:
    captions, lines = near.candidates()
    bleu = PairwiseBleu(candidates := Sentences.parse(lines))
    sums = consensus_sums(candidates, [len(captions)], [m], bleu)[0, 0]
    winner = int(first_maximum(sums))
    order = [winner, *np.argsort(-sums, kind="stable").tolist()]

    n_counted = max(1, min(m, len(captions) - 1))
    (similarities,) = bleu.rows(slice(winner, winner + 1))
    similarities[winner] = 0
    summands = similarities.astype(float) / n_counted
    summands[np.argsort(-similarities, kind="stable")[n_counted:]] = 0
    support, closest_captions = near.evidence(winner, similarities, summands)
    return Explanation(
        caption=captions[winner],
        source=near.source(winner),
        agreement=float(sums[winner]) / n_counted,
        neighbours=np.array(near.slots),
        distances=near.distances,
        runners_up=[captions[at] for at in top_distinct(lines, order, n_runners_up + 1)[1:]],
        support=support,
        closest_captions=closest_captions,
    )


def _winners(near: Neighbourhood, ks: list[int], ms: list[int]) -> list[str]:
    """One query's caption for each k and, within that, for each m."""
    captions, lines = near.candidates()
    n_candidates = np.cumsum([len(entry.captions) for entry in near.entries])
    sizes = [n_candidates[min(k, len(near.entries)) - 1] for k in ks]
    winners = first_maximum(consensus_sums(Sentences.parse(lines), sizes, ms))
    return [captions[position] for position in winners.flat]

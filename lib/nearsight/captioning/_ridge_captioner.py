"""The best method: the caption that a person's would most resemble, checked against the picture.

1. Kernel ridge regression on the k neighbours gives each a weight w, such that Σ w · (its captions)
   predicts the query's captions. Unlike a weight by similarity, it counts a group of near-identical
   neighbours once, and subtracts what the neighbours show and the query does not.
2. Each neighbour's caption is scored by its CIDEr against that weighted mixture: its utility.
3. With `compose`, parts of the best captions are joined into sentences with a higher utility.
4. If an encoder reads text, the top candidates also get their match with the picture.
"""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from nearsight._core.checks import check_count, check_positive
from nearsight._core.errors import NearsightError, choose
from nearsight._core.threads import one_blas_thread, thread_map
from nearsight._storage.cache import Arrays
from nearsight.captioning._base import BaseCaptioner, Explanation, Neighbourhood, Part, top_distinct
from nearsight.captioning._cider import Cider, NgramIdf
from nearsight.captioning._composing import SETTINGS, Search, compose, doubter
from nearsight.captioning._confidence import ConfidenceScale
from nearsight.captioning._grammar import is_english
from nearsight.captioning._index import AUTO, MAX_FIT_ITEMS, N_BITS, Hasher
from nearsight.captioning._items import Items
from nearsight.captioning._rescoring import SAMPLE_SIZE, Rescorer

MAX_K = 1000
PERFECT_CIDER = 10.0


class TextEncoder(Protocol):
    def encode_texts(self, texts: list[str]) -> np.ndarray: ...


class Candidate(NamedTuple):
    caption: str
    source: int
    utility: float
    evidence: tuple[np.ndarray, list[str]] | None  # only for a candidate that can win
    parts: list[Part] | None = None
    score: float | None = None  # what it is ranked by, if that is not its utility


class RidgeCaptioner(BaseCaptioner):
    """Give a query the caption with the highest expected CIDEr: `--method best`.

    The codes give a shortlist, and the features choose k neighbours from it. Kernel ridge
    regression weights them, w = (K + αI)⁻¹ κ, where K has the similarities among the neighbours
    and κ theirs to the query. Each of their captions is scored by its CIDEr against all the others,
    under those weights. The defaults are those of `nearsight caption`.

    Parameters
    ----------
    hasher : transformer, str or None, default="auto"
        As for `ConsensusCaptioner`. It only finds the shortlist.
    k : int, default=300
        The number of neighbours, at most 1,000.
    n_bits : int, default=512
        The length of a code, if `hasher` is a name.
    shortlist : int, default=4
        The codes find `shortlist` × k items.
    weights : {"ridge", "similarity"}, default="ridge"
        How the neighbours are weighted. "similarity" is a softmax of cosine / `temperature`.
    gamma : float, default=2.0
        The kernel is exp(`gamma` · (cosine − 1)).
    alpha : float, default=0.5
        The regularisation of the kernel ridge regression.
    temperature : float, default=0.1
        For `weights="similarity"`.
    self_credit : float, default=2.0
        The CIDEr that a caption gets against itself. With the true value, 10, the nearest
        neighbour's captions would always win.
    copy_cosine : float, default=0.999
        From this cosine on, a neighbour is a copy of the query, and its captions do get 10.
    n_directions : int, default=256
        Cosines are taken after a projection onto this many directions, those that best predict the
        words of the captions. 0 turns the projection off.
    projection_alpha : float, default=3000.0
        The regularisation of that prediction, in units of the features' mean variance.
    min_projection_items : int, default=1000
        A smaller corpus gets no projection. Neither does one with fewer words than `n_directions`.
    text_encoder : Encoder or None, default=None
        An object with `encode_texts`, such as the `Encoder("siglip")` that gave the features. None
        leaves out the match between picture and text.
    n_finalists : int, default=12
        How many top candidates are matched with the picture. 1 turns the match off.
    n_clip_finalists : int, default=1
        The same for clips, whose captions tell of more than a few frames show.
    match_weight : float, default=5.0
        The CIDEr that one unit of cosine between picture and text is worth.
    compose : bool, default=False
        Whether a caption may join parts of several. It then needs English captions.
    compose_clips : bool, default=True
        False keeps to stored captions for clips.
    discount : float, default=0.8
        When composing, each n-gram loses this share of what its strongest caption adds to it.
    n_beginnings : int, default=12
        In a round of composing, this many of the best sentences are joined with the others.
    n_partners : int, default=100
        The number of those others. It is raised to 12, or to the number of finalists, if lower.
    n_rounds : int, default=2
        The number of rounds.
    check_grammar : bool, default=True
        Whether a join must fit by its word classes, and repeat no word. Without this check, CIDEr
        is higher and many sentences are broken.
    caution : float, default=0.3
        When composing, each word with a chance p < 0.75 of being mentioned multiplies the utility
        by exp(`caution` · (p − 0.75)). With 0, more captions name things that are absent.
    n_runners_up : int, default=3
        How many other good captions `explain` lists.
    sample_size : int, default=8000
        The mean and the projection are learned from at most this many items.
    n_idf_items : int, default=2000
        CIDEr's document frequencies are counted on at most this many items.
    n_calibration_items : int, default=256
        The confidence is a rank among at most this many items.
    max_fit_items : int, default=30000
        The hasher is fitted to a random sample of at most this many items.
    random_state : int or None, default=0
        The seed for that sample, and for a hasher that is given by name.

    Attributes
    ----------
    hasher_ : transformer or None
        The fitted hasher.
    projection_ : ndarray of shape (n_features, n_directions) or None
        The projection, if one was learned.
    n_features_in_ : int
        The number of features.

    Examples
    --------
    >>> X = [[1.0, 0.0], [0.9, 0.2], [0.0, 1.0], [0.2, 0.9]]
    >>> captions = [["a dog runs", "a dog"], ["a dog runs"], ["a red car"], ["a red car", "a car"]]
    >>> captioner = RidgeCaptioner().fit(X, captions)
    >>> captioner.predict([[0.9, 0.1], [0.1, 0.8]])
    ['a dog runs', 'a red car']
    >>> captioner.explain([[0.9, 0.1]])[0].weights.round(1).tolist()
    [0.4, 0.4, 0.0, 0.0]
    """

    _QUERY_SETTINGS = frozenset(
        {"k", "n_finalists", "n_clip_finalists", "n_runners_up", "compose", "compose_clips"}
        | set(SETTINGS)
    )

    def __init__(
        self,
        hasher: Hasher | str | None = AUTO,
        k: int = 300,
        *,
        n_bits: int = N_BITS,
        shortlist: int = 4,
        weights: str = "ridge",
        gamma: float = 2.0,
        alpha: float = 0.5,
        temperature: float = 0.1,
        self_credit: float = 2.0,
        copy_cosine: float = 0.999,
        n_directions: int = 256,
        projection_alpha: float = 3000.0,
        min_projection_items: int = 1000,
        text_encoder: TextEncoder | None = None,
        n_finalists: int = 12,
        n_clip_finalists: int = 1,
        match_weight: float = 5.0,
        compose: bool = False,
        compose_clips: bool = True,
        discount: float = 0.8,
        n_beginnings: int = 12,
        n_partners: int = 100,
        n_rounds: int = 2,
        check_grammar: bool = True,
        caution: float = 0.3,
        n_runners_up: int = 3,
        sample_size: int = SAMPLE_SIZE,
        n_idf_items: int = 2000,
        n_calibration_items: int = 256,
        max_fit_items: int = MAX_FIT_ITEMS,
        random_state: int | None = 0,
    ) -> None:
        self.hasher = hasher
        self.k = k
        self.n_bits = n_bits
        self.shortlist = shortlist
        self.weights = weights
        self.gamma = gamma
        self.alpha = alpha
        self.temperature = temperature
        self.self_credit = self_credit
        self.copy_cosine = copy_cosine
        self.n_directions = n_directions
        self.projection_alpha = projection_alpha
        self.min_projection_items = min_projection_items
        self.text_encoder = text_encoder
        self.n_finalists = n_finalists
        self.n_clip_finalists = n_clip_finalists
        self.match_weight = match_weight
        self.compose = compose
        self.compose_clips = compose_clips
        self.discount = discount
        self.n_beginnings = n_beginnings
        self.n_partners = n_partners
        self.n_rounds = n_rounds
        self.check_grammar = check_grammar
        self.caution = caution
        self.n_runners_up = n_runners_up
        self.sample_size = sample_size
        self.n_idf_items = n_idf_items
        self.n_calibration_items = n_calibration_items
        self.max_fit_items = max_fit_items
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        if check_count(self.k, "k") > MAX_K:
            raise NearsightError(f"k can be at most {MAX_K:,}, not {self.k:,}.")
        choose(dict.fromkeys(("ridge", "similarity")), self.weights, "kind of weights")
        for name in ("shortlist", "n_finalists", "n_clip_finalists", "n_beginnings", "n_partners"):
            check_count(getattr(self, name), name)
        for name in ("sample_size", "n_idf_items", "n_calibration_items"):
            check_count(getattr(self, name), name)
        for name in ("n_directions", "min_projection_items", "n_rounds"):
            check_count(getattr(self, name), name, minimum=0)
        for name in ("gamma", "alpha", "temperature", "copy_cosine", "projection_alpha"):
            check_positive(getattr(self, name), name)
        for name in ("self_credit", "match_weight", "discount", "caution"):
            check_positive(getattr(self, name), name, or_zero=True)

    def _learn(self, items: Items, learned: Arrays) -> None:
        self._idf = NgramIdf(items.lines(items.sample(self.n_idf_items)), learned)
        n_directions = self.n_directions if items.size[0] >= self.min_projection_items else 0
        self._rescorer = Rescorer(
            items,
            self._index,
            self.shortlist,
            self.sample_size,
            n_directions,
            self.projection_alpha,
            learned,
        )
        self._confidence = ConfidenceScale(items, self._rescorer, self.n_calibration_items, learned)
        self.projection_ = self._rescorer.projection

    def _retrieve(self, items: Items, queries: np.ndarray) -> list[Neighbourhood]:
        found = self._rescorer.neighbourhoods(items, queries, self.k)
        confidences = self._confidence.of(items, queries)
        return [replace(near, confidence=c) for near, c in zip(found, confidences, strict=True)]

    def _decide(
        self, queries: np.ndarray, found: list[Neighbourhood], is_clip: np.ndarray
    ) -> list[Explanation]:
        n_finalists = np.where(is_clip, self.n_clip_finalists, self.n_finalists).tolist()
        with one_blas_thread():
            weights = thread_map(self._weights, found)
        may_compose = self.compose & (self.compose_clips | ~is_clip)
        rankings = thread_map(
            lambda row: self._top_candidates(
                found[row], weights[row], n_finalists[row], may_compose[row]
            ),
            range(len(found)),
        )
        if self.text_encoder is not None:
            self._match(self.text_encoder, queries, rankings, n_finalists)
        return list(map(self._explain, found, weights, rankings))

    def _weights(self, near: Neighbourhood) -> np.ndarray:
        assert near.cosines is not None
        if self.weights == "similarity":
            return np.asarray(softmax(near.cosines[-1].astype(float) / self.temperature))
        kernel = np.exp(self.gamma * (near.cosines.astype(float) - 1))
        return np.linalg.solve(kernel[:-1] + self.alpha * np.eye(len(near.slots)), kernel[-1])

    def _top_candidates(
        self, near: Neighbourhood, weights: np.ndarray, n_finalists: int, may_compose: bool
    ) -> list[Candidate]:
        """The candidates with the highest utility, enough for the finalists and the runners-up."""
        assert near.cosines is not None
        captions, lines = near.candidates()
        counts = [len(entry.captions) for entry in near.entries]
        shares = np.repeat(weights / counts, counts)
        credits = np.where(near.cosines[-1] >= self.copy_cosine, PERFECT_CIDER, self.self_credit)
        cider, credits = Cider(lines, self._idf), np.repeat(credits, counts)
        n_results = max(n_finalists, self.n_runners_up + 1)
        if may_compose and near.cosines[-1].max() < self.copy_cosine and is_english(lines):
            return self._composed(near, weights, shares, cider, n_results)
        utilities = cider.utilities(shares) + credits * shares
        order = np.argsort(-utilities, kind="stable").tolist()
        top = top_distinct(lines, order, n_results)
        sources = np.repeat(near.slots, counts)
        evidence = {}
        for at in top[: 1 if self.text_encoder is None else n_finalists]:
            similarities = cider.scores_of(at)
            similarities[at] = credits[at]
            evidence[at] = near.evidence(at, similarities, shares * similarities)
        candidates = []
        for at in top:
            caption, source = captions[at], int(sources[at])
            parts = [Part(caption, source, caption)] if self.compose else None
            candidates.append(
                Candidate(caption, source, float(utilities[at]), evidence.get(at), parts)
            )
        return candidates

    def _composed(
        self,
        near: Neighbourhood,
        weights: np.ndarray,
        shares: np.ndarray,
        cider: Cider,
        n_results: int,
    ) -> list[Candidate]:
        (captions, lines), candidates = near.candidates(), []
        search = Search(*(getattr(self, name) for name in SETTINGS))
        doubt = doubter([entry.lines for entry in near.entries], weights)
        for sentence, score, similarities in compose(
            captions, lines, shares, cider, self._idf, doubt, search, n_results
        ):
            pieces = sentence.parts()
            parts = [Part(text, near.source(at), captions[at]) for text, at in pieces]
            _, longest = max(pieces, key=lambda piece: len(piece[0]))
            caption = " ".join(text for text, _ in pieces) if len(pieces) > 1 else captions[longest]
            evidence = near.evidence(longest, similarities, shares * similarities)
            utility = float(evidence[0].sum())
            candidates.append(
                Candidate(caption, near.source(longest), utility, evidence, parts, score)
            )
        return candidates

    def _match(
        self,
        encoder: TextEncoder,
        queries: np.ndarray,
        rankings: list[list[Candidate]],
        n_finalists: list[int],
    ) -> None:
        """Reorder each ranking's finalists, in place, by their utility plus their match."""
        finalists = {row: rankings[row][:n] for row, n in enumerate(n_finalists) if n > 1}
        if not finalists:
            return
        texts = [candidate.caption for group in finalists.values() for candidate in group]
        vectors = iter(encoder.encode_texts(texts))
        for row, group in finalists.items():
            scores = [
                (candidate.utility if candidate.score is None else candidate.score)
                + self.match_weight * float(next(vectors) @ queries[row])
                for candidate in group
            ]
            order = np.argsort(-np.array(scores), kind="stable")
            rankings[row][: len(group)] = [group[position] for position in order]

    def _explain(
        self, near: Neighbourhood, weights: np.ndarray, ranking: list[Candidate]
    ) -> Explanation:
        winner, *others = ranking[: self.n_runners_up + 1]
        order = np.argsort(near.distances, kind="stable")
        assert winner.evidence
        support, closest_captions = winner.evidence
        return Explanation(
            caption=winner.caption,
            source=winner.source,
            agreement=winner.utility,
            neighbours=np.array(near.slots)[order],
            distances=near.distances[order],
            runners_up=[candidate.caption for candidate in others],
            weights=weights[order],
            confidence=near.confidence,
            support=support[order],
            closest_captions=[closest_captions[at] for at in order.tolist()],
            parts=winner.parts,
        )

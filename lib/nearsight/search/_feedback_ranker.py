"""The paper's method: BM25, expansion, and relevance feedback (Daróczy et al., section 3)."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import check_count, check_positive
from nearsight._core.errors import NearsightError, choose
from nearsight._core.progress import log
from nearsight.fisher.compact import as_bytes
from nearsight.search._base import (
    BaseRanker,
    Query,
    Ranking,
    Texts,
    check_example,
    check_pictures,
    check_texts,
)
from nearsight.search._feedback import (
    READINGS,
    ArrayVectors,
    LightVectors,
    light_similarities,
    picture_similarities,
    rerank,
    text_similarities,
)
from nearsight.search._queries import query_words
from nearsight.search._text_scores import AGGREGATES, TextScorer, TextSettings
from nearsight.search._wordnet import NO_WORDNET

VECTOR_TYPES = (np.float32, np.uint8)


class FeedbackRanker(BaseRanker):
    """Rank documents by BM25 in three languages, then by relevance feedback: `--method paper`.

    File names and English synonyms add to the BM25 score. The top hits then stay where they are,
    and the others are re-ranked by their similarity to those: first in words, then in colours. All
    settings but `k1`, `b` and `split_compounds` can be changed after `fit`.

    Parameters
    ----------
    aggregate : {"blend", "sum", "maximum", "mean"}, default="blend"
        How a document's scores in its languages are combined. "blend" is half the maximum and half
        the mean. A query that states no language always takes the normalised maximum.
    normalise : bool, default=False
        Whether each language's score is first divided by the most that the query could score.
    name_weight : float, default=0.2
        A file name that holds the whole query adds this share of the top score. 0 turns it off.
    synonym_weight : float, default=0.3
        The weight of WordNet's synonyms. 0 turns them off.
    n_synonyms : int, default=2
        For each word of the query, a document's best so many synonyms count.
    feedback : {"printed", "text"} or None, default="printed"
        The reading of equation 5 for the feedback by words. As printed, it divides by the rank of
        the hit that is re-scored. The paper's text divides by the rank of the top hit instead.
        None turns the stage off.
    visual_feedback : {"printed", "text"} or None, default="printed"
        The same for the feedback by light Fisher vectors.
    n_top : int, default=10
        The number of top hits that are taken to be relevant.
    depth : int, default=1000
        The number of hits that are returned, and re-ranked by words.
    visual_depth : int, default=100
        The number of hits that are re-ranked by colours.
    k1 : float, default=1.5
        BM25's saturation of term frequencies.
    b : float, default=0.75
        BM25's normalisation for length, from 0 to 1.
    split_compounds : bool, default=True
        Whether a German compound also counts as its two parts.

    Attributes
    ----------
    has_text_ : ndarray of shape (n_documents,), bool
        Which documents have a word that is not a stop word.
    has_picture_ : ndarray of shape (n_documents,), bool
        Which documents have a picture.
    has_wordnet_ : bool
        Whether WordNet was found. Without it there are no synonyms.

    References
    ----------
    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, section 3.

    Examples
    --------
    >>> texts = ["A dog runs in the snow", {"de": "Ein Hund schläft"}, "A red car"]
    >>> ranker = FeedbackRanker().fit(texts)
    >>> ranker.rank("dogs").documents.tolist()
    [0]
    >>> sorted(ranker.rank({"en": "dog", "de": "Hund"}).documents.tolist())
    [0, 1]
    """

    def __init__(
        self,
        *,
        aggregate: str = "blend",
        normalise: bool = False,
        name_weight: float = 0.2,
        synonym_weight: float = 0.3,
        n_synonyms: int = 2,
        feedback: str | None = "printed",
        visual_feedback: str | None = "printed",
        n_top: int = 10,
        depth: int = 1000,
        visual_depth: int = 100,
        k1: float = 1.5,
        b: float = 0.75,
        split_compounds: bool = True,
    ) -> None:
        self.aggregate = aggregate
        self.normalise = normalise
        self.name_weight = name_weight
        self.synonym_weight = synonym_weight
        self.n_synonyms = n_synonyms
        self.feedback = feedback
        self.visual_feedback = visual_feedback
        self.n_top = n_top
        self.depth = depth
        self.visual_depth = visual_depth
        self.k1 = k1
        self.b = b
        self.split_compounds = split_compounds

    def fit(
        self,
        X: Iterable[Query | None],
        y: object = None,
        *,
        features: ArrayLike | None = None,
        has_picture: ArrayLike | None = None,
        names: Iterable[str] | None = None,
    ) -> Self:
        """Index the documents.

        Parameters
        ----------
        X : iterable of n_documents str, mapping or None
            Each document's English text, or its texts by language: "en", "de" and "fr".
        y : ignored
        features : array-like of shape (n_pictures, n_dimensions), default=None
            Light Fisher vectors, from `FisherEncoder.transform_light`. Without them there is no
            visual feedback.
        has_picture : array-like of shape (n_documents,), bool, default=None
            Which documents the rows of `features` belong to, in order. None means all.
        names : iterable of n_documents str, default=None
            The file names.

        Returns
        -------
        self
        """
        self._check_settings()
        texts, names = check_texts(X, names)
        vectors, mask = None, np.zeros(len(texts), bool)
        if features is not None:
            rows, mask = check_pictures(features, has_picture, len(texts), VECTOR_TYPES)
            vectors = ArrayVectors(rows if rows.dtype == np.uint8 else as_bytes(rows))
        return self._use(self._index_texts(texts, names), vectors, mask)

    def rank(self, query: Query, depth: int | None = None) -> Ranking:
        """Rank the documents for one query.

        Parameters
        ----------
        query : str or mapping
            A text, which is tried in every language; or texts by language, as `{"de": "Hund"}`.
            One that is empty or has only stop words raises `NearsightError`.
        depth : int or None, default=None
            The number of hits, in place of the estimator's `depth`.

        Returns
        -------
        Ranking
            Its parts are "BM25", "synonyms" and "file name", and then "feedback" and "visual" if
            those stages ran. Of equal scores, the earlier document comes first.
        """
        check_is_fitted(self)
        self._check_settings()
        # A query of no stated language must not lose by the languages that it was not meant in.
        combination = (
            ("maximum", True) if isinstance(query, str) else (self.aggregate, self.normalise)
        )
        settings = TextSettings(
            *combination, self.name_weight, self.synonym_weight, self.n_synonyms
        )
        depth = self.depth if depth is None else check_count(depth, "depth")
        ranking = self._text.rank(query_words(query, self._text), settings, depth)
        return self.rerank_by_colours(self.rerank_by_words(ranking))

    def rerank_by_words(self, ranking: Ranking) -> Ranking:
        """Apply the feedback by words: 1 − the Jensen-Shannon divergence to the top hits.

        Parameters
        ----------
        ranking : Ranking
            A ranking of the fitted documents.

        Returns
        -------
        Ranking
        """
        if not self.feedback or min(len(ranking.documents), self.depth) <= self.n_top:
            return ranking
        similarities = text_similarities(
            self._text.index, ranking.documents[: self.depth], self.n_top
        )
        return rerank(ranking, similarities, self.feedback, "feedback")

    def rerank_by_colours(self, ranking: Ranking) -> Ranking:
        """Apply the visual feedback: 1 − the scaled Manhattan distance to the top hits.

        Parameters
        ----------
        ranking : Ranking
            A ranking of the fitted documents.

        Returns
        -------
        Ranking
        """
        if not self.visual_feedback or self._vectors is None:
            return ranking
        rows = self._picture_rows[ranking.documents[: self.visual_depth]]
        similarities = picture_similarities(self._vectors, rows[self.n_top :], rows[: self.n_top])
        if similarities is None:
            return ranking
        return rerank(ranking, similarities, self.visual_feedback, "visual")

    def rank_like(self, features: ArrayLike) -> Ranking:
        """Rank all pictures by their similarity to an example. A copy of it scores 1.

        Parameters
        ----------
        features : array-like of shape (n_dimensions,)
            The example's light Fisher vector.

        Returns
        -------
        Ranking
        """
        check_is_fitted(self)
        if self._vectors is None:
            raise NearsightError("The ranker was fitted without features.")
        example = check_example(features, self._vectors.width, VECTOR_TYPES)[None]
        example = example if example.dtype == np.uint8 else as_bytes(example)
        blocks = [light_similarities(example, block)[0] for block in self._vectors.blocks()]
        return self._by_similarity(np.concatenate(blocks))

    def _check_settings(self) -> None:
        choose(AGGREGATES, self.aggregate, "aggregate")
        for reading in filter(None, (self.feedback, self.visual_feedback)):
            choose(dict.fromkeys(READINGS), reading, "reading of the feedback")
        for name in ("n_synonyms", "n_top", "depth", "visual_depth"):
            check_count(getattr(self, name), name)
        for name in ("name_weight", "synonym_weight", "k1", "b"):
            check_positive(getattr(self, name), name, or_zero=True)
        if self.b > 1:
            raise NearsightError(f"b must be from 0 to 1, not {self.b}.")

    def _index_texts(self, texts: list[Texts], names: list[str]) -> TextScorer:
        return TextScorer.build(texts, names, self.k1, self.b, self.split_compounds)

    def _use(self, text: TextScorer, vectors: LightVectors | None, has_picture: np.ndarray) -> Self:
        """Take what `fit` made, or what an index stored."""
        self._text, self._vectors = text, vectors
        self._picture_rows = np.where(has_picture, has_picture.cumsum() - 1, -1)
        self.has_text_, self.has_picture_ = text.index.has.max(axis=0), has_picture
        self.has_wordnet_ = text.wordnet is not None
        if self.synonym_weight and not self.has_wordnet_:
            log.warning(NO_WORDNET)
        return self

"""Queries in, hits out, by a stored index."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import isnan
from pathlib import Path
from typing import Any

from nearsight._core.checks import check_count, check_method, check_precision
from nearsight._core.devices import check_device
from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight._core.wording import shortened
from nearsight._storage.artifacts import ArtifactStore, index_store
from nearsight.datasets.documents import LANGUAGES
from nearsight.encoders import Encoder
from nearsight.encoders.stored import (
    EncoderLike,
    encode_quietly,
    is_users_encoder,
    is_without_pictures,
    optional_encoder,
)
from nearsight.media.files import located
from nearsight.media.photos import load_photo
from nearsight.media.views import ResultList, cell_html
from nearsight.search._base import Query, Ranking
from nearsight.search._feedback_ranker import FeedbackRanker
from nearsight.search._files import read_text
from nearsight.search._fusion_ranker import FusionRanker
from nearsight.search._matches import Matched, marked_pieces, matched_words
from nearsight.search._pictures import StoredVectors, read_features


@dataclass(frozen=True)
class Hit:
    """A document that a search found.

    Attributes
    ----------
    id : str
        The document's id.
    file : str or None
        Its picture, if it has one.
    score : float
        Under `best`, the sum of the parts. Under `paper` that holds in the top ten. Below them it
        follows the part "visual" where that is given, and else "feedback".
    parts : dict
        By the name of each stage, what it gave the document.
    texts : dict
        By language, the start of the document's text.
    matched : dict
        The query's words that are in its "text", their "synonyms" that are, and the query's words
        that are in its "file name". A key is left out if it has no word.
    fits : bool
        False for every hit of a query that nothing fits. They are then only the least bad.
    """

    id: str
    file: str | None
    score: float
    parts: dict[str, float]
    texts: dict[str, str]
    matched: Matched = field(default_factory=dict, compare=False)
    fits: bool = field(default=True, compare=False)

    def __repr__(self) -> str:
        text = next(iter(self.texts.values()), "")
        snippet = f", {shortened(text, 60)!r}" if text else ""
        return f"<Hit {shortened(self.id)!r}: score {self.score:.3f}{snippet}>"

    def _repr_html_(self) -> str:
        return cell_html("hits", [self], ranks=[""])

    def _marked_text(self, language: str) -> list[tuple[str, bool]]:
        """For the view: the pieces of a text, and whether each one matched."""
        return marked_pieces(self.texts[language], language, self.matched)


class Searcher:
    """Search a stored index, as `nearsight search query` does.

    Several threads may search at once. `len(searcher)` is the number of documents. A pickle holds
    the settings and the index's path. If the index is changed meanwhile, a search gives the results
    of the old one or of the new one.

    Parameters
    ----------
    index : str or Path
        The folder that `build_index` made.
    method : {"best", "paper"} or None, default=None
        `FusionRanker` or `FeedbackRanker`. None is the method that the index was built with.
        Without pictures, `best` ranks as `paper` does.
    encoder : str, Path, callable, Encoder or None, default=None
        It must be the index's encoder. For `like`, a function must be passed again, and a features
        file may be another one, with the example's row. A search by words needs neither.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute.
    precision : {"exact", "fast"} or None, default=None
        For encoding the queries. None takes the index's precision.

    Attributes
    ----------
    method : str
        The method in use.
    estimator : FusionRanker or FeedbackRanker
        The fitted estimator. Its `set_params` changes how this searcher ranks, except for `k1`,
        `b` and `split_compounds`, which are fixed in the index.

    Examples
    --------
    >>> from nearsight.search import Document, build_index
    >>> texts = {"a": {"en": "A dog in the snow"}, "b": {"fr": "Un chien sur la plage"}}
    >>> build_index("my-index", [Document(key, None, texts[key]) for key in texts]).documents
    2
    >>> [hit.id for hit in Searcher("my-index").search("plage")]
    ['b']
    """

    def __init__(
        self,
        index: str | Path,
        *,
        method: str | None = None,
        encoder: EncoderLike | None = None,
        device: str = "auto",
        precision: str | None = None,
    ) -> None:
        self._store = index_store(expanded(index).absolute())
        self._asked_method = None if method is None else check_method(method)
        self._asked_encoder, self._device = encoder, check_device(device)
        self._precision = precision and check_precision(precision)
        self._index = self._open()
        self.method = self._index.method

    @property
    def estimator(self) -> FusionRanker | FeedbackRanker:
        """The fitted estimator."""
        return self._index.estimator

    def __len__(self) -> int:
        return len(self._index.documents)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": self.estimator.get_params(deep=False)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_asked_encoder": None, "_device": "auto", "_precision": None} | state)
        self._index = self._open()
        self.estimator.set_params(**state["_index"])

    def search(self, query: Query, top: int = 20) -> list[Hit]:
        """Find the documents that match some words.

        Parameters
        ----------
        query : str or mapping
            A text, which is tried in every language; or texts by language, as `{"de": "Hund"}`.
        top : int, default=20
            The number of hits, at most.

        Returns
        -------
        list of Hit
            The best comes first. As a cell's value, the list shows the pictures.
        """
        check_count(top, "top")
        return ResultList(self._ask(lambda index: index.search(query, top)), "hits")

    def like(self, picture: str | Path, top: int = 20) -> list[Hit]:
        """Find the pictures most like an example. A copy of it scores 1.

        Parameters
        ----------
        picture : str or Path
            The example's file.
        top : int, default=20
            The number of hits, at most.

        Returns
        -------
        list of Hit
            The best comes first.
        """
        check_count(top, "top")
        hits = self._ask(lambda index: index.like(expanded(picture), top))
        return ResultList(hits, "hits", example=str(picture))

    def _open(self) -> "_OpenIndex":
        return self._store.open(
            partial(
                _OpenIndex,
                self._store,
                self._asked_method,
                self._asked_encoder,
                self._device,
                self._precision,
            )
        )

    def _ask(self, question: Callable[["_OpenIndex"], list[Hit]]) -> list[Hit]:
        """`paper` reads vectors for each query, and a writer may have removed their files."""
        while True:
            index = self._index
            try:
                return question(index)
            except NearsightError:
                if not self._store.has_replaced(index.data):
                    raise
            current = self._open()
            if type(current.estimator) is type(index.estimator):
                current.estimator.set_params(**index.estimator.get_params(deep=False))
            self._index, self.method = current, current.method


class _OpenIndex:
    """One version of an index, in memory."""

    def __init__(
        self,
        store: ArtifactStore,
        method: str | None,
        encoder: EncoderLike | None,
        device: str,
        precision: str | None,
        data: Path,
        metadata: dict[str, Any],
    ) -> None:
        self.data, self.method = data, check_method(method or metadata["method"])
        self._open_encoder = partial(
            optional_encoder, metadata, encoder, "index", device, precision
        )
        self._encoder = None if encoder is None else self._open_encoder()
        self._vectors: StoredVectors | None = None
        self.estimator: FusionRanker | FeedbackRanker
        stored = read_text(data)
        self.documents, self._text = stored.documents, stored.scorer
        has_picture = stored.picture_rows >= 0
        n_pictures = int(has_picture.sum())
        if n_pictures and self.method == "best" and "encoder" not in metadata:
            log.warning("%s was built with --method paper, and is searched so.", store.folder)
            self.method = "paper"
        if n_pictures and self.method == "best":
            reads_text = not is_users_encoder(metadata) and self._opened_encoder().reads_text
            fusion = FusionRanker(text_encoder=self._encoder if reads_text else None)
            text_ranker = fusion._unfitted_text_ranker()._use(self._text, None, has_picture)
            self.estimator = fusion._use(text_ranker, read_features(data, n_pictures), has_picture)
        else:
            if n_pictures and is_without_pictures(metadata):
                log.warning("%s has no Fisher vectors, so only its text is searched.", store.folder)
            elif n_pictures:
                self._vectors = StoredVectors(store, data, n_pictures)
            self.estimator = FeedbackRanker()._use(self._text, self._vectors, has_picture)

    def search(self, query: Query, top: int) -> list[Hit]:
        estimator = self.estimator
        ranking = estimator.rank(query, max(top, estimator.depth))[:top]
        text_ranker = estimator.text_ranker_ if isinstance(estimator, FusionRanker) else estimator
        hits = self._hits(ranking, matched_words(text_ranker, query, ranking.documents))
        if not hits and not self._text.index.postings.nnz:
            log.warning(
                "The index has no text in en, de or fr. Search it by an example picture, or build "
                "it with --method best and the encoder siglip."
            )
        elif not hits and isinstance(query, str):
            for language in LANGUAGES:
                if not self._text.analyser.content(query, language):
                    log.warning("In the language %s, the query has only stop words.", language)
        return hits

    def like(self, picture: Path, top: int) -> list[Hit]:
        if not self.estimator.has_picture_.any():
            raise NearsightError(f"{self.data.parent} was built without pictures.")
        if self.method == "best":
            encoded = encode_quietly(self._opened_encoder(), [picture], "key")
            if encoded.skipped:
                raise NearsightError(encoded.skipped[0])
            (features,) = encoded.features
        elif self._vectors:
            (features,) = self._vectors.mixture.transform_light([load_photo(picture)])
        else:
            raise NearsightError(
                f"{self.data.parent} was built from a features file. Use the method best."
            )
        return self._hits(self.estimator.rank_like(features)[:top])

    def _opened_encoder(self) -> Encoder:
        self._encoder = self._encoder or self._open_encoder()
        assert self._encoder
        return self._encoder

    def _hits(self, ranking: Ranking, matched: list[Matched] | None = None) -> list[Hit]:
        hits, columns = [], {stage: values.tolist() for stage, values in ranking.parts.items()}
        for rank, number in enumerate(ranking.documents.tolist()):
            name, file, relative, texts = self.documents[number]
            file = file and located(file, relative, self.data.parent)
            parts = {stage: v[rank] for stage, v in columns.items() if not isnan(v[rank])}
            score, words = float(ranking.scores[rank]), matched[rank] if matched else {}
            hits.append(Hit(name, file or None, score, parts, dict(texts), words, ranking.fits))
        return hits

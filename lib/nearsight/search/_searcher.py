"""Queries in, hits out, by a stored index."""

from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path

import numpy as np

from nearsight._core.checks import check_count, check_method
from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight._storage.artifacts import index_store
from nearsight.datasets.documents import LANGUAGES
from nearsight.encoders.stored import matching_encoder
from nearsight.media.files import located
from nearsight.media.photos import load_photo
from nearsight.search._feedback import TOP, rerank, text_similarities
from nearsight.search._files import read_text
from nearsight.search._fusion import Fusion, Weights
from nearsight.search._pictures import Pictures
from nearsight.search._queries import Query, in_one_language, query_words
from nearsight.search._ranking import Ranking, Settings, TextRanker
from nearsight.search._shards import Shards
from nearsight.search._wordnet import NO_WORDNET, find_wordnet

DEPTH, VISUAL_DEPTH = 1000, 100


@dataclass(frozen=True)
class Hit:
    """`texts` has the start of each language's text, and `parts` what each stage gave it.

    Under `best`, `score` is the sum of the parts. Under `paper` that holds in the top ten; below,
    it follows `visual` where that is given, and else `feedback`.
    """

    id: str
    file: str | None
    score: float
    parts: dict[str, float]
    texts: dict[str, str]


class Searcher:
    """Searches an index that `build_index` made. Several threads may search at once.

    `method` defaults to the one it was built with. Without pictures, `best` ranks as `paper` does.
    """

    def __init__(self, index: str | Path, *, method: str | None = None) -> None:
        self._shelf, self._fusion = index_store(index), None
        folder, facts = self._shelf.read()
        self.method = check_method(facts["method"] if method is None else method)
        with self._shelf.checked():
            stored = read_text(folder)
            has_pictures = stored.picture_rows.max() >= 0
            self._pictures = Pictures(folder, stored.picture_rows) if has_pictures else None
            if has_pictures and self.method == "best" and "encoder" in facts:
                deep = Shards(folder, "deep", int(stored.picture_rows.max()) + 1)
                self._fusion = Fusion(
                    np.concatenate([np.array(own) for own in deep], dtype=np.float32),
                    stored.picture_rows,
                    stored.index.has.max(axis=0),
                    matching_encoder(facts, None, "index"),
                )
            elif has_pictures and self.method == "best":
                log.warning("%s was built with --method paper, and is searched so.", index)
                self.method = "paper"
        self._home, self._documents = folder.parent, stored.documents
        self._text = TextRanker(stored.index, stored.names, stored.analyser, find_wordnet())
        if not self._text.wordnet:
            log.warning(NO_WORDNET)

    def __len__(self) -> int:
        return len(self._documents)

    def search(self, query: Query, top: int = 20) -> list[Hit]:
        """A text, which is tried in every language; or texts by language, as `{"de": "Hund"}`."""
        depth = max(check_count(top, "top"), DEPTH)
        ranking = (
            self._fuse(query, Weights(), depth)
            if self._fusion
            else self._rank(query, Settings(), depth)
        )
        hits = self._hits(ranking.take(slice(top)))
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

    def like(self, picture: str | Path, top: int = 20) -> list[Hit]:
        """The pictures most like this one. A copy of it scores 1."""
        check_count(top, "top")
        if not self._pictures:
            raise NearsightError(f"{self._shelf.folder} was built without pictures.")
        example = load_photo(expanded(picture))
        if self._fusion:
            encoded = self._fusion.encoder.encode(picture, "key")
            scores = (self._fusion.features @ encoded.features[0]).astype(float).round(3)
        else:
            with self._shelf.checked():
                scores = self._pictures.similarities_to(example)
        ranking = Ranking(np.flatnonzero(self._pictures.rows >= 0), scores, {"visual": scores})
        return self._hits(ranking.take(np.argsort(-scores, kind="stable")[:top]))

    def _holds(self, name: str) -> bool:
        return any(own[0] == name for own in self._documents)

    def _fuse(self, query: Query, weights: Weights, depth: int = DEPTH) -> Ranking:
        assert self._fusion is not None
        text = self._rank(query, Settings(feedback="", visual=""), depth)
        return self._fusion.rank(text, in_one_language(query), weights, depth)

    def _rank(self, query: Query, settings: Settings, depth: int = DEPTH) -> Ranking:
        if isinstance(query, str):  # a language that a hit has may not be one that was meant
            settings = replace(settings, aggregate="maximum", normalise=True)
        ranking = self._text.rank(query_words(query, self._text), settings, depth)
        if settings.feedback:
            ranking = self._feedback(ranking, settings.feedback)
        if settings.visual and self._pictures and len(ranking.documents) > TOP:
            with self._shelf.checked():
                hits, top = ranking.documents[TOP:VISUAL_DEPTH], ranking.documents[:TOP]
                similarities = self._pictures.similarities(hits, top)
            if similarities is not None:
                ranking = rerank(ranking, similarities, settings.visual, "visual")
        return ranking

    def _feedback(self, ranking: Ranking, reading: str) -> Ranking:
        if len(ranking.documents) <= TOP:
            return ranking
        similarities = text_similarities(self._text.index, ranking.documents[:DEPTH])
        return rerank(ranking, similarities, reading, "feedback")

    def _hits(self, ranking: Ranking) -> list[Hit]:
        hits, parts = [], {name: own.tolist() for name, own in ranking.parts.items()}
        for place, number in enumerate(ranking.documents.tolist()):
            name, file, relative, texts = self._documents[number]
            file = file and located(file, relative, self._home)
            own = {
                stage: values[place] for stage, values in parts.items() if not isnan(values[place])
            }
            hits.append(Hit(name, file or None, float(ranking.scores[place]), own, dict(texts)))
        return hits

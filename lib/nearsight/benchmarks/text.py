"""Text search against bm25s, on a synthetic collection of the Wikipedia one's size."""

import logging
import re
import tempfile
from collections.abc import Iterator
from copy import copy
from itertools import product

import bm25s
import numpy as np
import Stemmer

from nearsight.datasets.documents import LANGUAGES
from nearsight.datasets.wordnet import wordnet_files
from nearsight.search import Document, Searcher, build_index
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import race

SHARES = dict(zip(LANGUAGES, (0.6, 0.45, 0.4), strict=True))  # of documents with each language
STEMMERS = {"en": "english", "de": "german", "fr": "french"}
DEPTH = 1000
VOCABULARY, QUERIES = 50_000, 20


def vocabulary(rng: np.random.Generator) -> np.ndarray:
    """WordNet's nouns first, if it is there, so that queries have synonyms."""
    wordnet = wordnet_files()
    nouns = re.findall(r"\n([a-z]{4,}) ", (wordnet / "index.noun").read_text()) if wordnet else []
    made_up = ["".join(letters) for letters in product(*["bdfgklmnprstvz", "aiou"] * 3)]
    return np.r_[rng.permutation(nouns), rng.permutation(made_up)][:VOCABULARY].astype(object)


def synthetic_collection(n: int, words: np.ndarray, rng: np.random.Generator) -> list[Document]:
    """Zipf's law, without the 50 commonest words, which would be stop words."""
    frequencies = 1 / (50 + np.arange(len(words)))
    drawn = words[rng.choice(len(words), (n, 93), p=frequencies / frequencies.sum())]
    return [
        Document(
            str(number),
            None,
            {
                language: " ".join(row[30 * place : 30 * place + rng.integers(5, 31)])
                for place, language in enumerate(LANGUAGES)
                if rng.random() < SHARES[language]
            },
            "".join(row[90:]) + ".jpg",
        )
        for number, row in enumerate(drawn)
    ]


def _searcher(documents: list[Document]) -> Searcher:
    with tempfile.TemporaryDirectory() as folder:
        build_index(folder, documents, method="paper")
        return Searcher(folder)


def large_collection(n: int = 237_000, rounds: int = 7) -> Iterator[Measurement]:
    logging.getLogger("bm25s").setLevel(logging.WARNING)
    rng = np.random.default_rng(0)
    documents = synthetic_collection(n, words := vocabulary(rng), rng)
    queries = [
        {key: " ".join(words[rng.integers(1000, size=3)]) for key in LANGUAGES}
        for _ in range(QUERIES)
    ]
    ours, small = _searcher(documents), _searcher(documents[: n // 10])

    stemmers, peers = {key: Stemmer.Stemmer(name) for key, name in STEMMERS.items()}, {}

    def tokens(texts: list[str], key: str) -> object:
        return bm25s.tokenize(texts, stopwords=key, stemmer=stemmers[key], show_progress=False)

    for key in LANGUAGES:
        peers[key] = bm25s.BM25()
        peers[key].index(
            tokens([document.texts.get(key, "") for document in documents], key),
            show_progress=False,
        )

    def theirs() -> object:
        return [
            peers[key].retrieve(tokens([text], key), k=min(DEPTH, n), show_progress=False)
            for query in queries
            for key, text in query.items()
        ]

    text_only, small_text_only = (
        copy(s.estimator).set_params(feedback=None) for s in (ours, small)
    )
    found, small_found = (
        list(map(ranker.rank, queries)) for ranker in (text_only, small_text_only)
    )
    functions = {
        "text": lambda: list(map(text_only.rank, queries)),
        "all": lambda: list(map(ours.search, queries)),
        "peer": theirs,
        "feedback": lambda: list(map(ours.estimator.rerank_by_words, found)),
        "small": lambda: list(map(small.estimator.rerank_by_words, small_found)),
    }
    seconds = {name: times / QUERIES for name, times in race(functions, rounds).items()}
    case = f"A query in three languages over {n:,} documents"
    for name, stages in (("text", "BM25, synonyms and file names"), ("all", "with feedback too")):
        yield Measurement.of(
            f"{case}: {stages}", "three bm25s queries", "ms", seconds[name], seconds["peer"]
        )
    case, peer = f"Feedback on {DEPTH:,} hits among {n:,}", f"ours, among {n // 10:,}"
    yield Measurement.of(case, peer, "ms", seconds["feedback"], seconds["small"])

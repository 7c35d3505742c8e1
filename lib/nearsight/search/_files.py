"""The text files of an index. docs/search.md describes them."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save
from scipy.sparse import csr_array

from nearsight.datasets.documents import Document
from nearsight.media.files import located
from nearsight.search._bm25 import TextIndex
from nearsight.search._feedback_ranker import FeedbackRanker
from nearsight.search._names import Names
from nearsight.search._text_scores import TextScorer
from nearsight.search._wordnet import find_wordnet
from nearsight.search._words import Analyser, format_2_words, words

SNIPPET = 300  # characters
CSR_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Entry:
    """A document, and what the index knows about its picture."""

    document: Document
    content: str = ""  # the content id, if the file could be read
    metadata_languages: frozenset[str] = frozenset()  # those whose text came from the file itself
    row: int = -1  # among the stored pictures
    is_new: bool = False  # whether its picture has yet to be read


@dataclass(frozen=True)
class StoredText:
    """`documents` has each one's id, file, file relative to the index, and snippets.

    `picture_rows` has each document's number among the pictures, or -1.
    """

    documents: list[list[Any]]
    scorer: TextScorer
    picture_rows: np.ndarray


def write_entries(folder: Path, entries: Sequence[Entry], picture_rows: np.ndarray) -> None:
    documents, home = [entry.document for entry in entries], folder.parent.absolute()
    scorer = FeedbackRanker()._index_texts(
        [document.texts for document in documents],
        [document.name or Path(document.file or "").name for document in documents],
    )
    index = scorer.index
    arrays = {"has": index.has, "picture_rows": picture_rows} | vars(scorer.names)
    for matrix in ("counts", "postings"):
        arrays |= {f"{matrix}.{part}": getattr(getattr(index, matrix), part) for part in CSR_PARTS}
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    (folder / "arrays.safetensors").write_bytes(save(arrays))

    def summary(document: Document) -> list[object]:
        file = document.file
        relative = os.path.relpath(file, home) if file and file.anchor == home.anchor else ""
        texts = {
            key: " ".join(text[:SNIPPET].split()) for key, text in document.texts.items() if text
        }
        return [document.id, str(file or ""), relative.replace(os.sep, "/"), texts]

    stop_words = {language: sorted(words) for language, words in scorer.analyser.stop_words.items()}
    content = {"documents": list(map(summary, documents)), "terms": index.terms, "stop": stop_words}
    (folder / "text.json").write_text(json.dumps(content | {"words": "unicode"}))
    complete = [
        [entry.document.name, entry.document.texts, entry.content, sorted(entry.metadata_languages)]
        for entry in entries
    ]
    (folder / "whole.json").write_text(json.dumps(complete))


def read_entries(folder: Path) -> list[Entry]:
    """All that is needed to write the index anew. A picture that was unreadable stays left out."""
    stored, complete = read_text(folder), json.loads((folder / "whole.json").read_bytes())
    entries = []
    for (key, file, relative, _), (name, texts, content, *languages), row in zip(
        stored.documents, complete, stored.picture_rows.tolist(), strict=True
    ):
        path = Path(located(file, relative, folder.parent)) if file else None
        document = Document(key, path, {k: text for k, text in texts.items() if text}, name)
        entries.append(Entry(document, content, frozenset(*languages), row))  # none in format 2
    return entries


def read_text(folder: Path) -> StoredText:
    arrays = load_file(folder / "arrays.safetensors")
    content = json.loads((folder / "text.json").read_bytes())
    shape = len(content["documents"]), sum(map(len, content["terms"].values()))
    counts, postings = (
        csr_array(tuple(arrays[f"{matrix}.{part}"] for part in CSR_PARTS), matrix_shape)
        for matrix, matrix_shape in (("counts", shape), ("postings", shape[::-1]))
    )
    for matrix in (counts, postings):
        matrix.check_format()  # the kernels trust their indices
    scorer = TextScorer(
        TextIndex(content["terms"], counts, postings, arrays["has"]),
        Names(arrays["letters"], arrays["starts"]),
        Analyser(content["stop"], words if "words" in content else format_2_words),
        find_wordnet(),
    )
    return StoredText(content["documents"], scorer, arrays["picture_rows"])

"""The text files of an index. docs/search.md describes them."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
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

TEXT_FILES = ("arrays.safetensors", "text.json", "whole.json")
RECENT = "recent.json"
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
    documents = [entry.document for entry in entries]
    scorer = FeedbackRanker()._index_texts(
        [document.texts for document in documents], list(map(_name, documents))
    )
    index = scorer.index
    arrays = {"has": index.has, "picture_rows": picture_rows} | vars(scorer.names)
    for matrix in ("counts", "postings"):
        arrays |= {f"{matrix}.{part}": getattr(getattr(index, matrix), part) for part in CSR_PARTS}
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    (folder / "arrays.safetensors").write_bytes(save(arrays))

    home = folder.parent.absolute()
    stop_words = {language: sorted(words) for language, words in scorer.analyser.stop_words.items()}
    content = {"documents": [_summary(document, home) for document in documents]}
    (folder / "text.json").write_text(
        json.dumps(content | {"terms": index.terms, "stop": stop_words, "words": "unicode"})
    )
    (folder / "whole.json").write_text(json.dumps(list(map(_complete, entries))))


def write_recent(folder: Path, entries: Sequence[Entry], picture_rows: np.ndarray) -> None:
    home = folder.parent.absolute()
    rows = [
        [_summary(entry.document, home), _complete(entry), row]
        for entry, row in zip(entries, picture_rows.tolist(), strict=True)
    ]
    (folder / RECENT).write_text(json.dumps(rows))


def read_entries(folder: Path) -> list[Entry]:
    """All that is needed to write the index anew. A picture that was unreadable stays left out."""
    stored, complete = _read_base(folder), json.loads((folder / "whole.json").read_bytes())
    rows = zip(stored.documents, complete, stored.picture_rows.tolist(), strict=True)
    return [_entry(folder, *row) for row in rows] + recent_entries(folder)


def recent_entries(folder: Path) -> list[Entry]:
    return [_entry(folder, *row) for row in _recent_rows(folder)]


def read_text(folder: Path) -> StoredText:
    stored = _read_base(folder)
    if not (rows := _recent_rows(folder)):
        return stored
    documents, ranker = [_entry(folder, *row).document for row in rows], FeedbackRanker()
    scorer = replace(
        stored.scorer,
        index=stored.scorer.index.extended(
            [document.texts for document in documents], stored.scorer.analyser, ranker.k1, ranker.b
        ),
        names=stored.scorer.names.extended(map(_name, documents)),
    )
    picture_rows = np.r_[stored.picture_rows, [row for *_, row in rows]]
    return StoredText(stored.documents + [summary for summary, *_ in rows], scorer, picture_rows)


def _name(document: Document) -> str:
    return document.name or Path(document.file or "").name


def _summary(document: Document, home: Path) -> list[object]:
    file = document.file
    relative = os.path.relpath(file, home) if file and file.anchor == home.anchor else ""
    texts = {key: " ".join(text[:SNIPPET].split()) for key, text in document.texts.items() if text}
    return [document.id, str(file or ""), relative.replace(os.sep, "/"), texts]


def _complete(entry: Entry) -> list[object]:
    document = entry.document
    return [document.name, document.texts, entry.content, sorted(entry.metadata_languages)]


def _entry(folder: Path, summary: list[Any], complete: list[Any], row: int) -> Entry:
    (key, file, relative, _), (name, texts, content, *languages) = summary, complete
    path = Path(located(file, relative, folder.parent)) if file else None
    document = Document(key, path, {k: text for k, text in texts.items() if text}, name)
    return Entry(document, content, frozenset(*languages), row)  # no languages in format 2


def _recent_rows(folder: Path) -> list[Any]:
    return list(json.loads((folder / RECENT).read_bytes())) if (folder / RECENT).exists() else []


def _read_base(folder: Path) -> StoredText:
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

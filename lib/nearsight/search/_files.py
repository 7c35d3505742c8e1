"""The files of an index. docs/search.md describes them."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array

from nearsight.datasets.documents import Document
from nearsight.media.files import located
from nearsight.search._bm25 import TextIndex
from nearsight.search._names import Names
from nearsight.search._words import Analyser

SNIPPET = 300  # characters
SPARSE = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Entry:
    """A document; its picture's content id, once that is known; and its row, once it is stored."""

    document: Document
    content: str | None = None
    row: int = -1


@dataclass(frozen=True)
class Stored:
    """`documents` has each one's id, file, file relative to the index, and snippets."""

    documents: list[list[Any]]
    index: TextIndex
    names: Names
    analyser: Analyser
    picture_rows: np.ndarray


def _name(document: Document) -> str:
    """Without its suffix, if it has one: "St. Bernard" has none."""
    return re.sub(r"\.\w{2,4}$", "", document.name or Path(document.file or "").name)


def write_entries(folder: Path, entries: Sequence[Entry], picture_rows: np.ndarray) -> None:
    documents = [entry.document for entry in entries]
    analyser, home = Analyser.standard(), folder.parent.absolute()
    index = TextIndex.of(documents, analyser)
    names = Names.of(map(_name, documents))
    arrays = {"has": index.has, "picture_rows": picture_rows} | vars(names)
    for matrix in ("counts", "postings"):
        arrays |= {f"{matrix}.{part}": getattr(getattr(index, matrix), part) for part in SPARSE}
    save_file(
        {name: np.ascontiguousarray(own) for name, own in arrays.items()},
        folder / "arrays.safetensors",
    )

    def entry(document: Document) -> list[object]:
        file = document.file
        relative = os.path.relpath(file, home) if file and file.anchor == home.anchor else ""
        texts = {
            key: " ".join(text[:SNIPPET].split()) for key, text in document.texts.items() if text
        }
        return [document.id, str(file or ""), relative.replace(os.sep, "/"), texts]

    stop_words = {language: sorted(own) for language, own in analyser.stop_words.items()}
    content = {"documents": list(map(entry, documents)), "terms": index.terms, "stop": stop_words}
    (folder / "text.json").write_text(json.dumps(content))
    whole = [[own.document.name, dict(own.document.texts), own.content or ""] for own in entries]
    (folder / "whole.json").write_text(json.dumps(whole))


def read_entries(folder: Path) -> list[Entry]:
    """All that is needed to write the index anew. A picture that was unreadable stays left out."""
    stored, whole = read_text(folder), json.loads((folder / "whole.json").read_bytes())
    entries = []
    for (key, file, relative, _), (name, texts, content), row in zip(
        stored.documents, whole, stored.picture_rows.tolist(), strict=True
    ):
        path = Path(located(file, relative, folder.parent)) if file else None
        entries.append(Entry(Document(key, path, texts, name), content if row >= 0 else "", row))
    return entries


def read_text(folder: Path) -> Stored:
    arrays, content = (
        load_file(folder / "arrays.safetensors"),
        json.loads((folder / "text.json").read_bytes()),
    )
    shape = len(content["documents"]), sum(map(len, content["terms"].values()))
    counts, postings = (
        csr_array(tuple(arrays[f"{matrix}.{part}"] for part in SPARSE), own)
        for matrix, own in (("counts", shape), ("postings", shape[::-1]))
    )
    for matrix in (counts, postings):
        matrix.check_format()  # the kernels trust their indices
    index = TextIndex(content["terms"], counts, postings, arrays["has"])
    names = Names(arrays["letters"], arrays["starts"])
    return Stored(
        content["documents"], index, names, Analyser(content["stop"]), arrays["picture_rows"]
    )

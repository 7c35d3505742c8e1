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

from nearsight._paths import expanded
from nearsight._shelf import Shelf
from nearsight.datasets._documents import Document
from nearsight.search._bm25 import TextIndex
from nearsight.search._names import Names
from nearsight.search._words import Analyser

FORMAT_VERSION = 1
SNIPPET = 300  # characters
SPARSE = ("data", "indices", "indptr")


def shelf(folder: str | Path) -> Shelf:
    return Shelf(expanded(folder), "search index", FORMAT_VERSION, "search build")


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


def write_text(folder: Path, documents: Sequence[Document], picture_rows: np.ndarray) -> None:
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

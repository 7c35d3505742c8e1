"""Writing an index into its folder, from new documents and from those of an earlier index."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.progress import SkipReport, log
from nearsight._storage.artifacts import ArtifactStore
from nearsight._storage.fingerprint import digest, fingerprint
from nearsight.datasets.documents import Document
from nearsight.encoders import Encoder
from nearsight.fisher import FisherEncoder
from nearsight.fisher.state import dump_encoder, load_encoder
from nearsight.media.files import content_id
from nearsight.media.photos import survey
from nearsight.search._files import Entry, write_entries
from nearsight.search._pictures import (
    MIXTURE,
    fit_mixture,
    write_features,
    write_light_vectors,
    write_mixture,
)


@dataclass
class Indexed:
    """What an index holds, after building it or changing it.

    Attributes
    ----------
    documents : int
        The number of documents.
    texts : int
        How many of them have text.
    pictures : int
        How many of them have a picture.
    skipped : list of str
        For each picture that was left out, its name and what is wrong with it. Its text is still
        indexed. After a removal, the ids that were not there.
    """

    documents: int
    texts: int
    pictures: int
    skipped: list[str] = field(default_factory=list)


def merged(stored: list[Entry], documents: Iterable[Document]) -> list[Entry]:
    """A known id gets the new text. Another picture under a known id gets an id of its own."""
    entries = {entry.document.id: entry for entry in stored}
    id_of = {entry.document.file: name for name, entry in entries.items()}
    for document in documents:
        file = document.file
        if file and document.id not in entries and file in id_of:  # named from another folder
            document = replace(document, id=id_of[file])
        old = entries.get(document.id)
        if old and file and old.document.file not in (None, file) and not _shows(file, old):
            name = id_of.get(file) or f"{document.id}~{digest(str(file))[:8]}"
            log.warning(f"Another file has the id {document.id}, so {file} is stored as {name}.")
            document, old = replace(document, id=name), entries.get(name)
        if old:
            texts = {**old.document.texts, **{k: v for k, v in document.texts.items() if v}}
            document = replace(document, file=file or old.document.file, texts=texts)
        is_stored = old and (not file or _shows(file, old))
        entries[document.id] = (
            replace(old, document=document) if old and is_stored else Entry(document)
        )
    return list(entries.values())


def _shows(file: Path, entry: Entry) -> bool:
    """Whether the file holds the stored picture. One that cannot be read replaces nothing."""
    try:
        return content_id(file) == entry.content
    except UnreadableFile:
        return file == entry.document.file and entry.row >= 0


def write_index(
    store: ArtifactStore,
    entries: list[Entry],
    metadata: dict[str, Any],
    skip: SkipReport,
    device: str,
    network: Encoder | None,
    earlier: Path | None = None,
    mixture: FisherEncoder | None = None,
) -> Indexed:
    """`earlier` is the folder of files that is being changed. Its vectors are kept."""
    pixels = 0.0
    if metadata["pictures"]:
        entries, pixels = _with_contents(entries, skip)
    pictures = [entry for entry in entries if entry.content]
    n_texts = sum(any(entry.document.texts.values()) for entry in entries)
    if not n_texts and not pictures:
        raise NearsightError("There is nothing to index: no picture, and no text in en, de or fr.")
    if earlier and (earlier / MIXTURE).exists():
        mixture = load_encoder(earlier / MIXTURE)

    code = fingerprint(fit_mixture, write_light_vectors) if pictures else ""
    contents = [(entry.content, entry.row) for entry in pictures]
    key = digest(contents, metadata, dump_encoder(mixture) if mixture else 0, code)
    with store.writing(key, earlier) as (work, stored_metadata):
        sources = [e.row if e.row >= 0 else Path(e.document.file or "") for e in pictures]
        rows = np.full(len(entries), -1)
        if pictures and not (work / MIXTURE).exists():
            files = [source for source in sources if isinstance(source, Path)]
            if mixture := mixture or fit_mixture(files, pixels, metadata["components"], device):
                write_mixture(work, mixture)
        if (work / MIXTURE).exists():
            rows[[bool(entry.content) for entry in entries]] = range(len(pictures))
            if "encoder" in metadata:
                write_features(work, sources, earlier, network)
            write_light_vectors(work, sources, earlier, device)
        write_entries(work, entries, rows)
        stored_metadata |= metadata
    return Indexed(len(entries), n_texts, int(rows.max()) + 1, skip.messages)


def _with_contents(entries: list[Entry], skip: SkipReport) -> tuple[list[Entry], float]:
    """The entries, with the content id of each readable new picture; and their median size."""
    new = [n for n, entry in enumerate(entries) if entry.document.file and entry.content is None]
    result, sizes = list(entries), []
    for n, content, pixels in survey([Path(entries[n].document.file or "") for n in new], skip):
        result[new[n]] = replace(entries[new[n]], content=content)
        sizes.append(pixels)
    return result, float(np.median(sizes or [0]))

"""From a collection to a stored index, and changes to one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nearsight._core.checks import check_count, check_method
from nearsight._core.devices import find_cupy
from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.progress import SkipReport, log
from nearsight._storage.artifacts import index_store, model_store
from nearsight._storage.cache import source_digest
from nearsight._storage.fingerprint import digest
from nearsight.datasets.search_collections import Collection, load_documents
from nearsight.encoders import Encoder
from nearsight.encoders.stored import encoder_metadata, features_of, matching_encoder
from nearsight.fisher import FisherEncoder
from nearsight.fisher.state import dump_encoder, load_encoder
from nearsight.media.files import content_id
from nearsight.media.photos import Photos, survey
from nearsight.search._files import Entry, read_entries, write_entries
from nearsight.search._pictures import ENCODER, Pictures, fit_encoder, store_encoder
from nearsight.search._shards import Shards


@dataclass
class Indexed:
    """How many `documents` an index has, and how many of those have `texts` and `pictures`.

    `skipped` says what is wrong with each picture that was left out, whose text is still indexed,
    or names the ids that were not there to remove.
    """

    documents: int
    texts: int
    pictures: int
    skipped: list[str] = field(default_factory=list)


def build_index(
    folder: str | Path,
    source: Collection,
    *,
    split: str = "train",
    method: str = "best",
    pictures: bool = True,
    model: str | Path | None = None,
    n_components: int = 256,
    encoder: str | Encoder = "siglip",
    device: str = "auto",
) -> Indexed:
    """Index a table, a folder or `Document`s. An index in `folder` is replaced.

    `best` stores the features of `encoder` beside all that `paper` does. `model` is an annotation
    model whose colour mixture to use. An interrupted call resumes.
    """
    facts: dict[str, Any] = {"method": check_method(method), "pictures": pictures}
    facts["components"] = check_count(n_components, "n_components")
    find_cupy(device)
    network = Encoder(encoder, device=device) if isinstance(encoder, str) else encoder
    facts |= encoder_metadata(network) if method == "best" else {}
    index_store(folder).check_writable()
    mixture = _mixture_of(model) if model else None
    skipped: list[str] = []
    entries = [Entry(own) for own in load_documents(source, split, SkipReport(skipped.append))]
    return _write(folder, entries, facts, skipped, device, network, mixture=mixture)


def add_to_index(
    folder: str | Path, source: Collection, *, split: str = "train", device: str = "auto"
) -> Indexed:
    """Add documents. One that is there already gets the new text. Only new pictures are encoded."""
    find_cupy(device)
    earlier, facts, stored = _open(folder)
    network = matching_encoder(facts, None, "index", device) if "encoder" in facts else None
    skipped: list[str] = []
    entries = {entry.document.id: entry for entry in stored}
    id_of = {entry.document.file: name for name, entry in entries.items()}
    for document in load_documents(source, split, SkipReport(skipped.append)):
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
    return _write(folder, list(entries.values()), facts, skipped, device, network, earlier)


def remove_from_index(folder: str | Path, ids: str | Iterable[str]) -> Indexed:
    """Remove documents by id. No picture is needed."""
    earlier, facts, entries = _open(folder)
    names = dict.fromkeys([ids] if isinstance(ids, str) else map(str, ids))
    known, skipped = {entry.document.id for entry in entries}, list[str]()
    for name in (name for name in names if name not in known):
        SkipReport(skipped.append)(f"{name}: the index has no document with this id")
    left = [entry for entry in entries if entry.document.id not in names]
    if not left:
        raise NearsightError(f"That would leave nothing. Delete {folder} instead.")
    return _write(folder, left, facts, skipped, "cpu", None, earlier)


def _open(folder: str | Path) -> tuple[Path, dict[str, Any], list[Entry]]:
    shelf = index_store(folder)
    data, facts = shelf.read()
    if "pictures" not in facts:
        raise NearsightError(
            f"{folder} has format 1, which keeps only the start of each text. It can be searched; "
            "to change it, build it again."
        )
    with shelf.checked():
        return data, facts, read_entries(data)


def _shows(file: Path, entry: Entry) -> bool:
    """Whether the file holds the stored picture. One that cannot be read replaces nothing."""
    try:
        return content_id(file) == entry.content
    except UnreadableFile:
        return file == entry.document.file and entry.row >= 0


def _mixture_of(model: str | Path) -> FisherEncoder | None:
    shelf = model_store(model)
    data, facts = shelf.read()
    if facts["method"] != "paper":
        log.warning("%s has no colour mixture, so one is fitted.", model)
        return None
    with shelf.checked():
        return load_encoder(data / ENCODER)


def _surveyed(entries: list[Entry], skip: Callable[[str], object]) -> tuple[list[Entry], float]:
    """With the contents of the new pictures that can be read; and their median size."""
    places = [n for n, own in enumerate(entries) if own.document.file and own.content is None]
    result, sizes = list(entries), []
    for n, content, pixels in survey([Path(entries[n].document.file or "") for n in places], skip):
        result[places[n]] = replace(entries[places[n]], content=content)
        sizes.append(pixels)
    return result, float(np.median(sizes or [0]))


def _write(
    folder: str | Path,
    entries: list[Entry],
    facts: dict[str, Any],
    skipped: list[str],
    device: str,
    network: Encoder | None,
    earlier: Path | None = None,
    mixture: FisherEncoder | None = None,
) -> Indexed:
    pixels = 0.0
    if facts["pictures"]:
        entries, pixels = _surveyed(entries, SkipReport(skipped.append))
    shown = [entry for entry in entries if entry.content]
    n_texts = sum(any(entry.document.texts.values()) for entry in entries)
    if not n_texts and not shown:
        raise NearsightError("There is nothing to index: no picture, and no text in en, de or fr.")
    if earlier and (earlier / ENCODER).exists():
        mixture = load_encoder(earlier / ENCODER)

    code = source_digest("fisher", "search/_pictures.py")
    contents = [(entry.content, entry.row) for entry in shown]
    key = digest(contents, facts, dump_encoder(mixture) if mixture else 0, code)
    with index_store(folder).writing(key, earlier) as (work, stored_facts):
        sources = [own.row if own.row >= 0 else Path(own.document.file or "") for own in shown]
        rows = np.full(len(entries), -1)
        if shown and not (work / ENCODER).exists():
            photos = Photos([source for source in sources if isinstance(source, Path)])
            if mixture := mixture or fit_encoder(photos, pixels, facts["components"], device):
                store_encoder(work, mixture)
        if (work / ENCODER).exists():
            rows[[bool(entry.content) for entry in entries]] = range(len(shown))
            if "encoder" in facts:
                deep = Shards(work, "deep", len(shown))
                deep.store(sources, lambda own: features_of(own, network), earlier, "Features")
            Pictures(work, rows, device).store(sources, earlier)
        write_entries(work, entries, rows)
        stored_facts |= facts
    return Indexed(len(entries), n_texts, int(rows.max()) + 1, skipped)

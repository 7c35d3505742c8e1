"""Building and changing a stored search index."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from nearsight._core.checks import check_count, check_method
from nearsight._core.devices import find_cupy
from nearsight._core.errors import NearsightError
from nearsight._core.progress import OnSkip, SkipReport, ignore, log
from nearsight._core.wording import described
from nearsight._storage.artifacts import index_store, model_store
from nearsight._storage.ids import distinct_ids, report_unknown
from nearsight.datasets import Item
from nearsight.datasets.search_collections import Collection, load_documents, text_is_from_metadata
from nearsight.encoders.stored import (
    EncoderLike,
    as_encoder,
    check_can_add,
    encoder_metadata,
    is_without_pictures,
    optional_encoder,
    precision_of,
)
from nearsight.fisher import FisherEncoder
from nearsight.fisher.state import load_encoder
from nearsight.media.files import located
from nearsight.media.views import N_SAMPLES, store_html
from nearsight.search._appending import Base, open_for_appending
from nearsight.search._building import Indexed, write_index
from nearsight.search._files import Entry, StoredText, read_entries, read_text
from nearsight.search._merging import Merger, is_missing, new_entries
from nearsight.search._pictures import MIXTURE


def build_index(
    folder: str | Path,
    source: Collection,
    *,
    split: str = "train",
    method: str = "best",
    pictures: bool = True,
    model: str | Path | None = None,
    n_components: int = 256,
    encoder: EncoderLike = "siglip",
    device: str = "auto",
    force: bool = False,
    on_skip: OnSkip = ignore,
    precision: str | None = None,
) -> Indexed:
    """Make an index, as `nearsight search build` does. `Searcher` has an example.

    An interrupted call resumes where it stopped.

    Parameters
    ----------
    folder : str or Path
        Where to store the index. One that is there stays in use until the new one is complete.
    source : str, Path or iterable of Document
        A table, a dataset's folder, a folder of pictures, or the documents themselves.
    split : str, default="train"
        The split to take: "train", "tune", "test" or "all".
    method : {"best", "paper"}, default="best"
        `best` stores the features of `encoder` beside all that `paper` stores, and so serves both.
    pictures : bool, default=True
        False indexes the text alone.
    model : str, Path or None, default=None
        An annotation model of the method `paper`, whose colour mixture to use.
    n_components : int, default=256
        The number of Gaussians, if a mixture is fitted.
    encoder : str, Path, callable or Encoder, default="siglip"
        For `best`: a network, a function or a features file, as `Encoder` takes them.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute.
    force : bool, default=False
        Replace an index even if whole folders of its pictures cannot be read now. Without it, that
        is refused, since their drive may only be away.
    on_skip : callable, optional
        Called with the message for each skipped file.
    precision : {"exact", "fast"} or None, default=None
        As for `Encoder`. None is "exact", or that of an `Encoder` that is passed.

    Returns
    -------
    Indexed
    """
    metadata: dict[str, Any] = {"method": check_method(method), "pictures": pictures}
    metadata["components"] = check_count(n_components, "n_components")
    find_cupy(device)
    encoder = as_encoder(encoder, device, precision)
    network = encoder if method == "best" else None
    metadata |= encoder_metadata(network) if network else {}
    store, skip = index_store(folder), SkipReport(on_skip)
    store.check_writable()
    mixture = _mixture_of(model) if model else None
    entries = new_entries(
        load_documents(source, split, skip), text_is_from_metadata(source), network
    )
    return write_index(
        store, entries, metadata, skip, device, network, None, mixture, pictures and not force
    )


class Index:
    """A stored search index.

    `len(index)` is the number of documents, and `id in index` tells whether it has one. Adding a
    few new documents is quick at any size. Any other change writes the text index anew.

    Parameters
    ----------
    folder : str or Path
        The folder that `build_index` made.
    """

    def __init__(self, folder: str | Path) -> None:
        self._store = index_store(folder)
        self._store.read()

    def __repr__(self) -> str:
        return described("Index", self._store.folder, self.info)

    def _repr_html_(self) -> str:
        return store_html("Index", self._store.folder, self._summary)

    def _summary(self) -> dict[str, Any]:
        documents, folder = self._text().documents, self._store.folder.absolute()
        samples = documents[:: max(1, len(documents) // N_SAMPLES)][:N_SAMPLES]
        items = [
            Item(name, file and Path(located(file, relative, folder)), tuple(texts.values()))
            for name, file, relative, texts in samples
        ]
        return {"info": self.info(), "results": items}

    def __len__(self) -> int:
        return len(self._text().documents)

    def __contains__(self, document_id: str) -> bool:
        return any(document[0] == document_id for document in self._text().documents)

    def info(self) -> dict[str, Any]:
        """Describe the index.

        Returns
        -------
        dict
            Its `format`; the number of `documents`, and of those with `texts` and with `pictures`;
            its `method`; and its `encoder` and `precision`, which are None under `paper`.
        """
        metadata, stored = self._store.open(lambda folder, metadata: (metadata, read_text(folder)))
        return {
            "format": self._store.stored_version(),
            "documents": len(stored.documents),
            "texts": sum(bool(document[3]) for document in stored.documents),
            "pictures": int(stored.picture_rows.max()) + 1,
            "method": metadata["method"],
            "encoder": metadata.get("encoder"),
            "precision": precision_of(metadata),
        }

    def add(
        self,
        source: Collection,
        *,
        split: str = "train",
        encoder: EncoderLike | None = None,
        device: str = "auto",
        prune: bool = False,
        on_skip: OnSkip = ignore,
        precision: str | None = None,
    ) -> Indexed:
        """Add documents. A known one gets the new text, and only new pictures are encoded.

        A picture is known by its contents. So one that has moved keeps its id and gets its new
        path, and another picture at its old path gets none of its text.

        Parameters
        ----------
        source : str, Path or iterable of Document
            As for `build_index`.
        split : str, default="train"
            The split to take.
        encoder : str, Path, callable, Encoder or None, default=None
            It must be the index's encoder. A function must be passed again. A features file may be
            another one, with the new rows.
        device : {"auto", "cpu", "cuda", "mps"}, default="auto"
            Where to compute.
        prune : bool, default=False
            Drop the documents whose file is gone.
        on_skip : callable, optional
            Called with the message for each skipped file.
        precision : {"exact", "fast"} or None, default=None
            It must be the index's precision, which None takes.

        Returns
        -------
        Indexed
        """
        find_cupy(device)
        metadata, skip = self._store.read()[1], SkipReport(on_skip)
        self._check_changeable(metadata)
        network = optional_encoder(metadata, encoder, "index", device, precision)
        check_can_add(metadata, network, "index")
        if prune and is_without_pictures(metadata):
            raise NearsightError(
                "The index was built from a features file, so its pictures need not exist and none "
                "can be pruned. Remove documents by their ids."
            )
        from_metadata = text_is_from_metadata(source)
        new = new_entries(load_documents(source, split, skip), from_metadata, network)

        def read(folder: Path, current: dict[str, Any]) -> tuple[Path, Base | None, list[Entry]]:
            if current != metadata:
                raise NearsightError(f"Another process has just built {folder.parent}. Try again.")
            if not prune and (appending := open_for_appending(folder, new)):
                return folder, appending[0], appending[1]
            return folder, None, read_entries(folder)

        earlier, base, stored = self._store.open(read)
        entries = Merger(stored, from_metadata).merge(new)
        on_disk = [] if is_without_pictures(metadata) else entries
        missing = dict.fromkeys(entry.document.id for entry in on_disk if is_missing(entry))
        if missing and prune:
            entries = [entry for entry in entries if entry.document.id not in missing]
            if not any(entry.document.file for entry in entries):
                raise NearsightError(
                    "Every picture is missing. Is their drive away? The index is unchanged."
                )
        indexed = write_index(
            self._store, entries, metadata, skip, device, network, earlier, base=base
        )
        missing_before = base.missing() if base and not is_without_pictures(metadata) else []
        return replace(indexed, missing=[*missing_before, *missing])

    def remove(self, ids: str | Iterable[str]) -> list[str]:
        """Remove documents. An id that the index does not have is skipped, with a warning.

        Parameters
        ----------
        ids : str or iterable of str
            The ids of the documents. No picture is needed.

        Returns
        -------
        list of str
            The ids that were skipped.
        """
        return self._remove(ids)[0]

    def _remove(self, ids: str | Iterable[str]) -> tuple[list[str], Indexed]:
        (earlier, metadata, entries), removed = self._open(), dict.fromkeys(distinct_ids(ids))
        known, skip = {entry.document.id for entry in entries}, SkipReport()
        unknown = [name for name in removed if name not in known]
        report_unknown(unknown, "index", "document", skip.messages.append)
        remaining = [entry for entry in entries if entry.document.id not in removed]
        if not remaining:
            raise NearsightError(f"That would leave nothing. Delete {self._store.folder} instead.")
        return unknown, write_index(self._store, remaining, metadata, skip, "cpu", None, earlier)

    def _text(self) -> StoredText:
        return self._store.open(lambda folder, _: read_text(folder))

    def _open(self) -> tuple[Path, dict[str, Any], list[Entry]]:
        def read(
            folder: Path, metadata: dict[str, Any]
        ) -> tuple[Path, dict[str, Any], list[Entry]]:
            self._check_changeable(metadata)
            return folder, metadata, read_entries(folder)

        return self._store.open(read)

    def _check_changeable(self, metadata: dict[str, Any]) -> None:
        if "pictures" not in metadata:
            raise NearsightError(
                f"{self._store.folder} has format 1, which keeps only the start of each text. "
                "It can be searched; to change it, build it again."
            )


def add_to_index(
    folder: str | Path,
    source: Collection,
    *,
    split: str = "train",
    device: str = "auto",
    prune: bool = False,
) -> Indexed:
    """Do what `Index(folder).add` does.

    Parameters
    ----------
    folder : str or Path
        The index.
    source : str, Path or iterable of Document
        As for `build_index`.
    split : str, default="train"
        The split to take.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute.
    prune : bool, default=False
        Drop the documents whose file is gone.

    Returns
    -------
    Indexed
    """
    return Index(folder).add(source, split=split, device=device, prune=prune)


def remove_from_index(folder: str | Path, ids: str | Iterable[str]) -> Indexed:
    """Do what `Index(folder).remove` does, and return what the index then holds.

    Parameters
    ----------
    folder : str or Path
        The index.
    ids : str or iterable of str
        The ids of the documents.

    Returns
    -------
    Indexed
    """
    return Index(folder)._remove(ids)[1]


def _mixture_of(model: str | Path) -> FisherEncoder | None:
    store = model_store(model)
    folder, metadata = store.read()
    if metadata["method"] != "paper":
        log.warning("%s has no colour mixture, so one is fitted.", model)
        return None
    with store.checked():
        return load_encoder(folder / MIXTURE)

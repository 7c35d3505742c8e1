"""Building and changing a stored search index."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nearsight._core.checks import check_count, check_method
from nearsight._core.devices import find_cupy
from nearsight._core.errors import NearsightError
from nearsight._core.progress import OnSkip, SkipReport, ignore, log
from nearsight._storage.artifacts import index_store, model_store
from nearsight._storage.ids import distinct_ids, report_unknown
from nearsight.datasets.search_collections import Collection, load_documents
from nearsight.encoders import Encoder
from nearsight.encoders.stored import encoder_metadata, matching_encoder
from nearsight.fisher import FisherEncoder
from nearsight.fisher.state import load_encoder
from nearsight.search._building import Indexed, merged, write_index
from nearsight.search._files import Entry, StoredText, read_entries, read_text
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
    encoder: str | Encoder = "siglip",
    device: str = "auto",
    on_skip: OnSkip = ignore,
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
    encoder : str or Encoder, default="siglip"
        For `best`: the network.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute.
    on_skip : callable, optional
        Called with the message for each skipped file.

    Returns
    -------
    Indexed
    """
    metadata: dict[str, Any] = {"method": check_method(method), "pictures": pictures}
    metadata["components"] = check_count(n_components, "n_components")
    find_cupy(device)
    network = Encoder(encoder, device=device) if isinstance(encoder, str) else encoder
    metadata |= encoder_metadata(network) if method == "best" else {}
    store, skip = index_store(folder), SkipReport(on_skip)
    store.check_writable()
    mixture = _mixture_of(model) if model else None
    entries = [Entry(document) for document in load_documents(source, split, skip)]
    return write_index(store, entries, metadata, skip, device, network, mixture=mixture)


class Index:
    """A stored search index.

    `len(index)` is the number of documents, and `id in index` tells whether it has one. `add` and
    `remove` write the text index anew, so change many documents at a time.

    Parameters
    ----------
    folder : str or Path
        The folder that `build_index` made.
    """

    def __init__(self, folder: str | Path) -> None:
        self._store = index_store(folder)
        self._store.read()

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
            its `method`; and its `encoder`, which is None under `paper`.
        """
        metadata, stored = self._store.read()[1], self._text()
        return {
            "format": self._store.stored_version(),
            "documents": len(stored.documents),
            "texts": sum(bool(document[3]) for document in stored.documents),
            "pictures": int(stored.picture_rows.max()) + 1,
            "method": metadata["method"],
            "encoder": metadata.get("encoder"),
        }

    def add(
        self,
        source: Collection,
        *,
        split: str = "train",
        device: str = "auto",
        on_skip: OnSkip = ignore,
    ) -> Indexed:
        """Add documents. A known one gets the new text, and only new pictures are encoded.

        Parameters
        ----------
        source : str, Path or iterable of Document
            As for `build_index`.
        split : str, default="train"
            The split to take.
        device : {"auto", "cpu", "cuda"}, default="auto"
            Where to compute.
        on_skip : callable, optional
            Called with the message for each skipped file.

        Returns
        -------
        Indexed
        """
        find_cupy(device)
        (earlier, metadata, stored), skip = self._open(), SkipReport(on_skip)
        network = (
            matching_encoder(metadata, None, "index", device) if "encoder" in metadata else None
        )
        entries = merged(stored, load_documents(source, split, skip))
        return write_index(self._store, entries, metadata, skip, device, network, earlier)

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
        folder, _ = self._store.read()
        with self._store.checked():
            return read_text(folder)

    def _open(self) -> tuple[Path, dict[str, Any], list[Entry]]:
        folder, metadata = self._store.read()
        if "pictures" not in metadata:
            raise NearsightError(
                f"{self._store.folder} has format 1, which keeps only the start of each text. It "
                "can be searched; to change it, build it again."
            )
        with self._store.checked():
            return folder, metadata, read_entries(folder)


def add_to_index(
    folder: str | Path, source: Collection, *, split: str = "train", device: str = "auto"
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
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute.

    Returns
    -------
    Indexed
    """
    return Index(folder).add(source, split=split, device=device)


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

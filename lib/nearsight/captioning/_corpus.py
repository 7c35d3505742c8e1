"""Building and changing a corpus of captioned photos and clips (Du et al., section 3.1)."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight._core.progress import OnSkip, ignore, log
from nearsight._core.wording import described
from nearsight._storage.ids import distinct_ids, report_unknown
from nearsight.captioning import _cleaning
from nearsight.captioning._cleaning import Findings
from nearsight.captioning._index import N_BITS, Hasher
from nearsight.captioning._intake import Added, Intake
from nearsight.captioning._removals import Restored, undo, undoable
from nearsight.captioning._stored_hasher import (
    check_can_be_kept,
    check_size,
    chosen_bits,
    is_foreign,
)
from nearsight.captioning._tables import Tables
from nearsight.captioning.database import CorpusDatabase
from nearsight.datasets.sources import Source
from nearsight.encoders.stored import (
    EncoderLike,
    as_encoder,
    check_can_add,
    matching_encoder,
    precision_of,
)
from nearsight.media.frames import Frame, check_frame
from nearsight.media.views import N_SAMPLES, store_html


def build_corpus(
    folder: str | Path,
    source: Source,
    *,
    split: str = "train",
    encoder: EncoderLike = "resnet50",
    hasher: Hasher | str | None = None,
    bits: int = N_BITS,
    frame: Frame = "middle",
    on_skip: OnSkip = ignore,
    device: str = "auto",
    precision: str | None = None,
) -> Added:
    """Make a corpus, as `nearsight corpus build` does. `Captioner` has an example.

    Parameters
    ----------
    folder : str or Path
        Where to store it. It must not hold a corpus already.
    source : str, Path, Dataset or iterable of Item
        A table, a dataset's folder, a folder of described photos, or the items themselves.
    split : str, default="train"
        The split to take: "train", "tune", "test" or "all".
    encoder : str, Path, callable or Encoder, default="resnet50"
        A network, a function or a features file, as `Encoder` takes them.
    hasher : {"lsh", "itq", "sdh"}, transformer or None, default=None
        None takes SDH from 100 items on, and LSH below. Of an object, a copy is fitted. It may be
        an `LSH`, `ITQ` or `SDH` with your settings, or a linear transformer such as `PCA(64)`. Any
        other is refused before a file is encoded.
    bits : int, default=512
        The length of a code, a multiple of 8. A hasher object sets its own.
    frame : str or int, default="middle"
        Which frames stand for a clip, as for `Encoder.encode`.
    on_skip : callable, optional
        Called with the message for each skipped file.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute.
    precision : {"exact", "fast"} or None, default=None
        As for `Encoder`. None is "exact", or that of an `Encoder` that is passed.

    Returns
    -------
    Added
    """
    bits = chosen_bits(hasher, None if bits == N_BITS else bits, N_BITS)
    encoder = as_encoder(encoder, device, precision)
    intake = Intake(source, split, encoder, check_frame(frame), on_skip)
    if is_foreign(hasher):
        check_can_be_kept(hasher, len(intake), encoder.n_features)
    with CorpusDatabase(folder).creating(encoder, intake.frame) as tables:

        def access() -> nullcontext[Tables]:
            """Before each batch, since the network takes its memory only once it runs."""
            check_size(hasher, len(intake), encoder.n_features, bits)
            return nullcontext(tables)

        added = intake.run(access, access)
        if not added.new:
            raise NearsightError("No file could be read, so no corpus was made.")
        tables.refit(hasher, bits)
    return added


class Corpus:
    """A stored corpus. Any number of processes may read and change it at once.

    `len(corpus)` is the number of items, and `id in corpus` tells whether it has one.

    Parameters
    ----------
    folder : str or Path
        The folder that `build_corpus` made.
    """

    def __init__(self, folder: str | Path) -> None:
        self._database = CorpusDatabase(folder)
        self.info()

    def __repr__(self) -> str:
        return described("Corpus", self._database.folder, self.info)

    def _repr_html_(self) -> str:
        return store_html("Corpus", self._database.folder, self._summary)

    def _summary(self) -> dict[str, Any]:
        info = self.info()
        with self._database.reading() as tables:
            items = (
                [tables.item(slot) for slot in tables.sample(N_SAMPLES)] if info["items"] else []
            )
        return {"info": info, "results": items, "frame": info["frame"]}

    def __len__(self) -> int:
        return int(self.info()["items"])

    def __contains__(self, item_id: str) -> bool:
        with self._database.reading() as tables:
            return tables.slot_of("id", item_id) is not None

    def info(self) -> dict[str, Any]:
        """Describe the corpus.

        Returns
        -------
        dict
            Its `format`; the numbers of `items`, `clips` and `captions`; its `encoder`, `frame`,
            `hasher` and `bits`; `fitted_at`, the number of items when the hasher was fitted; and
            the `precision` of its features.
        """
        names = ("items", "clips", "captions", "encoder", "frame", "hasher", "bits", "fitted_at")
        with self._database.reading() as tables:
            info = {"format": tables.version} | {name: tables.metadata[name] for name in names}
            hasher = tables.metadata.get("foreign_hasher") or info["hasher"]
            return info | {"hasher": hasher, "precision": precision_of(tables.metadata)}

    def add(
        self,
        source: Source,
        *,
        split: str = "train",
        encoder: EncoderLike | None = None,
        frame: Frame | None = None,
        on_skip: OnSkip = ignore,
        device: str = "auto",
        precision: str | None = None,
    ) -> Added:
        """Encode and hash the files that are new. A known file gains the captions that it lacks.

        Parameters
        ----------
        source : str, Path, Dataset or iterable of Item
            As for `build_corpus`.
        split : str, default="train"
            The split to take.
        encoder : str, Path, callable, Encoder or None, default=None
            It must be the corpus's encoder. Give it if its weights have moved.
            A function must be passed again. A features file may be another one.
        frame : str, int or None, default=None
            Which frames stand for a clip. None takes the corpus's setting.
        on_skip : callable, optional
            Called with the message for each skipped file.
        device : {"auto", "cpu", "cuda", "mps"}, default="auto"
            Where to compute.
        precision : {"exact", "fast"} or None, default=None
            It must be the corpus's precision, which None takes.

        Returns
        -------
        Added
        """
        with self._database.reading() as tables:
            metadata = tables.metadata
        frame = check_frame(metadata["frame"] if frame is None else frame)
        network = matching_encoder(metadata, encoder, "corpus", device, precision)
        check_can_add(metadata, network, "corpus")
        intake = Intake(source, split, network, frame, on_skip)
        added = intake.run(self._database.reading, self._database.writing)
        info = self.info()
        if added.new and info["items"] >= 2 * info["fitted_at"]:
            log.warning(
                f"The corpus has grown from {info['fitted_at']:,} to {info['items']:,} items since "
                "its hash functions were fitted. 'nearsight corpus refit' may improve its captions."
            )
        return added

    def remove(self, ids: str | Iterable[str]) -> list[str]:
        """Remove items. An id that the corpus does not have is skipped, with a warning.

        `undo` brings them back.

        Parameters
        ----------
        ids : str or iterable of str
            The ids of the items.

        Returns
        -------
        list of str
            The ids that were skipped.
        """
        with self._database.writing() as tables:
            slots = {item_id: tables.slot_of("id", item_id) for item_id in distinct_ids(ids)}
            with undoable(tables, known := [slot for slot in slots.values() if slot is not None]):
                for slot in known:
                    tables.delete(slot)
        unknown = [item_id for item_id, slot in slots.items() if slot is None]
        report_unknown(unknown, "corpus", "item")
        return unknown

    def clean(
        self,
        *,
        remove: bool = False,
        move: bool = False,
        confirm: Callable[[str], bool] | None = None,
    ) -> Findings:
        """Find near-duplicates, and captions that do not fit their picture.

        Parameters
        ----------
        remove : bool, default=False
            Also drop those captions, merge each duplicate into its original, and fit the hasher
            again. Without it, nothing changes. `undo` reverses it.
        move : bool, default=False
            For captions that were mixed up: find each misfit a `home`, where `remove` then puts it.
        confirm : callable, optional
            Called with a description before more than a tenth of the items or captions go. Unless
            it returns True, nothing is removed and `NearsightError` is raised.

        Returns
        -------
        Findings
        """
        with self._database.writing() if remove else self._database.reading() as tables:
            findings = _cleaning.inspect(tables, move)
            if remove and (findings.duplicates or findings.misfits):
                if (
                    confirm
                    and (loss := _cleaning.large_loss(tables, findings))
                    and not confirm(loss)
                ):
                    raise NearsightError(f"{loss} That was not confirmed, so nothing was removed.")
                _cleaning.remove(tables, findings)
                tables.refit_as_before()
        return findings

    def undo(self) -> Restored:
        """Reverse the last `remove` or `clean(remove=True)`. What was added since then stays.

        The last ten can be reversed in turn. No file is needed.

        Returns
        -------
        Restored
        """
        with self._database.writing() as tables:
            return undo(tables)

    def refit(self, *, hasher: Hasher | str | None = None, bits: int | None = None) -> None:
        """Fit the hasher again, from the stored features. No file is needed.

        Parameters
        ----------
        hasher : {"lsh", "itq", "sdh"}, transformer or None, default=None
            As for `build_corpus`. None keeps the last choice, with its settings. A transformer
            other than `LSH`, `ITQ` and `SDH` must be passed again.
        bits : int or None, default=None
            The length of a code. None keeps it.
        """
        with self._database.writing() as tables:
            bits = chosen_bits(hasher, bits, tables.metadata["bits"])
            if is_foreign(hasher) and (n_items := tables.metadata["items"]):
                check_can_be_kept(hasher, n_items, tables.features(tables.sample(1)).shape[1])
            if hasher is not None:
                tables.refit(hasher, bits)
            elif name := tables.metadata.get("foreign_hasher"):
                raise NearsightError(
                    f"The corpus keeps the hash functions of {name}, but not its code. Pass it "
                    f"again, as refit(hasher={name}(...)), or choose lsh, itq or sdh."
                )
            else:
                tables.refit_as_before(bits)

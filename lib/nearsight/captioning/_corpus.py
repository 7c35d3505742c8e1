"""Building and changing a corpus of captioned photos and clips (Du et al., section 3.1)."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from nearsight._core.checks import check_bits
from nearsight._core.errors import NearsightError, choose
from nearsight._core.progress import log
from nearsight.captioning import _cleaning
from nearsight.captioning._cleaning import Findings
from nearsight.captioning._defaults import BITS
from nearsight.captioning._intake import Added, Intake
from nearsight.captioning._store import FORMAT_VERSION, Store
from nearsight.datasets.sources import Source
from nearsight.encoders import Encoder
from nearsight.encoders.stored import encoder_metadata, matching_encoder
from nearsight.hashing.catalogue import HASHERS
from nearsight.media.frames import Frame, check_frame


def build_corpus(
    folder: str | Path,
    source: Source,
    *,
    split: str = "train",
    encoder: str | Encoder = "resnet50",
    hasher: str | None = None,
    bits: int = BITS,
    frame: Frame = "middle",
) -> Added:
    """Make a corpus from a dataset's folder, a table or `Item`s. `hasher=None` picks what suits."""
    encoder = Encoder(encoder) if isinstance(encoder, str) else encoder
    _check_hasher(hasher, bits)
    intake = Intake(source, split, encoder, check_frame(frame))
    with Store(Path(folder)).creating() as tables:
        tables.facts |= encoder_metadata(encoder) | {"frame": intake.frame}
        added = intake.run(lambda: nullcontext(tables), lambda: nullcontext(tables))
        if not added.new:
            raise NearsightError("No file could be read, so no corpus was made.")
        tables.refit(hasher, int(bits))
    return added


class Corpus:
    """A stored corpus. Any number of processes may read and change it at once."""

    def __init__(self, folder: str | Path) -> None:
        self._store = Store(Path(folder))
        self.info()

    def __len__(self) -> int:
        return int(self.info()["items"])

    def info(self) -> dict[str, Any]:
        """Its format, counts and settings. `fitted_at` is its size when last fitted."""
        names = ("items", "clips", "captions", "encoder", "frame", "hasher", "bits", "fitted_at")
        with self._store.reading() as tables:
            return {"format": FORMAT_VERSION} | {name: tables.facts[name] for name in names}

    def add(
        self,
        source: Source,
        *,
        split: str = "train",
        encoder: str | Encoder | None = None,
        frame: Frame | None = None,
    ) -> Added:
        """Encode and hash the files that are new. A known file gains any captions it lacks."""
        with self._store.reading() as tables:
            facts = tables.facts
        frame = check_frame(facts["frame"] if frame is None else frame)
        intake = Intake(source, split, matching_encoder(facts, encoder), frame)
        added = intake.run(self._store.reading, self._store.writing)
        info = self.info()
        if added.new and info["items"] >= 2 * info["fitted_at"]:
            log.warning(
                f"The corpus has grown from {info['fitted_at']:,} to {info['items']:,} items since "
                "its hash functions were fitted. 'nearsight corpus refit' may improve its captions."
            )
        return added

    def remove(self, ids: str | Iterable[str]) -> list[str]:
        """Remove items by id. Returns the ids that the corpus does not have."""
        with self._store.writing() as tables:
            names = [ids] if isinstance(ids, str) else ids
            slots = {name: tables.slot_of("id", name) for name in names}
            for slot in slots.values():
                if slot is not None:
                    tables.delete(slot)
        return [name for name, slot in slots.items() if slot is None]

    def clean(self, *, remove: bool = False, move: bool = False) -> Findings:
        """Find near-duplicates, and captions that do not fit their picture.

        With `remove`, those captions go, each duplicate is merged into its original, and the hash
        functions are fitted again. Without it, nothing changes. `move` is for captions
        that were mixed up: it finds each misfit a `home`, where `remove` then puts it.
        """
        with self._store.writing() if remove else self._store.reading() as tables:
            findings = _cleaning.inspect(tables, move)
            if remove and (findings.duplicates or findings.misfits):
                _cleaning.remove(tables, findings)
                tables.refit(tables.facts["asked_hasher"], tables.facts["bits"])
        return findings

    def _holds(self, name: str) -> bool:
        with self._store.reading() as tables:
            return tables.slot_of("id", name) is not None

    def refit(self, *, hasher: str | None = None, bits: int | None = None) -> None:
        """Fit the hash functions again, from the stored features. No file is needed."""
        with self._store.writing() as tables:
            bits = tables.facts["bits"] if bits is None else bits
            _check_hasher(hasher, bits)
            tables.refit(hasher or tables.facts["asked_hasher"], int(bits))


def _check_hasher(hasher: str | None, bits: int) -> None:
    check_bits(bits)
    if hasher is not None:
        choose(HASHERS, hasher, "hasher")

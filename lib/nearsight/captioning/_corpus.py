"""Building and changing a corpus of captioned photos and clips (Du et al., section 3.1)."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from nearsight._checks import check_bits
from nearsight._errors import NearsightError, choose
from nearsight._progress import log
from nearsight.captioning._defaults import BITS
from nearsight.captioning._intake import Added, Intake
from nearsight.captioning._store import FORMAT_VERSION, Store
from nearsight.datasets._sources import Source
from nearsight.encoders import Encoder
from nearsight.hashing._catalogue import HASHERS
from nearsight.media._frames import Frame, check_frame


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
        tables.facts |= {
            "encoder": encoder.name,
            "fingerprint": encoder.fingerprint,
            "weights": encoder._weights and str(encoder._weights.absolute()),
            "frame": intake.frame,
        }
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


def matching_encoder(facts: Mapping[str, Any], encoder: str | Encoder | None) -> Encoder:
    """The corpus's own encoder. Features from any other would be meaningless to it."""
    name = facts["encoder"]
    if encoder is None or encoder == name:
        if facts["weights"] and not Path(facts["weights"]).is_file():
            raise NearsightError(
                f"The corpus was built with the weights {facts['weights']}, which are not there. "
                "Say where they are with --weights."
            )
        encoder = Encoder(name, weights=facts["weights"])
    elif isinstance(encoder, str):
        encoder = Encoder(encoder)
    if encoder.fingerprint != facts["fingerprint"]:
        other = "other weights" if encoder.name == name else encoder.name
        raise NearsightError(
            f"The corpus was built with {name} and cannot be used with {other}. Use its own "
            "encoder, or build another corpus."
        )
    return encoder

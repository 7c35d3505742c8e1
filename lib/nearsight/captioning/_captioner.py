"""Files in, captions and their evidence out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nearsight._checks import check_count
from nearsight._errors import NearsightError, choose
from nearsight._paths import expanded
from nearsight._progress import progress, skipping
from nearsight._threads import spans
from nearsight.captioning._corpus import matching_encoder
from nearsight.captioning._retriever import QUERIES_A_READ, Neighbour, Retriever
from nearsight.captioning._store import Store
from nearsight.encoders import Encoded, Encoder
from nearsight.media._files import walk
from nearsight.media._frames import Frame, check_frame

METHODS = {"paper": Retriever}
MAX_K = 1000


@dataclass(frozen=True)
class Caption:
    """A file's caption, and the evidence for it.

    `source` is the id of the item that it was written for, and `agreement` its mean BLEU-4 to the m
    candidates most like it. `runners_up` are the next best captions with other words.
    """

    file: str
    caption: str
    source: str
    agreement: float
    neighbours: list[Neighbour]
    runners_up: list[str]

    def __str__(self) -> str:
        return self.caption


class Captioner:
    """Captions pictures and clips from a stored corpus, and sees what is added to it meanwhile.

    By default `k` (neighbours) and `m` (fellows in the consensus) suit the corpus, and `frame` and
    `encoder` are those it was built with.
    """

    def __init__(
        self,
        corpus: str | Path,
        *,
        method: str = "paper",
        k: int | None = None,
        m: int | None = None,
        frame: Frame | None = None,
        encoder: str | Encoder | None = None,
    ) -> None:
        self._k = None if k is None else check_count(k, "k")
        self._m = None if m is None else check_count(m, "m")
        if self._k and self._k > MAX_K:
            raise NearsightError(f"k can be at most {MAX_K:,}, not {k:,}.")
        self._retriever = choose(METHODS, method, "method")(Store(Path(corpus)))
        self._encoder = matching_encoder(self._retriever.facts, encoder)
        self._frame = check_frame(self._retriever.facts["frame"] if frame is None else frame)

    def caption(self, file: str | Path) -> Caption:
        """Caption one file. One that cannot be read raises `NearsightError`."""
        files = [expanded(file)]
        encoded = self._encoder._encode(files, self._frame, lambda done: None)
        if encoded.skipped:
            raise NearsightError(encoded.skipped[0])
        return self._captions(files, encoded)[0]

    def caption_all(
        self,
        paths: str | Path | Iterable[str | Path],
        on_skip: Callable[[str], object] = lambda message: None,
    ) -> Iterator[Caption]:
        """Caption files and folders. A bad file is named in a warning, and to `on_skip`."""
        skip = skipping(on_skip)
        files = []
        for found in walk([paths] if isinstance(paths, str | Path) else paths):
            if isinstance(found, Path):
                files.append(found)
            else:
                skip(str(found))
        with progress(len(files), "Captioning", "files") as bar:
            for span in spans(len(files), QUERIES_A_READ):
                encoded = self._encoder._encode(files[span], self._frame, bar.update)
                bar.clear()
                for message in encoded.skipped.values():
                    skip(message)
                yield from self._captions(files[span], encoded)

    def _captions(self, files: list[Path], encoded: Encoded) -> list[Caption]:
        choices = self._retriever.choose(encoded.features, self._k, self._m)
        return [
            Caption(str(files[place]), **vars(choice))
            for place, choice in zip(encoded.kept, choices, strict=True)
        ]

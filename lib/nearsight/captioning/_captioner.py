"""Files in, captions and their evidence out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nearsight._core.checks import check_count, check_method
from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import SkipReport, progress
from nearsight._core.threads import spans
from nearsight.captioning._best import CLIP_M, BestRetriever
from nearsight.captioning._retriever import QUERIES_A_READ, Choice, Neighbour, Retriever
from nearsight.captioning._store import Store
from nearsight.encoders import Encoded, Encoder
from nearsight.encoders.stored import matching_encoder
from nearsight.media.files import is_clip, walk
from nearsight.media.frames import Frame, check_frame

MAX_K = 1000
THRESHOLD = 0.01


@dataclass(frozen=True)
class Caption:
    """A file's caption, and the evidence for it.

    `source` is the id of the item that it was written for, and `runners_up` are the next best
    captions with other words. `agreement` is its expected CIDEr under `best`, and under `paper` its
    mean BLEU-4 to the m candidates most like it.

    Only `best` gives a `confidence`, from 0 to 1. Below the threshold the caption is not
    `confident`: the corpus has nothing like this picture, and the caption is only its best guess.
    """

    file: str
    caption: str
    source: str
    agreement: float
    neighbours: list[Neighbour]
    runners_up: list[str]
    confidence: float | None = None
    confident: bool = True

    def __str__(self) -> str:
        return self.caption


@dataclass(frozen=True)
class Cue:
    """A shot's caption, and when it starts and ends, in seconds."""

    start: float
    end: float
    caption: Caption


class Captioner:
    """Captions pictures and clips from a stored corpus, and sees what is added to it meanwhile.

    `k` is the number of neighbours. `m` is that of the candidates matched with the picture under
    `best`, and of the fellows in the consensus under `paper`. By default they suit the corpus, and
    `frame` and `encoder` are those it was built with; but `best` takes `key` frames for `middle`.
    Under `best` a clip's m is 1, as the match does not help there.
    """

    def __init__(
        self,
        corpus: str | Path,
        *,
        method: str = "best",
        k: int | None = None,
        m: int | None = None,
        frame: Frame | None = None,
        encoder: str | Encoder | None = None,
        threshold: float = THRESHOLD,
    ) -> None:
        self._k = None if k is None else check_count(k, "k")
        self._m = None if m is None else check_count(m, "m")
        if self._k and self._k > MAX_K:
            raise NearsightError(f"k can be at most {MAX_K:,}, not {k:,}.")
        if not 0 <= threshold <= 1:
            raise NearsightError(f"The threshold must be from 0 to 1, not {threshold}.")
        self._threshold = threshold
        store, is_best = Store(Path(corpus)), check_method(method) == "best"
        with store.reading() as tables:
            self._encoder, usual = matching_encoder(tables.facts, encoder), tables.facts["frame"]
        self._retriever = BestRetriever(store, self._encoder) if is_best else Retriever(store)
        self._clip_m = CLIP_M if is_best else None
        usual = "key" if is_best and usual == "middle" else usual
        self._frame = check_frame(usual if frame is None else frame)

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
        skip = SkipReport(on_skip)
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

    def caption_shots(self, video: str | Path) -> Iterator[Cue]:
        """Cut a video into shots of 1 to 20 seconds, and caption each by its key frames."""
        from nearsight.media.shots import find_shots

        if not is_clip(file := expanded(video)):
            raise NearsightError(f"{file} is not a video, so it has no shots.")
        shots = find_shots(file)
        with progress(len(shots), "Captioning", "shots") as bar:
            for shot in shots:
                features = self._encoder._of_frames(shot.frames())
                (choice,) = self._retriever.choose(features, self._k, self._m or self._clip_m)
                bar.clear()
                yield Cue(float(shot.start), float(shot.end), self._caption(file, choice))
                bar.update()

    def _captions(self, files: list[Path], encoded: Encoded) -> list[Caption]:
        files, choices = [files[place] for place in encoded.kept], dict[int, Choice]()
        for of_clips, m in ((False, self._m), (True, self._m or self._clip_m)):
            rows = [row for row, file in enumerate(files) if is_clip(file) == of_clips]
            found = self._retriever.choose(encoded.features[rows], self._k, m)
            choices.update(zip(rows, found, strict=True))
        return [self._caption(file, choices[row]) for row, file in enumerate(files)]

    def _caption(self, file: Path, choice: Choice) -> Caption:
        confident = choice.confidence is None or choice.confidence >= self._threshold
        return Caption(str(file), **vars(choice), confident=confident)

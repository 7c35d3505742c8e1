"""Files in, captions and their evidence out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_array

from nearsight._core.checks import check_count, check_method, renamed
from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import OnSkip, SkipReport, ignore, progress
from nearsight._core.threads import spans
from nearsight.captioning._base import BaseCaptioner, Explanation, Neighbourhood, clip_mask
from nearsight.captioning._consensus_captioner import ConsensusCaptioner
from nearsight.captioning._results import Caption, Cue, Neighbour
from nearsight.captioning._ridge_captioner import MAX_K, RidgeCaptioner
from nearsight.captioning._stored_estimator import QUERIES_PER_READ, StoredEstimator
from nearsight.captioning.database import CorpusDatabase
from nearsight.encoders import Encoded
from nearsight.encoders.stored import EncoderLike, encode_frames, encode_quietly, matching_encoder
from nearsight.media.files import is_clip, walk
from nearsight.media.frames import Frame, check_frame
from nearsight.media.views import ResultList

MIN_CONFIDENCE = 0.01


class Captioner:
    """Caption pictures and clips from a stored corpus, as `nearsight caption` does.

    It encodes the files, and runs a `RidgeCaptioner` or a `ConsensusCaptioner` on the corpus. Items
    that are added to the corpus count at once. A pickle holds the settings and the corpus's path.

    Parameters
    ----------
    corpus : str or Path
        The folder that `build_corpus` made.
    method : {"best", "paper"}, default="best"
        `RidgeCaptioner` or `ConsensusCaptioner`, with its defaults.
    k : int or None, default=None
        The number of neighbours, at most 1,000. None keeps the estimator's.
    m : int or None, default=None
        Under `paper`, the number of other candidates that a caption is compared with. Under
        `best`, it is the old name of `n_finalists`.
    frame : str, int or None, default=None
        Which frames stand for a clip, as for `Encoder.encode`. None takes the corpus's setting,
        except that `best` takes "key" in place of "middle".
    encoder : str, Path, callable, Encoder or None, default=None
        It must be the corpus's encoder. Give it if its weights have moved.
        A function must be passed again. A features file may be another one, with the queries' rows.
    threshold : float, default=0.01
        The old name of `min_confidence`.
    n_finalists : int or None, default=None
        Under `best`, how many top candidates are matched with the picture, if the encoder reads
        text. None keeps the estimator's: 12 for a picture, and 1 for a clip.
    min_confidence : float or None, default=None
        A caption with a lower confidence is not `confident`. None means 0.01.
    estimator : RidgeCaptioner, ConsensusCaptioner or None, default=None
        An estimator with your own settings, in place of `method`. With `hasher="auto"` it uses the
        stored codes. Any other hasher is fitted in memory, and the corpus is not changed.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute.
    precision : {"exact", "fast"} or None, default=None
        For encoding the queries. None takes the corpus's precision.
    compose : bool, default=False
        Under `best`, a caption may join parts of several stored ones.

    Attributes
    ----------
    frame : str
        Which frames stand for a clip.
    min_confidence : float
        The confidence below which a caption is not `confident`.

    Examples
    --------
    >>> from PIL import Image
    >>> from nearsight.captioning import build_corpus
    >>> from nearsight.datasets import Item
    >>> for colour in ("red", "blue"):
    ...     Image.new("RGB", (64, 64), colour).save(f"{colour}.png")
    >>> items = [Item("1", "red.png", ("a red wall",)), Item("2", "blue.png", ("the sky",))]
    >>> build_corpus("my-corpus", items, encoder="resnet18").new
    2
    >>> print(Captioner("my-corpus").caption("blue.png"))
    the sky
    """

    def __init__(
        self,
        corpus: str | Path,
        *,
        method: str = "best",
        k: int | None = None,
        m: int | None = None,
        frame: Frame | None = None,
        encoder: EncoderLike | None = None,
        threshold: float = MIN_CONFIDENCE,
        n_finalists: int | None = None,
        min_confidence: float | None = None,
        estimator: BaseCaptioner | None = None,
        device: str = "auto",
        precision: str | None = None,
        compose: bool = False,
    ) -> None:
        estimator = _configured(estimator, method, k, m, n_finalists)
        if compose and not isinstance(estimator, RidgeCaptioner):
            raise NearsightError("Only the method best composes captions.")
        if compose:
            estimator.set_params(compose=True)
        self.min_confidence = renamed(
            "min_confidence", min_confidence, "threshold", threshold, MIN_CONFIDENCE
        )
        if not 0 <= self.min_confidence <= 1:
            raise NearsightError(f"The threshold must be from 0 to 1, not {self.min_confidence}.")
        database = CorpusDatabase(corpus)
        with database.reading() as tables:
            self._corpus_frame: str = tables.metadata["frame"]
            self._encoder = matching_encoder(tables.metadata, encoder, "corpus", device, precision)
            default_frame, fingerprint = tables.metadata["frame"], tables.metadata["fingerprint"]
        if isinstance(estimator, RidgeCaptioner):
            default_frame = "key" if default_frame == "middle" else default_frame
            if estimator.text_encoder is None and self._encoder.reads_text:
                estimator.set_params(text_encoder=self._encoder)
        self.frame = check_frame(default_frame if frame is None else frame)
        self._stored = StoredEstimator(database, estimator, fingerprint)

    def set_params(self, **settings: Any) -> Self:
        """Change settings of the estimator. A new k, m or number of finalists needs no new fit.

        Parameters
        ----------
        **settings
            Arguments of the estimator's constructor.

        Returns
        -------
        self
        """
        _check_k(settings.get("k"))
        self._stored.set_params(settings)
        return self

    def caption(self, file: str | Path) -> Caption:
        """Caption one picture or clip.

        Parameters
        ----------
        file : str or Path
            The file. If it cannot be read, `NearsightError` is raised.

        Returns
        -------
        Caption
        """
        files = [expanded(file)]
        encoded = encode_quietly(self._encoder, files, self.frame)
        if encoded.skipped:
            raise NearsightError(encoded.skipped[0])
        return self._caption_encoded(files, encoded)[0]

    def caption_all(
        self, paths: str | Path | Iterable[str | Path], on_skip: OnSkip = ignore
    ) -> Iterator[Caption]:
        """Caption files and folders. A file that cannot be read is skipped, with a warning.

        Parameters
        ----------
        paths : str, Path or iterable of those
            Pictures, clips, and folders of them.
        on_skip : callable, optional
            Called with the message for each skipped file.

        Yields
        ------
        Caption
        """
        skip, files = SkipReport(on_skip), []
        for found in walk([paths] if isinstance(paths, str | Path) else paths):
            if isinstance(found, Path):
                files.append(found)
            else:
                skip(str(found))
        with progress(len(files), "Captioning", "files") as bar:
            for span in spans(len(files), QUERIES_PER_READ):
                encoded = encode_quietly(self._encoder, files[span], self.frame, bar.update)
                bar.clear()
                for message in encoded.skipped.values():
                    skip(message)
                yield from self._caption_encoded(files[span], encoded)

    def contact_sheet(self, paths: str | Path | Iterable[str | Path]) -> list[Caption]:
        """Caption files and folders, for a notebook to show as `nearsight caption --html` does.

        Parameters
        ----------
        paths : str, Path or iterable of those
            Pictures, clips, and folders of them.

        Returns
        -------
        list of Caption
            As a cell's value, it shows the first 20 with their evidence, and the skipped files.
        """
        skipped: list[str] = []
        return ResultList(self.caption_all(paths, skipped.append), "captions", skipped=skipped)

    def caption_shots(self, video: str | Path) -> Iterator[Cue]:
        """Cut a video into shots of 1 to 20 seconds, and caption each by its key frames.

        Parameters
        ----------
        video : str or Path
            The file.

        Yields
        ------
        Cue
        """
        from nearsight.media.shots import find_shots

        if not is_clip(file := expanded(video)):
            raise NearsightError(f"{file} is not a video, so it has no shots.")
        shots = find_shots(file)
        with progress(len(shots), "Captioning", "shots") as bar:
            for shot in shots:
                features = encode_frames(self._encoder, shot.frames())
                (caption,) = self._captions([str(file)], features, True)
                duration = shot.video_duration or 1
                span = float(shot.start / duration), float(shot.end / duration)
                caption = replace(caption, frame="key", shot=span)
                bar.clear()
                yield Cue(float(shot.start), float(shot.end), caption)
                bar.update()

    def caption_features(self, X: ArrayLike, *, clips: ArrayLike = False) -> list[Caption]:
        """Caption queries that are encoded already.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Features from the corpus's encoder.
        clips : bool or array-like of shape (n_queries,), default=False
            Which queries are clips.

        Returns
        -------
        list of n_queries Caption
            Their `file` is empty.
        """
        queries = check_array(X, dtype=np.float32, ensure_min_samples=0)
        return ResultList(self._captions([""] * len(queries), queries, clips), "captions")

    def _caption_encoded(self, files: list[Path], encoded: Encoded) -> list[Caption]:
        files = [files[position] for position in encoded.kept]
        return self._captions(list(map(str, files)), encoded.features, list(map(is_clip, files)))

    def _captions(self, files: list[str], queries: np.ndarray, clips: ArrayLike) -> list[Caption]:
        results = self._stored.explain(queries, clip_mask(clips, len(queries)))
        return [self._named(file, *result) for file, result in zip(files, results, strict=True)]

    def _named(self, file: str, explanation: Explanation, near: Neighbourhood) -> Caption:
        """The explanation, with ids and files in place of slots."""
        entries, confidence = (
            dict(zip(near.slots, near.entries, strict=True)),
            explanation.confidence,
        )
        weights: list[float | None] = [None] * len(entries)
        if explanation.weights is not None:
            weights = [round(weight, 4) for weight in explanation.weights.tolist()]
        slots, distances = explanation.neighbours.tolist(), explanation.distances.tolist()
        assert explanation.support is not None and explanation.closest_captions is not None
        supports, texts = explanation.support.tolist(), explanation.closest_captions
        return Caption(
            file=file,
            caption=explanation.caption,
            source=entries[explanation.source].id,
            agreement=explanation.agreement,
            neighbours=[
                Neighbour(entries[slot].id, entries[slot].file, distance, weight, support, text)
                for slot, distance, weight, support, text in zip(
                    slots, distances, weights, supports, texts, strict=True
                )
            ],
            runners_up=explanation.runners_up,
            confidence=confidence,
            confident=confidence is None or confidence >= self.min_confidence,
            frame=self.frame,
            corpus_frame=self._corpus_frame,
            parts=explanation.parts
            and [replace(part, source=entries[int(part.source)].id) for part in explanation.parts],
        )


def _check_k(k: int | None) -> None:
    if k is not None and check_count(k, "k") > MAX_K:
        raise NearsightError(f"k can be at most {MAX_K:,}, not {k:,}.")


def _configured(
    estimator: BaseCaptioner | None,
    method: str,
    k: int | None,
    m: int | None,
    n_finalists: int | None,
) -> BaseCaptioner:
    """A copy of the estimator, or else that of the method, with the settings that are given."""
    default = RidgeCaptioner() if check_method(method) == "best" else ConsensusCaptioner()
    if not isinstance(estimator, BaseCaptioner | None):
        raise NearsightError(
            f"estimator must be a RidgeCaptioner or a ConsensusCaptioner, not {estimator!r}."
        )
    configured: BaseCaptioner = default if estimator is None else clone(estimator)
    _check_k(k)
    settings = {"k": k, "m": m if m is None else check_count(m, "m")}
    if isinstance(configured, RidgeCaptioner):
        n_finalists = renamed("n_finalists", n_finalists, "m", m, None)
        settings = {"k": k, "n_finalists": n_finalists, "n_clip_finalists": n_finalists}
    elif n_finalists is not None:
        raise NearsightError("Only the method best has finalists. The method paper takes m.")
    configured.set_params(**{name: value for name, value in settings.items() if value is not None})
    configured._check_settings()
    return configured

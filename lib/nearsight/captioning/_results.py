"""What a stored corpus answers: captions with the ids and files behind them."""

from dataclasses import dataclass, field

from nearsight._core.wording import counted, shortened
from nearsight.captioning._base import Part
from nearsight.media.views import cell_html


@dataclass(frozen=True)
class Neighbour:
    """An item of the corpus that is near the query.

    Attributes
    ----------
    id : str
        The item's id.
    file : str
        Its file, which may no longer exist.
    distance : int
        The Hamming distance between its code and the query's. Under exact search it is 1 − cosine.
    weight : float or None
        The kernel ridge weight of this neighbour. Only the method `best` gives it.
    support : float
        What its captions add to the chosen caption's `agreement`.
    caption : str
        Of its captions, the one most like the chosen caption.
    """

    id: str
    file: str
    distance: int
    weight: float | None = None
    support: float = field(default=0.0, compare=False)
    caption: str = field(default="", compare=False)


@dataclass(frozen=True)
class Caption:
    """A file's caption, and the evidence for it. `str` gives the caption alone.

    In a notebook it shows the file, the source, and the neighbours that support the caption most.

    Attributes
    ----------
    file : str
        The file that was captioned.
    caption : str
        The chosen caption.
    source : str
        The id of the item that the caption was written for.
    agreement : float
        Under `best`, the caption's expected CIDEr. Under `paper`, its mean BLEU-4 to the m
        candidates most like it.
    neighbours : list of Neighbour
        The items whose captions were the candidates, nearest first.
    runners_up : list of str
        The next best captions. Each has other words than the ones before it.
    confidence : float or None
        The share of the corpus's items that lie further from their neighbours than this file does.
        Only `best` gives it. It is not the probability that the caption is right.
    confident : bool
        False if the confidence is below `min_confidence`. The corpus then has nothing like this
        file, and the caption is only a guess.
    frame : str
        Which frames stood for the file, if it is a clip.
    corpus_frame : str
        The corpus's setting for the frames of its clips.
    shot : tuple of two floats, or None
        For one shot of a video: its start and end, as shares of the video's duration.
    parts : list of Part or None
        With `compose`, the parts of the caption in order. `source` is then that of the longest.
    """

    file: str
    caption: str
    source: str
    agreement: float
    neighbours: list[Neighbour]
    runners_up: list[str]
    confidence: float | None = None
    confident: bool = True
    frame: str = field(default="middle", compare=False)
    corpus_frame: str = field(default="middle", compare=False)
    shot: tuple[float, float] | None = field(default=None, compare=False)
    parts: list[Part] | None = None

    def __str__(self) -> str:
        return self.caption

    def __repr__(self) -> str:
        details = [f"from {shortened(self.source)!r}", counted(len(self.neighbours), "neighbour")]
        if self.confidence is not None:
            details.append(f"confidence {self.confidence:.2f}")
        if not self.confident:
            details.append("only a guess")
        subject = f" of {self.file!r}" if self.file else ""
        return f"<Caption{subject}: {shortened(self.caption)!r}, {', '.join(details)}>"

    def _repr_html_(self) -> str:
        return cell_html("captions", [self])


@dataclass(frozen=True)
class Cue:
    """The caption of one shot of a video.

    Attributes
    ----------
    start : float
        When the shot starts, in seconds.
    end : float
        When it ends.
    caption : Caption
        Its caption.
    """

    start: float
    end: float
    caption: Caption

    def _repr_html_(self) -> str:
        label = f"{self.caption.file}, from {self.start:.1f} to {self.end:.1f} s"
        return cell_html("captions", [self.caption], label=label)

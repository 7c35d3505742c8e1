"""What a stored corpus answers: captions with the ids and files behind them."""

from dataclasses import dataclass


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
    """

    id: str
    file: str
    distance: int
    weight: float | None = None


@dataclass(frozen=True)
class Caption:
    """A file's caption, and the evidence for it. `str` gives the caption alone.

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
        Only `best` gives it.
    confident : bool
        False if the confidence is below `min_confidence`. The corpus then has nothing like this
        file, and the caption is only a guess.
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

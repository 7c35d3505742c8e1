"""What one way of captioning achieved on a test split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearsight.metrics import CaptionScores
from nearsight.metrics.java import NO_JAVA, has_java
from nearsight.metrics.meteor import aligner
from nearsight.study.report.claims import interval_text


@dataclass(frozen=True)
class Outcome:
    """The scores of each seed, and the first seed's captions and neighbours."""

    scores: list[CaptionScores]
    captions: list[str]
    neighbours: np.ndarray | None = None
    k: int | None = None
    m: int | None = None

    @property
    def cider(self) -> np.ndarray:
        """Each item's CIDEr, averaged over the seeds."""
        return np.mean([scores.cider for scores in self.scores], axis=0)

    def row(self) -> dict[str, object]:
        seeds = pd.DataFrame(scores.overall for scores in self.scores)
        spread = {"95% interval": interval_text(self.cider), "SD over seeds": seeds["CIDEr"].std()}
        return {"k": self.k, "m": self.m, **seeds.mean(), **spread}


def prepare_to_score() -> None:
    """METEOR takes ten seconds to load. Call this early, unless something is timed then."""
    aligner.prepare()


def scores_caption(subject: str, n_seeds: int) -> str:
    """The caption of a table of `Outcome.row`s."""
    spread = f"Means over {n_seeds} seeds; the interval and the SD are CIDEr's."
    return f"{subject} {spread} {'' if has_java() else NO_JAVA}".strip()

"""An ablation: steps that each add one thing to the step before."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nearsight.study.report.claims import Ratio, gain_text, interval_text

PAPER = "the paper's method"


@dataclass(frozen=True)
class Step:
    """`scores` has one for each test case. `columns` are what else its row shows."""

    name: str
    scores: np.ndarray
    columns: dict[str, object] = field(default_factory=dict)
    is_kept: bool = True


def table(steps: Sequence[Step], measure: str) -> pd.DataFrame:
    """A gain is over the last step that was kept, on the same cases."""
    rows, before = [], None
    for step in steps:
        gain = "" if before is None else gain_text(step.scores - before.scores)
        interval = interval_text(step.scores)
        name = step.name + " (not kept)" * (not step.is_kept)
        row = {"step": name, measure: step.scores.mean(), "95% interval": interval, "gain": gain}
        rows.append(row | step.columns)
        before = step if step.is_kept else before
    return pd.DataFrame(rows)


def first_and_best(steps: Sequence[Step]) -> tuple[Step, Step]:
    """The paper's method, and the best."""
    return steps[0], [step for step in steps if step.is_kept][-1]


def best_over_paper(dataset: str, measure: str, steps: Sequence[Step]) -> Ratio:
    paper, best = first_and_best(steps)
    return Ratio(dataset, f"{measure}, best ÷ paper", best.scores, paper.scores)


def summary(task: str, dataset: str, measure: str, steps: Sequence[Step]) -> str:
    paper, best = (step.scores.mean() for step in first_and_best(steps))
    return f"{task}: {measure} on {dataset} goes from {paper:.3f} to {best:.3f}."

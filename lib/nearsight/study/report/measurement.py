"""One comparison with a peer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nearsight.study.report.environment import hardware

SCALES = {"s": 1, "ms": 1e3, "MiB": 2**-20}  # from seconds and bytes


@dataclass(frozen=True)
class Measurement:
    """Medians over rounds. `ratio` is the peer's figure over ours, so above 1 is good."""

    case: str
    peer: str
    unit: str
    ours: float
    theirs: float
    ratio: float
    lowest: float
    highest: float
    agrees: bool | None  # whether both gave the same answer; None where they do different jobs
    hardware: str = field(default_factory=lambda: hardware()["cpu"])

    @classmethod
    def of(
        cls,
        case: str,
        peer: str,
        unit: str,
        ours: ArrayLike,
        theirs: ArrayLike,
        agrees: bool | None = None,
    ) -> Self:
        ratios = np.divide(theirs, ours)
        medians = (float(np.median(np.asarray(values)) * SCALES[unit]) for values in (ours, theirs))
        spread = (float(summary(ratios)) for summary in (np.median, np.min, np.max))
        return cls(case, peer, unit, *medians, *spread, agrees)  # type: ignore[call-arg, arg-type]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe(measurements: Sequence[Measurement]) -> tuple[list[str], list[list[str]]]:
    """Column names and rows, for people."""
    rows = [
        [
            result.case,
            f"{_figure(result.ours)} {result.unit}",
            result.peer,
            f"{_figure(result.theirs)} {result.unit}",
            f"{_figure(result.ratio)}×"
            + f" ({_figure(result.lowest)}–{_figure(result.highest)})"
            * (result.lowest < result.highest),
            {True: "yes", False: "NO", None: "–"}[result.agrees],
        ]
        for result in measurements
    ]
    return ["Case", "Ours", "Peer", "Theirs", "Ratio", "Same answer"], rows

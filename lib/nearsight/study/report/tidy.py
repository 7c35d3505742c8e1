"""A table in tidy form: a row for each number, with its interval and the run's settings."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nearsight.study.report.cells import Interval

# Columns of numbers that say which case a row is about, and are not results.
KEYS = frozenset(
    {"k", "m", "bits", "C", "N", "K", "D", "items", "batch", "cut-off", "cosine"}
    | {"seed", "ordering", "step", "iteration", "round", "topic"}
)
NUMBERS = ["value", "low", "high"]


def tidy_table(
    table: pd.DataFrame, settings: Mapping[str, Any], keys: Collection[str] = ()
) -> pd.DataFrame:
    """The columns are the labels, `measure`, `value`, `low`, `high`, `row` and the settings.

    Text columns, `KEYS` and `keys` are labels. Every other column is a measure. A table that has a
    `value` column is tidy already. `row` is the position in `table`, which tells repeats apart.
    """
    table = table.reset_index(drop=True).rename(columns=str)
    if "value" in table:
        numbers = table.reindex(columns=NUMBERS)
        labels = table.drop(columns=NUMBERS, errors="ignore")
    else:
        results = [name for name in table if name not in {*KEYS, *keys} and _is_result(table[name])]
        numbers, labels = _stacked_measures(table[results]), table.drop(columns=results)
    numbers = numbers.astype(dict.fromkeys(NUMBERS, float)).assign(row=numbers.index)
    labels = labels.rename(columns={name: f"{name}_label" for name in numbers})
    tidy = labels.join(numbers, how="right").reset_index(drop=True)
    for name, value in settings.items():
        tidy[f"run_{name}" if name in tidy else name] = value
    return tidy


def _is_blank(cell: object) -> bool:
    return cell == "" if isinstance(cell, str) else pd.isna(cell) is True


def _is_result(column: pd.Series) -> bool:
    return all(
        _is_blank(cell) or (isinstance(cell, Real | Interval) and not isinstance(cell, bool))
        for cell in column.tolist()
    )


def _numbers(cell: Any) -> tuple[float, float, float]:
    if isinstance(cell, Interval):
        return cell.value, cell.low, cell.high
    return np.nan if _is_blank(cell) else float(cell), np.nan, np.nan


def _stacked_measures(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell that has a value, indexed by the cell's row."""
    measures: dict[str, np.ndarray] = {}  # each of shape (rows, 3)
    for name, column in results.items():
        numbers = np.array([_numbers(cell) for cell in column.tolist()]).reshape(-1, 3)
        is_range = any(isinstance(cell, Interval) and not cell.shows_value for cell in column)
        if is_range and (measure := _measure_of(name, numbers[:, 0], measures)):
            measures[measure][:, 1:] = numbers[:, 1:]
        else:
            measures[name.removesuffix(" (95%)")] = numbers
    rows = [
        (row, name, *numbers[row])
        for row in range(len(results))
        for name, numbers in measures.items()
        if not np.isnan(numbers[row, 0])
    ]
    return pd.DataFrame(rows, columns=["row", "measure", *NUMBERS]).set_index("row")


def _measure_of(heading: str, values: np.ndarray, measures: Mapping[str, np.ndarray]) -> str:
    """The earlier column that a column of bare intervals belongs to: the one with the same values.

    If several have them, it is the one that the heading ends with, or else the nearest.
    """
    given = ~np.isnan(values)
    equal = [
        name
        for name, numbers in reversed(list(measures.items()))
        if np.allclose(numbers[given, 0], values[given])
    ]
    return max(equal, key=heading.endswith, default="")

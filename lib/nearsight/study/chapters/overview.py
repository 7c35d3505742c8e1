"""The tables and examples of the opening chapter."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nearsight.datasets import Dataset
from nearsight.encoders import Encoder
from nearsight.study.report import environment
from nearsight.study.report.gallery import Row, picture_of, strip
from nearsight.study.splits import SPLITS, Part


def sizes(datasets: Sequence[Dataset]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "dataset": dataset.name,
            **{split: len(dataset.split(split)) for split in SPLITS},
            "captions": sum(len(item.captions) for item in dataset.split("all")),
            "labels": len({label for item in dataset.split("all") for label in item.labels}),
        }
        for dataset in datasets
    )


def examples(
    corpus: Part, queries: Part, neighbours: np.ndarray, captions: Sequence[str]
) -> list[Row]:
    return [
        Row(
            picture_of(item),
            {"Chosen": caption, "Reference": item.captions[0]},
            {"Nearest": strip([corpus.items[i] for i in ids])},
        )
        for item, ids, caption in zip(queries.items, neighbours, captions, strict=True)
    ]


def setup() -> pd.DataFrame:
    details = environment.hardware() | environment.versions()
    return pd.DataFrame(details.items(), columns=["part", "version"])


def finding(datasets: Sequence[Dataset], encoder: Encoder) -> str:
    used = " and ".join(
        f"{dataset.name} ({len(dataset.split('all')):,} pictures)" for dataset in datasets
    )
    return f"This run uses {used}, with {encoder.n_features:,} features from {encoder.name}."

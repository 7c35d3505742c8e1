"""How good the neighbours that hashing finds are (Du et al., section 4.3)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.preprocessing import MultiLabelBinarizer

from nearsight._core.progress import progress
from nearsight.metrics.ranking import average_precision, recall
from nearsight.study.methods import DEPTH, HASHER_NAMES, NN, Method, nearest
from nearsight.study.report import style
from nearsight.study.report.gallery import Row, picture_of, strip
from nearsight.study.splits import Splits

RECALL, LABEL_MAP = f"recall of NN's top 10 in the top {DEPTH}", f"label mAP at {DEPTH}"


def _neighbours(method: Method, photos: Splits, seed: int) -> np.ndarray:
    return nearest(method, photos.train, [photos.tune, photos.test], seed)[1]


def neighbour_gallery(photos: Splits, bits: int, seed: int, n_queries: int = 3) -> list[Row]:
    """Fig. 4: the five nearest training pictures by each method, for test pictures drawn by lot."""
    methods = [NN, *(Method(name, bits) for name in HASHER_NAMES)]
    found = {str(method): _neighbours(method, photos, seed)[:, :5] for method in methods}
    return [
        Row(
            picture_of(photos.test.items[query]),
            {"Query": photos.test.items[query].captions[0]},
            {
                name: strip([photos.train.items[i] for i in ids[query]])
                for name, ids in found.items()
            },
        )
        for query in np.random.default_rng(seed).permutation(len(photos.test))[:n_queries]
    ]


def label_precision(photos: Splits, neighbours: np.ndarray) -> float:
    """mAP, counting neighbours that share a label with the query. NaN without labels."""
    binarizer = MultiLabelBinarizer()
    labels = binarizer.fit_transform(item.labels for item in photos.train.items + photos.test.items)
    stored, asked = np.split(labels.astype(bool), [len(photos.train)])
    if not asked.any():
        return np.nan
    relevant = np.array(
        [(stored[ids] & own).any(axis=1) for ids, own in zip(neighbours, asked, strict=True)]
    )
    return float(average_precision(relevant[asked.any(axis=1)]).mean())


def quality(datasets: Sequence[Splits], most_bits: int, seed: int) -> pd.DataFrame:
    """Recall and label mAP of the test pictures' neighbours, from 16 bits up."""
    lengths = sorted({most_bits, *(2**power for power in range(4, most_bits.bit_length()))})
    methods = [NN, *(Method(name, bits) for name in HASHER_NAMES for bits in lengths)]
    rows = []
    with progress(len(datasets) * len(methods), "Hashing", "methods") as bar:
        for photos in datasets:
            true = _neighbours(NN, photos, seed)[:, :10]
            for method in methods:
                found = _neighbours(method, photos, seed)
                scores = {
                    RECALL: recall(found, true).mean(),
                    LABEL_MAP: label_precision(photos, found),
                }
                rows.append(
                    {"dataset": photos.name, "method": method.family, "bits": method.bits} | scores
                )
                bar.update()
    return pd.DataFrame(rows)


@style.styled
def plot_quality(table: pd.DataFrame) -> Figure:
    shown = [
        (dataset, own, measure)
        for measure in (RECALL, LABEL_MAP)
        for dataset, own in table.groupby("dataset", sort=False)
        if own[measure].notna().any()
    ]
    figure, (row,) = style.panels(1, len(shown))
    for axes, (dataset, own, measure) in zip(row, shown, strict=True):
        for name, runs in own.groupby("method", sort=False):
            if name != "NN":
                axes.plot(runs["bits"], runs[measure], label=name, **style.LOOKS[name])
            elif measure == LABEL_MAP:
                axes.axhline(runs[measure].item(), color=style.BLACK, linestyle="--", label=name)
        axes.set(title=dataset, xlabel="bits", ylabel=measure)
        style.log_ticks(axes, own["bits"][own["bits"] > 0])
    style.shared_legend(figure)
    return figure


def finding(table: pd.DataFrame) -> str:
    """What the longest codes recall, on the first dataset."""
    own = table[(table["dataset"] == table["dataset"][0]) & (table["bits"] == table["bits"].max())]
    recalls = ", ".join(f"{row['method']} {row[RECALL]:.0%}" for _, row in own.iterrows())
    return (
        f"On {table['dataset'][0]} at {table['bits'].max()} bits, the first {DEPTH} results hold "
        f"this share of the ten true neighbours: {recalls}."
    )

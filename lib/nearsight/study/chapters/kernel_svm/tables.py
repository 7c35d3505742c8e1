"""The tables, examples and claims of the chapter."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nearsight.media.photos import load_photo
from nearsight.metrics import annotation_scores
from nearsight.metrics.annotation import by_concept, example_f
from nearsight.study.chapters.kernel_svm.measuring import Measured
from nearsight.study.chapters.kernel_svm.runs import (
    BEST,
    BYTES,
    FLOATS,
    LINEAR,
    TABLE_1,
    TEXT,
    Run,
    kernel_names,
)
from nearsight.study.report.cells import Interval
from nearsight.study.report.claims import Ratio, mean_interval
from nearsight.study.report.gallery import Row, picture_of
from nearsight.study.report.recorder import Recorder
from nearsight.study.timing import race

Runs = Mapping[str, Run]
PAPER = dict(zip(TABLE_1, (0.439, 0.420, 0.370, 0.367, 0.346), strict=True))
RULE_NAMES = {"f": "by best F", "frequency": "by frequency"}


def precisions(data: Measured, run: Run) -> np.ndarray:
    """The AP of each concept that can be ranked."""
    values = by_concept(data.test_truth, run.scores)
    return values[~np.isnan(values)]


def relatedness(data: Measured) -> np.ndarray:
    """The cosine between two concepts' sets of training photos."""
    columns = data.train_truth.astype(float)
    columns /= np.linalg.norm(columns, axis=0).clip(1)
    return columns.T @ columns


def table_1(data: Measured, runs: Runs) -> pd.DataFrame:
    rows = []
    for name in TABLE_1:
        scores = annotation_scores(data.test_truth, runs[name].scores)
        del scores["R-precision"]
        paper = {"the paper's interpolated MAP": PAPER.get(name)}
        rows.append({"kernels": name, "C": int(runs[name].C)} | scores | paper)
    return pd.DataFrame(rows)


def maps(data: Measured, runs: Runs, names: list[str], title: str) -> pd.DataFrame:
    """With the paired interval of each one's difference from the first."""
    first, rows = precisions(data, runs[names[0]]), list[dict[str, object]]()
    for name in names:
        values = precisions(data, runs[name])
        gains = values - first
        interval = Interval(gains.mean(), *mean_interval(gains), "{low:+.4f} to {high:+.4f}")
        rows.append(
            {title: name, "MAP": values.mean(), "less the first (95%)": interval if rows else ""}
        )
    return pd.DataFrame(rows)


def single_kernels(data: Measured, runs: Runs) -> pd.DataFrame:
    table = maps(data, runs, kernel_names(data), "kernel").iloc[:, :2]
    table["mean weight"] = runs[BEST].weights.mean(axis=1)
    table.loc[len(table)] = ["chance", data.test_truth.mean(), np.nan]
    return table


def kernel_forms(data: Measured, runs: Runs) -> pd.DataFrame:
    return maps(data, runs, [FLOATS, BYTES, LINEAR], "the two whole-picture vectors as")


def thresholds(data: Measured, runs: Runs) -> pd.DataFrame:
    rows = []
    for name in (BEST, "visual, weighted", TEXT):
        scores = annotation_scores(data.test_truth, runs[name].scores, None, relatedness(data))
        labels = runs[name].labels
        f = {
            f"F, {RULE_NAMES[rule]}": example_f(data.test_truth, labels[rule]).mean()
            for rule in RULE_NAMES
        }
        counts = {
            f"labels a photo, {RULE_NAMES[rule]}": labels[rule].sum(axis=1).mean()
            for rule in RULE_NAMES
        }
        ranked = {key: value for key, value in scores.items() if "R-precision" in key}
        rows.append({"kernels": name} | f | counts | ranked)
    return pd.DataFrame(rows)


def vector_megabytes(data: Measured) -> float:
    """What a model stores of the training photos: nine vectors of each kind, a byte an entry."""
    n_entries = sum(9 * 2 * encoder.gmm_.means_.size for encoder in data.fisher.encoders_)
    return len(data.train) * n_entries / 1e6


def costs(data: Measured) -> pd.DataFrame:
    pictures, fisher = [load_photo(data.test[0].file)], data.fisher
    vectors = fisher.encode(pictures)
    stages = {
        "encode": lambda: fisher.encode(pictures),
        "compare": lambda: fisher.distances(*vectors),
    }
    times = {f"ms to {name} one photo": 1e3 * np.median(s) for name, s in race(stages, 3).items()}
    sizes = {"training photos": len(data.train), "their vectors, MB": vector_megabytes(data)}
    return pd.DataFrame([sizes | times])


def examples(data: Measured, runs: Runs, seed: int, n: int = 6) -> list[Row]:
    def names(marks: np.ndarray) -> str:
        return ", ".join(np.array(data.concepts)[marks]) or "none"

    return [
        Row(
            picture_of(data.test[i]),
            {
                "Tags": ", ".join(data.test[i].tags[:10]) or "none",
                "Truth": names(data.test_truth[i]),
                "From pixels": names(runs["visual, weighted"].labels["f"][i]),
                "With tags": names(runs[BEST].labels["f"][i]),
            },
        )
        for i in np.random.default_rng(seed).permutation(len(data.test))[:n]
    ]


def save(recorder: Recorder, data: Measured, runs: Runs) -> None:
    scores = {(name, 0): by_concept(data.test_truth, run.scores) for name, run in runs.items()}
    recorder.item_scores(data.name, data.concepts, "AP", scores)


def map_ratio(data: Measured, runs: Runs, ours: str, other: str) -> Ratio:
    pair = (precisions(data, runs[name]) for name in (ours, other))
    return Ratio(data.name, f"MAP, {ours} ÷ {other}", *pair)


def finding(data: Measured, runs: Runs) -> str:
    score = {name: precisions(data, run).mean() for name, run in runs.items()}
    gains = [score[f"{k}, weighted"] - score[f"{k}, averaged"] for k in ("visual + text", "visual")]
    return (
        f"On {data.name} ({len(data.train):,} training and {len(data.test):,} test photos, "
        f"{len(data.concepts)} concepts), plain MAP is {score['visual, weighted']:.3f} from "
        f"pixels, {score[TEXT]:.3f} from tags and {score[BEST]:.3f} from both. Weighting the "
        f"kernels changes it by {gains[0]:+.3f} with text and {gains[1]:+.3f} without."
    )

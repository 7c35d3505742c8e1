"""Annotation with a network's features as further kernels."""

import numpy as np

from nearsight.annotation import FeatureKernels
from nearsight.encoders import Encoder
from nearsight.encoders.stored import features_of
from nearsight.media.photos import load_photo
from nearsight.study.chapters.beyond_the_papers.ablation import PAPER, Step
from nearsight.study.chapters.beyond_the_papers.costs import ms_per_item, picture_ms
from nearsight.study.chapters.kernel_svm.measuring import Kernels, Measured
from nearsight.study.chapters.kernel_svm.runs import run
from nearsight.study.chapters.kernel_svm.tables import precisions, vector_megabytes


def ablate(data: Measured, encoder: Encoder, seed: int) -> list[Step]:
    files = [item.file for item in data.train + data.test]
    train, test = np.split(features_of(files, encoder), [len(data.train)])
    feature_kernels, picture = FeatureKernels(), load_photo(data.test[0].file)
    deep = Kernels(
        list(feature_kernels.fit_transform(train)), list(feature_kernels.transform(test))
    )
    costs = {
        "ms a photo": {
            "fisher": ms_per_item(lambda: data.fisher.transform([picture])),
            "deep": picture_ms(encoder) + ms_per_item(lambda: feature_kernels.transform(test[:1])),
        },
        "model, MB": {"fisher": vector_megabytes(data), "deep": train.nbytes / 1e6},
    }

    def step(name: str, kernels: Kernels, *parts: str, tags: bool = True) -> Step:
        columns = {title: sum(cost[part] for part in parts) for title, cost in costs.items()}
        scores = precisions(data, run(data, kernels, seed, tags))
        return Step(name, scores, dict(columns), is_kept=tags)

    return [
        step(PAPER, data.visual, "fisher"),
        step(f"{encoder.name} kernels too", data.visual.joined(deep), "fisher", "deep"),
        step("without the Fisher kernels", deep, "deep"),
        step("without the tags too", deep, "deep", tags=False),
    ]

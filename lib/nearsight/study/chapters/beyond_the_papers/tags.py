"""Annotation with a network's features as further kernels."""

from collections.abc import Sequence

import numpy as np

from nearsight._storage.cache import Cache, source_digest
from nearsight._storage.fingerprint import digest
from nearsight.annotation import KernelWeightedSVM
from nearsight.annotation._deep import Deep
from nearsight.encoders import Encoder
from nearsight.encoders.stored import features_of
from nearsight.media.photos import load_photo
from nearsight.metrics.annotation import by_concept
from nearsight.study.chapters.beyond_the_papers.costs import ms_each, picture_ms
from nearsight.study.chapters.beyond_the_papers.ladder import PAPER, Step
from nearsight.study.chapters.kernel_svm.measuring import Measured


def ablate(data: Measured, encoder: Encoder, seed: int) -> list[Step]:
    n, features = (
        len(data.train),
        features_of([own.file for own in data.train + data.test], encoder),
    )
    deep, (*fisher, tags) = Deep(features[:n]), data.distances
    distances = list(np.concatenate([deep.distances(), deep.distances(features[n:])], axis=1))
    picture = load_photo(data.test[0].file)
    ms = {
        "fisher": ms_each(lambda: data.visual.distances(data.visual.shard([picture]))),
        "deep": picture_ms(encoder) + ms_each(lambda: deep.distances(features[:1])),
    }
    megabytes = {
        "fisher": n * sum(own.nbytes for own in data.visual.shard([picture])) / 1e6,
        "deep": features[:n].nbytes / 1e6,
    }

    def step(name: str, kernels: Sequence[np.ndarray], *parts: str, is_kept: bool = True) -> Step:
        def compute() -> np.ndarray:
            svm = KernelWeightedSVM(random_state=seed).fit([k[:n] for k in kernels], data.truth[:n])
            return svm.decision_function([own[n:] for own in kernels])

        code = source_digest("annotation", "study/beyond/tags.py")
        key = digest(data.key, features if "deep" in parts else 0, code, seed, name)
        precisions = by_concept(data.test_truth, Cache("experiments").array(key, compute))
        costs = {"ms a photo": ms, "model, MB": megabytes}
        columns = {title: sum(own[part] for part in parts) for title, own in costs.items()}
        return Step(name, precisions[~np.isnan(precisions)], dict(columns), is_kept)

    return [
        step(PAPER, [*fisher, tags], "fisher"),
        step(f"{encoder.name} kernels too", [*fisher, *distances, tags], "fisher", "deep"),
        step("without the Fisher kernels", [*distances, tags], "deep"),
        step("without the tags too", distances, "deep", is_kept=False),
    ]

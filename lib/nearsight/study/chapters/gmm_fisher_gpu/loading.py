"""The chapter's pictures, entered in its record."""

import numpy as np

from nearsight._storage.fingerprint import digest
from nearsight.study.chapters.gmm_fisher_gpu.photos import workload
from nearsight.study.chapters.gmm_fisher_gpu.workload import Workload
from nearsight.study.inputs import Inputs


def load_workload(inputs: Inputs) -> Workload:
    """The full-size photos, with their descriptors. Without any, generated pictures."""
    settings = inputs.settings
    folder = settings.data / settings.photos if settings.photos else None
    work = workload(folder, settings.n_photos, settings.seed)
    inputs.record(work.name, len(work.sets), digest(*map(np.asarray, work.pictures)))
    if "generated" in work.name and folder:
        inputs.note(f"There are no photos in {settings.photos}, so this page uses {work.name}.")
    return work

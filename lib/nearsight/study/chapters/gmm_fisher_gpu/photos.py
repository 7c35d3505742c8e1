"""The pictures of a workload: a folder of photos, or else generated ones."""

from pathlib import Path

from PIL.Image import Image

from nearsight._core.errors import UnreadableFile
from nearsight._core.progress import log
from nearsight.media.files import is_clip, walk
from nearsight.media.photos import load_photo
from nearsight.study.chapters.gmm_fisher_gpu.leaves import leaves
from nearsight.study.chapters.gmm_fisher_gpu.workload import Workload


def workload(folder: Path | None, count: int, seed: int = 0) -> Workload:
    pictures: list[Image] = []
    for file in walk([folder] if folder and folder.is_dir() else []):
        if len(pictures) < count and isinstance(file, Path) and not is_clip(file):
            try:
                pictures.append(load_photo(file))
            except UnreadableFile as error:
                log.warning("Skipped %s", error)
    if pictures:
        return Workload(pictures, f"{len(pictures)} photos", seed)
    return Workload((leaves(seed + n) for n in range(count)), f"{count} generated pictures", seed)

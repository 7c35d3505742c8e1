"""Read Flickr8k (Hodosh, Young and Hockenmaier 2013), with its standard split.

The split lists decide what is read. That leaves out the captions of a photo that was never
published, and the 91 photos that are in no split.
"""

from collections import defaultdict
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._items import Dataset, Item, split_name
from nearsight.datasets.text_files import nearby, read_lines


def read_flickr8k(folder: Path, captions_only: bool = False) -> Dataset:
    tokens = nearby(folder, "Flickr8k.token.txt")
    # The published archive spells the folder's name "Flicker".
    photos = nearby(folder, "Flicker8k_Dataset", "Flickr8k_Dataset")
    if captions_only:
        photos = photos or folder / "Flicker8k_Dataset"
    if tokens is None or photos is None:
        raise NearsightError(f"{folder} needs both Flickr8k.token.txt and Flicker8k_Dataset/.")
    captions: dict[str, list[str]] = defaultdict(list)
    for number, line in read_lines(tokens):
        key, *caption = line.split(maxsplit=1)
        if "#" not in key:
            raise NearsightError(
                f"{tokens}, line {number}: expected 'PHOTO#N', a tab and a caption."
            )
        captions[key.rpartition("#")[0]] += caption
    splits = {
        split_name(part): [
            Item(Path(name).stem, photos / name, tuple(captions[name]))
            for _, name in read_lines(tokens.with_name(f"Flickr_8k.{part}Images.txt"))
        ]
        for part in ("train", "dev", "test")
    }
    return Dataset("Flickr8k", splits)

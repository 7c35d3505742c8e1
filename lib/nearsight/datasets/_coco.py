"""COCO (Lin et al. 2014; Chen et al. 2015), in its 2014 or 2017 layout.

The two years split the same photos differently, so they are never mixed: 2014, the paper's, is read
if present. Du et al. tune on half of the validation set and test on the rest without saying which
half; here the photos alternate in order of id. val2017 alone is a small corpus in its own right.
"""

from collections import defaultdict
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.text_files import nearby, read_json

DAMAGED = frozenset({"167126"})
_CAPTION_KEYS = {"images", "annotations", "id", "file_name", "image_id", "caption"}
_CATEGORY_KEYS = {"categories", "annotations", "id", "name", "image_id", "category_id"}


def read_coco(folder: Path) -> Dataset:
    for year in (2014, 2017):
        train, validation = (_read_part(folder, f"{part}{year}") for part in ("train", "val"))
        splits = {"train": train, "tune": validation[0::2], "test": validation[1::2]}
        if train or validation:
            is_starter = year == 2017 and not train
            return Dataset(
                "COCO val2017" if is_starter else "COCO",
                {name: items for name, items in splits.items() if items},
                known_damaged=DAMAGED,
                validation_only=is_starter,
            )
    raise NearsightError(
        f"{folder} has COCO's annotations but no folder of photos to match, such as train2014."
    )


def _read_part(folder: Path, part: str) -> list[Item]:
    file, photos = nearby(folder, f"captions_{part}.json"), nearby(folder, part)
    if file is None or photos is None:
        return []
    annotations = read_json(file, _CAPTION_KEYS)
    captions, labels = defaultdict(list), defaultdict(set)
    for annotation in annotations["annotations"]:
        captions[annotation["image_id"]].append(" ".join(annotation["caption"].split()))
    if instances_file := nearby(folder, f"instances_{part}.json"):
        instances = read_json(instances_file, _CATEGORY_KEYS)
        names = {category["id"]: category["name"] for category in instances["categories"]}
        for instance in instances["annotations"]:
            labels[instance["image_id"]].add(names[instance["category_id"]])
    files = sorted((image["id"], image["file_name"]) for image in annotations["images"])
    return [
        Item(str(number), photos / name, tuple(captions[number]), tuple(sorted(labels[number])))
        for number, name in files
    ]

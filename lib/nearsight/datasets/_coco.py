"""Read COCO (Lin et al. 2014; Chen et al. 2015), in its 2014 or 2017 layout.

The two years split the same photos differently, so they are never mixed. If both are present, 2014
is read, as in the paper. Du et al. tune on half of the validation set and test on the rest, but do
not say which half. Here the photos alternate in order of id. val2017 alone can also be used as a
small corpus.
"""

from collections import defaultdict
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.text_files import nearby, read_json

DAMAGED_IDS = frozenset({"167126"})
_CAPTION_KEYS = {"images", "annotations", "id", "file_name", "image_id", "caption"}
_CATEGORY_KEYS = {"categories", "annotations", "id", "name", "image_id", "category_id"}


def read_coco(folder: Path, captions_only: bool = False) -> Dataset:
    # Even for captions alone, a year whose photos are there comes first.
    for year in sorted(
        (2014, 2017), key=lambda year: not nearby(folder, f"train{year}", f"val{year}")
    ):
        train, validation = (
            _read_part(folder, f"{part}{year}", captions_only) for part in ("train", "val")
        )
        splits = {"train": train, "tune": validation[0::2], "test": validation[1::2]}
        if train or validation:
            validation_only = year == 2017 and not train
            return Dataset(
                "COCO val2017" if validation_only else "COCO",
                {name: items for name, items in splits.items() if items},
                known_damaged=DAMAGED_IDS,
                validation_only=validation_only,
            )
    raise NearsightError(
        f"{folder} has COCO's annotations but no folder of photos to match, such as train2014."
    )


def _read_part(folder: Path, part: str, captions_only: bool) -> list[Item]:
    file, photos = nearby(folder, f"captions_{part}.json"), nearby(folder, part)
    if captions_only:
        photos = photos or folder / part
    if file is None or photos is None:
        return []
    annotations = read_json(file, _CAPTION_KEYS)
    captions, labels = defaultdict(list), defaultdict(set)
    for annotation in annotations["annotations"]:
        captions[annotation["image_id"]].append(" ".join(annotation["caption"].split()))
    if not captions_only and (instances_file := nearby(folder, f"instances_{part}.json")):
        instances = read_json(instances_file, _CATEGORY_KEYS)
        names = {category["id"]: category["name"] for category in instances["categories"]}
        for instance in instances["annotations"]:
            labels[instance["image_id"]].add(names[instance["category_id"]])
    files = sorted((image["id"], image["file_name"]) for image in annotations["images"])
    return [
        Item(
            str(image_id), photos / name, tuple(captions[image_id]), tuple(sorted(labels[image_id]))
        )
        for image_id, name in files
    ]

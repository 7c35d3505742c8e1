"""Read photos with concept labels: MIRFLICKR (Huiskes and Lew 2008) and ImageCLEF 2011."""

from collections import defaultdict
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.text_files import nearby, read_lines

MIRFLICKR_MARKER, IMAGECLEF_MARKER = "meta/tags", "concepts_2011.txt"
IMAGECLEF_SPLITS = {
    "train": ("trainset_gt_annotations_corrected.txt", "trainset_gt_annotations.txt"),
    "test": ("testset_GT_annotations.txt",),
}


def _read_photo_numbers(file: Path) -> list[int]:
    for line, text in (lines := read_lines(file)):
        if not text.isdecimal():
            raise NearsightError(f"{file}, line {line}: expected the number of a photo.")
    return [int(text) for _, text in lines]


def read_mirflickr(folder: Path) -> Dataset:
    """Read MIRFLICKR with its 24 concepts, without the stricter `_r1` lists.

    `train.txt` and `test.txt` give the split. Without them, the first three of every five photos
    are for training, as the dataset's authors propose.
    """
    tag_folder = nearby(folder, MIRFLICKR_MARKER)
    first_list = nearby(folder, "animals.txt") or nearby(folder.parent, "annotations/animals.txt")
    if tag_folder is None or first_list is None:
        raise NearsightError(f"{folder} needs mirflickr/ and the annotations, such as animals.txt.")
    photo_folder, labels, concepts = tag_folder.parents[1], defaultdict(list), []
    for file in sorted(first_list.parent.glob("[!.]*.txt")):
        if not file.stem.endswith("_r1") and file.stem.lower() not in ("readme", "train", "test"):
            concepts.append(file.stem)
            for number in _read_photo_numbers(file):
                labels[number].append(file.stem)

    absent: list[int] = []
    if (folder / "train.txt").exists():
        numbers = {
            split: _read_photo_numbers(folder / f"{split}.txt") for split in ("train", "test")
        }
    else:
        all_numbers = sorted(
            int(f.stem[2:]) for f in photo_folder.glob("im*.jpg") if f.stem[2:].isdecimal()
        )
        numbers = {"train": [n for n in all_numbers if (n - 1) % 5 < 3]}
        numbers["test"] = [n for n in all_numbers if (n - 1) % 5 >= 3]
        tagged = {int(f.stem[4:]) for f in tag_folder.glob("tags*.txt") if f.stem[4:].isdecimal()}
        absent = sorted(tagged - set(all_numbers))

    def item(number: int) -> Item:
        file = tag_folder / f"tags{number}.txt"
        tags = file.read_text("utf-8", errors="replace").split() if file.exists() else []
        return Item(
            f"im{number}", photo_folder / f"im{number}.jpg", (), tuple(labels[number]), tuple(tags)
        )

    splits = {split: list(map(item, split_numbers)) for split, split_numbers in numbers.items()}
    return Dataset("MIRFLICKR", splits, list(map(item, absent)), concepts=tuple(concepts))


def read_imageclef(folder: Path) -> Dataset:
    """Read ImageCLEF 2011's photo annotation task, without its tags.

    A line of ground truth holds a photo's name and a 0 or 1 for each concept.
    """
    listing = nearby(folder, IMAGECLEF_MARKER) or folder / IMAGECLEF_MARKER
    rows = (text.split() for _, text in read_lines(listing))
    concepts = tuple("_".join(row[1:]) for row in rows if row[0].isdecimal())
    photos = {file.stem: file for file in sorted(folder.rglob("*.jpg"))}
    splits: dict[str, list[Item]] = {}
    for split, names in IMAGECLEF_SPLITS.items():
        file = nearby(folder, *names)
        for line, text in read_lines(file) if file else []:
            name, *flags = text.split()
            if len(flags) != len(concepts) or set(flags) - {"0", "1"}:
                raise NearsightError(
                    f"{file}, line {line}: expected a photo and {len(concepts)} marks of 0 or 1."
                )
            labels = tuple(c for c, flag in zip(concepts, flags, strict=True) if flag == "1")
            photo = photos.get(Path(name).stem, folder / name)
            splits.setdefault(split, []).append(Item(Path(name).stem, photo, labels=labels))
    if not splits:
        raise NearsightError(f"{folder} lacks {IMAGECLEF_SPLITS['train'][1]}.")
    return Dataset("ImageCLEF 2011", splits, concepts=concepts)

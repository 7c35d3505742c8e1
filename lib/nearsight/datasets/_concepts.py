"""Photos with concepts: MIRFLICKR (Huiskes and Lew 2008), and ImageCLEF 2011's photo annotation."""

from collections import defaultdict
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.text_files import nearby, read_lines

MIRFLICKR_MARK, IMAGECLEF_MARK = "meta/tags", "concepts_2011.txt"
IMAGECLEF_SPLITS = {
    "train": ("trainset_gt_annotations_corrected.txt", "trainset_gt_annotations.txt"),
    "test": ("testset_GT_annotations.txt",),
}


def _numbers(file: Path) -> list[int]:
    for line, text in (lines := read_lines(file)):
        if not text.isdecimal():
            raise NearsightError(f"{file}, line {line}: expected the number of a photo.")
    return [int(text) for _, text in lines]


def read_mirflickr(folder: Path) -> Dataset:
    """The 24 concepts, without the stricter `_r1` lists. `train.txt` and `test.txt` split it.

    Without those, the first three of every five photos train, as its makers propose.
    """
    tags = nearby(folder, MIRFLICKR_MARK)
    first_list = nearby(folder, "animals.txt") or nearby(folder.parent, "annotations/animals.txt")
    if tags is None or first_list is None:
        raise NearsightError(f"{folder} needs mirflickr/ and the annotations, such as animals.txt.")
    photos, labels, concepts = tags.parents[1], defaultdict(list), []
    for file in sorted(first_list.parent.glob("[!.]*.txt")):
        if not file.stem.endswith("_r1") and file.stem.lower() not in ("readme", "train", "test"):
            concepts.append(file.stem)
            for number in _numbers(file):
                labels[number].append(file.stem)

    absent: list[int] = []
    if (folder / "train.txt").exists():
        numbers = {split: _numbers(folder / f"{split}.txt") for split in ("train", "test")}
    else:
        every = sorted(int(f.stem[2:]) for f in photos.glob("im*.jpg") if f.stem[2:].isdecimal())
        numbers = {"train": [n for n in every if (n - 1) % 5 < 3]}
        numbers["test"] = [n for n in every if (n - 1) % 5 >= 3]
        tagged = {int(f.stem[4:]) for f in tags.glob("tags*.txt") if f.stem[4:].isdecimal()}
        absent = sorted(tagged - set(every))

    def item(number: int) -> Item:
        file = tags / f"tags{number}.txt"
        own = file.read_text("utf-8", errors="replace").split() if file.exists() else []
        return Item(
            f"im{number}", photos / f"im{number}.jpg", (), tuple(labels[number]), tuple(own)
        )

    splits = {split: list(map(item, own)) for split, own in numbers.items()}
    return Dataset("MIRFLICKR", splits, list(map(item, absent)), concepts=tuple(concepts))


def read_imageclef(folder: Path) -> Dataset:
    """A line of ground truth is a photo's name and a 0 or 1 for each concept. No tags are read."""
    listing = nearby(folder, IMAGECLEF_MARK) or folder / IMAGECLEF_MARK
    rows = (text.split() for _, text in read_lines(listing))
    concepts = tuple("_".join(row[1:]) for row in rows if row[0].isdecimal())
    photos = {file.stem: file for file in sorted(folder.rglob("*.jpg"))}
    splits: dict[str, list[Item]] = {}
    for split, names in IMAGECLEF_SPLITS.items():
        file = nearby(folder, *names)
        for line, text in read_lines(file) if file else []:
            name, *marks = text.split()
            if len(marks) != len(concepts) or set(marks) - {"0", "1"}:
                raise NearsightError(
                    f"{file}, line {line}: expected a photo and {len(concepts)} marks of 0 or 1."
                )
            labels = tuple(c for c, mark in zip(concepts, marks, strict=True) if mark == "1")
            photo = photos.get(Path(name).stem, folder / name)
            splits.setdefault(split, []).append(Item(Path(name).stem, photo, labels=labels))
    if not splits:
        raise NearsightError(f"{folder} lacks {IMAGECLEF_SPLITS['train'][1]}.")
    return Dataset("ImageCLEF 2011", splits, concepts=concepts)

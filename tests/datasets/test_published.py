import json

import pytest

from nearsight import NearsightError
from nearsight.datasets import Item, load_dataset
from nearsight.datasets.catalogue import locate


def write_coco(folder, part, ids, photos=""):
    (folder / photos / part).mkdir(parents=True)
    (folder / "annotations").mkdir(exist_ok=True)
    images = [{"id": i, "file_name": f"{i:012}.jpg", "license": 1} for i in ids]
    captions = [
        {"id": 0, "image_id": i, "caption": f"Photo {i}, {n}.\n"} for n in "ab" for i in ids
    ]
    instances = [
        {"image_id": ids[0], "category_id": c, "segmentation": [[1.5]]} for c in (90, 1, 90)
    ]
    categories = [{"id": 1, "name": "person"}, {"id": 90, "name": "toothbrush"}]
    for kind, annotations in (("captions", captions), ("instances", instances)):
        content = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "annotations" / f"{kind}_{part}.json").write_text(json.dumps(content))


def ids(dataset):
    return {name: [item.id for item in items] for name, items in dataset.splits.items()}


@pytest.mark.parametrize(("year", "photos"), [(2014, ""), (2017, "images")])
def test_coco(year, photos, tmp_path):
    write_coco(tmp_path, f"train{year}", [9, 30], photos)
    write_coco(tmp_path, f"val{year}", [100, 2, 7, 5], photos)
    dataset = load_dataset(tmp_path)
    assert ids(dataset) == {"train": ["9", "30"], "tune": ["2", "7"], "test": ["5", "100"]}
    file = tmp_path / photos / f"train{year}" / "000000000009.jpg"
    assert dataset.split()[0] == Item(
        "9", file, ("Photo 9, a.", "Photo 9, b."), ("person", "toothbrush")
    )
    assert dataset.split()[1].labels == ()


def test_coco_years_are_never_mixed(tmp_path):
    write_coco(tmp_path, "train2017", [1, 2, 3])
    write_coco(tmp_path, "val2014", [1, 2])
    assert ids(load_dataset(tmp_path)) == {"tune": ["1"], "test": ["2"]}


@pytest.mark.parametrize(("text", "message"), [('{"images": [', "incomplete"), ("[]", "differ")])
def test_damaged_annotations(text, message, tmp_path):
    write_coco(tmp_path, "train2014", [1])
    (tmp_path / "annotations/captions_train2014.json").write_text(text)
    with pytest.raises(NearsightError, match=message):
        load_dataset(tmp_path)


def test_flickr8k_with_its_quirks(tmp_path):
    (tmp_path / "Flicker8k_Dataset").mkdir()
    (text := tmp_path / "Flickr8k_text").mkdir()
    names = ["a.jpg", "b.jpg", "c.jpg", "unlisted.jpg", "absent.jpg.1"]
    lines = [f"{name}#{n}\tSign #{n} of {name[0]} .\r\n" for name in names for n in range(2)]
    (text / "Flickr8k.token.txt").write_text("".join(lines))
    for part, name in zip(("train", "dev", "test"), names, strict=False):
        (text / f"Flickr_8k.{part}Images.txt").write_text(f"{name}\n\n")
    dataset = load_dataset(tmp_path)
    assert ids(dataset) == {"train": ["a"], "tune": ["b"], "test": ["c"]}
    assert dataset.split()[0].captions == ("Sign #0 of a .", "Sign #1 of a .")


def test_a_missing_dataset_says_how_to_obtain_it(tmp_path):
    with pytest.raises(NearsightError, match="nearsight data fetch coco --data /"):
        locate("coco", tmp_path)
    with pytest.raises(NearsightError, match="not in a published layout"):
        load_dataset(tmp_path)


def test_real_flickr8k(real_data):
    dataset = load_dataset(real_data("flickr8k"))
    assert [len(items) for items in dataset.splits.values()] == [6000, 1000, 1000]
    assert all(len(item.captions) == 5 and item.file.exists() for item in dataset.split("all"))

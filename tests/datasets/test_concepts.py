import pytest

from nearsight import NearsightError
from nearsight.datasets import Item, load_dataset


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@pytest.mark.parametrize("lists", ["", "annotations/"])
def test_mirflickr(lists, tmp_path):
    write(tmp_path, {f"mirflickr/im{n}.jpg": "" for n in range(1, 11)})
    write(
        tmp_path,
        {"mirflickr/meta/tags/tags4.txt": "sea\r\nnörd\r\n", f"{lists}README.txt": "Hello"},
    )
    write(tmp_path, {f"{lists}{name}.txt": "4\r\n10\r\n" for name in ("animals", "dog", "dog_r1")})
    dataset = load_dataset(tmp_path)
    assert dataset.concepts == ("animals", "dog")
    assert [item.id for item in dataset.split("test")] == ["im4", "im5", "im9", "im10"]
    file = tmp_path / "mirflickr/im4.jpg"
    assert dataset.split("test")[0] == Item("im4", file, (), ("animals", "dog"), ("sea", "nörd"))
    write(tmp_path, {"train.txt": "4\n", "test.txt": "1\n2\n"})
    assert [len(items) for items in load_dataset(tmp_path).splits.values()] == [1, 2]


def test_real_mirflickr(real_data):
    dataset = load_dataset(real_data("mirflickr"))
    assert len(dataset.concepts) == 24 and all(item.file.exists() for item in dataset.split("all"))


def test_imageclef(tmp_path):
    files = {"concepts_2011.txt": "Number\tName\n0\tSky\n1\tWinter\n", "photos/a-1.jpg": ""}
    write(tmp_path, files | {"trainset_gt_annotations.txt": "a-1.jpg 0 1\n"})
    dataset = load_dataset(tmp_path)
    assert dataset.concepts == ("Sky", "Winter")
    assert dataset.split() == [Item("a-1", tmp_path / "photos/a-1.jpg", labels=("Winter",))]
    write(tmp_path, {"testset_GT_annotations.txt": "b.jpg 0\n"})
    with pytest.raises(NearsightError, match="line 1: expected a photo and 2 marks"):
        load_dataset(tmp_path)

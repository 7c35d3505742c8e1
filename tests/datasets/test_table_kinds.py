"""Tables as researchers save them. The corpus and search must read each of them alike."""

import json
import os
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

from nearsight import NearsightError
from nearsight.datasets import load_dataset
from nearsight.datasets.search_collections import load_documents
from nearsight.datasets.sources import items_of, items_or_files, with_columns

PETS = {"a.jpg": ("A dog", "It's a puppy"), "b.jpg": ("A cat",)}
ROWS = [(name, caption) for name, captions in PETS.items() for caption in captions]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, content="", *, beside=()):
        for file_name, text in {**dict.fromkeys(beside, ""), name: content}.items():
            (tmp_path / file_name).parent.mkdir(parents=True, exist_ok=True)
            text = text if isinstance(text, str) else json.dumps(text, indent=1)
            (tmp_path / file_name).write_text(text, encoding="utf-8")
        return name

    return write


def captions(source, split="all"):
    """Return the captions by file, after checking that search reads the same."""
    found = {os.path.relpath(item.file): item.captions for item in items_of(source, split)[1]}
    documents = load_documents(source, split, pytest.fail)
    assert {os.path.relpath(document.file): document.texts["en"] for document in documents} == {
        name: "\n".join(texts) for name, texts in found.items()
    }
    return found


def delimited(header, row):
    return "\n".join([header, *(row.format(*cells, n=n) for n, cells in enumerate(ROWS))])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("image,text", "{},{}"),
        ("Photos\nFile Name;Description", "{};{}"),
        (",image_path,comment", "{n},{},{}"),
        ("Unnamed: 0,video,sentence", "{n},{},{}"),
        ("image_name| comment_number| comment", "{}| {n}| {}"),
        ("image_id,file_name,title,text", "{n},{},Pets,{}"),
        ("filepath\ttitle", "{}\t{}"),
        ("image,file,text,caption", "x.jpg,{},other,{}"),
    ],
)
def test_usual_column_names(header, row, write):
    assert captions(write("t.txt", delimited(header, row), beside=PETS)) == PETS


def test_only_unusual_names_are_reported(write, caplog):
    load_dataset(write("t.csv", delimited("file,caption,text,image", "{},{},x,y")))
    assert not caplog.messages
    load_dataset(write("t.csv", delimited("image,text", "{},{}")))
    assert caplog.messages == ["t.csv: taking file from 'image'; caption from 'text'."]


@pytest.mark.parametrize(
    ("header", "role", "column"),
    [("image,text,video", "file", "Image"), ("file,text,comment", "caption", "text")],
)
def test_an_ambiguous_column_must_be_named(header, role, column, write):
    table = write("t.csv", delimited(header, "{},{},x"))
    with pytest.raises(NearsightError, match=f"Choose one with --{role}-column"):
        load_dataset(table)
    assert captions(with_columns(table, {role: column})) == PETS


def test_captions_that_are_not_needed_are_not_ambiguous(write, caplog):
    table = write("t.csv", "file,text,comment\na.jpg,x,y")
    assert [item.id for item in items_or_files(table, None, pytest.fail)] == ["a.jpg"]
    (item,) = load_dataset(write("t.csv", "file,text,comment,labels\na.jpg,x,y,dog")).split()
    assert (item.captions, item.labels) == ((), ("dog",))
    assert "--caption-column" in caplog.text


def test_search_tables_keep_their_meaning(write):
    table = write("t.csv", "id,image,en,comment\n1,https://a.invalid/a.jpg,A dog,checked")
    (document,) = load_documents(table, "all", pytest.fail)
    assert (document.file, document.texts) == (None, {"en": "A dog"})


def test_named_columns(write):
    table = write("t.csv", "shot,tags,key,part\na.jpg,dog,7,val")
    columns = {"file": "shot", "labels": "tags", "id": "key", "split": "part"}
    (item,) = load_dataset(table, columns=columns).split("tune")
    assert (item.id, item.file.name, item.labels, item.tags) == ("7", "a.jpg", ("dog",), ())
    assert with_columns(table, {}) is table
    for source, wrong, message in [
        (table, {"file": "photo"}, "no column 'photo'.*'shot', 'tags'"),
        (table, {"picture": "shot"}, "no column role 'picture'"),
        (".", columns, "only for a table"),
    ]:
        with pytest.raises(NearsightError, match=message):
            load_dataset(source, columns=wrong)


def test_ids_that_number_the_rows(write):
    dataset = load_dataset(write("t.csv", delimited("id,image,caption", "{n},{},{}")))
    assert {item.id: item.captions for item in dataset.split()} == PETS


TEXTS = ["It's a dog, running", 'A "long" cat ' * 6 + "🐈", "a\\b"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (str(form(TEXTS)), TEXTS)
            for form in (list, tuple, np.array, json.dumps, lambda texts: list(np.array(texts)))
        ),
        ("['A dog', nan, None]", ["A dog"]),
        ("{'A dog'}", ["A dog"]),
        ("[]", []),
        *(
            (text, [text])
            for text in ("[unclear]", "[1]", "[None]", "['a'] or ['b']", '("Hi, you")', "['a")
        ),
    ],
)
def test_list_cells(cell, expected):
    pd.DataFrame({"file": ["a.jpg"], "caption": [cell], "labels": ["[3 14]"]}).to_csv("t.csv")
    (item,) = load_dataset("t.csv").split()
    assert (list(item.captions), item.labels) == (expected, ("3", "14"))


def test_flickr30k_with_its_quirks(write):
    text = 'image_name| comment_number| comment\na.jpg| 0| " Stop " sign\na.jpg| 4   2 dogs run .'
    assert captions(write("t.csv", text)) == {"a.jpg": ('" Stop " sign', "2 dogs run .")}


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.parquet", lambda frame, name: frame.to_parquet(name)),
        ("t.xlsx", lambda frame, name: frame.to_excel(name, startrow=2)),
        ("t.json", lambda frame, name: frame.to_json(name)),
        ("t.json", lambda frame, name: frame.to_json(name, orient="records", indent=1)),
        ("t.json", lambda frame, name: frame.to_json(name, orient="records", lines=True)),
        ("t.json", lambda frame, name: frame.to_json(name, orient="table")),
        ("t.json", lambda frame, name: frame.to_json(name, orient="split")),
    ],
)
def test_formats_that_pandas_writes(name, save):
    save(pd.DataFrame({"Image": list(PETS), "text": list(map(list, PETS.values()))}), name)
    assert captions(name) == PETS


@pytest.mark.parametrize("content", [PETS, {"images": list(PETS), "captions": list(PETS.values())}])
def test_json_by_file_or_by_column(content, write):
    assert captions(write("t.json", content)) == PETS


def test_the_sheet_with_a_header_is_read(write, caplog):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    for title in ("Pets", "Old"):
        sheet = workbook.create_sheet(title)
        for row in [("image", "text"), (), (17, title)]:
            sheet.append(row)
    workbook.save(write("t.xlsx", beside=["17.jpg"]))
    assert captions("t.xlsx") == {"17.jpg": ("Pets",)}
    assert "Only 'Pets' is read" in caplog.text


def test_karpathy(write):
    images = [
        {"filepath": "val2014", "filename": name, "split": split, "imgid": 0}
        | {"sentences": [{"raw": text, "tokens": text.split()} for text in PETS[name]]}
        for name, split in [("a.jpg", "restval"), ("b.jpg", "val")]
    ]
    table = write("t.json", {"images": images}, beside=["images/val2014/a.jpg"])
    assert captions(table, "train") == {"images/val2014/a.jpg": PETS["a.jpg"]}
    assert captions(table, "tune") == {"val2014/b.jpg": PETS["b.jpg"]}


def test_coco_style(write):
    content = {
        "images": [{"id": 9, "file_name": "a.jpg"}, {"id": 4, "file_name": "b.jpg"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 4, "category_id": 1}]
        + [{"image_id": 9 if name == "a.jpg" else "4", "caption": text} for name, text in ROWS],
    }
    table = write("annotations/t.json", content, beside=["val/a.jpg", "val/b.jpg"])
    assert captions(table) == {f"val/{name}": texts for name, texts in PETS.items()}
    items = load_dataset(table).split()
    assert [(item.id, item.labels) for item in items] == [("9", ()), ("4", ("cat",))]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '[{"file": "a.jpg"}', "damaged or incomplete"),
        pytest.param("t.json", "[" * 100_000, "damaged or incomplete", id="nested"),
        ("t.json", [{"file": "a.jpg"}, 3], "entry 2: not a JSON object"),
        ("t.json", {"images": [{"id": 1}], "annotations": [{"image_id": 2}]}, "image 2, which"),
        ("t.json", {"images": [{"id": 1}], "annotations": [3]}, "differs from COCO's form"),
        ("t.json", [{"image": {"bytes": "AA", "path": "a.jpg"}}], "holds the picture itself"),
        ("t.xlsx", "file,caption", "cannot be read as an Excel workbook"),
        ("t.parquet", "file,caption", "cannot be read as Parquet"),
    ],
)
def test_bad_files(name, content, message, write):
    with pytest.raises(NearsightError, match=message):
        load_dataset(write(name, content))


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
@pytest.mark.parametrize("n_different", [1, 200])
def test_the_size_limit_applies_after_decompression(name, n_different, tmp_path, monkeypatch):
    texts = [f"{n % n_different} {'x' * 1000}" for n in range(200)]
    frame = pd.DataFrame({"file": "a.jpg", "caption": texts})
    (frame.to_parquet if name == "t.parquet" else frame.to_excel)(name)
    assert (tmp_path / name).stat().st_size < 100_000
    monkeypatch.setattr("nearsight.datasets._rows.MAX_TABLE_BYTES", 100_000)
    with pytest.raises(NearsightError, match=r"the limit is 0\.1 MB"):
        load_dataset(name)


DECOMPOSED = unicodedata.normalize("NFD", "Föhr/Möwe.JPG")


@pytest.mark.parametrize(
    ("names", "on_disk", "expected"),
    [
        (["a", "v1.2"], ["a.jpg", "a.txt", "v1.2.mp4"], ["a.jpg", "v1.2.mp4"]),
        (["Föhr/Möwe.JPG"], [DECOMPOSED], [DECOMPOSED]),
        (["Möwe"], [DECOMPOSED], [DECOMPOSED]),
        (["a.jpg"], ["x/x/a.jpg", "@eaDir/a.jpg"], ["x/x/a.jpg"]),
        (["a.jpg", "b.jpg"], ["dog/a.jpg", "cat/b.jpg"], ["dog/a.jpg", "cat/b.jpg"]),
        (["a.jpg", "b.jpg"], ["few/a.jpg", "x/a.jpg", "x/b.jpg"], ["x/a.jpg", "x/b.jpg"]),
        (["a.jpg"], ["test/a.jpg", "train/a.jpg"], ["train/a.jpg"]),
        (["a.jpg", "b.jpg"], ["a.jpg", "small/b.jpg"], ["a.jpg", "b.jpg"]),
    ],
)
def test_finding_the_files(names, on_disk, expected, write):
    text = "file,caption\n" + "".join(f"{name},x\n" for name in names)
    assert list(captions(write("train.csv", text, beside=on_disk))) == expected


@pytest.mark.parametrize(
    ("on_disk", "message"),
    [(["a.jpg", "a.png"], "may be a.jpg or a.png"), (["x/a.jpg", "y/a.jpg"], "both x and y")],
)
def test_an_ambiguous_file_is_refused(on_disk, message, write):
    with pytest.raises(NearsightError, match=message):
        load_dataset(write("t.csv", "file,caption\na,x", beside=on_disk))


def test_each_folder_is_listed_once(write, monkeypatch):
    text = "file,caption\n" + "".join(f"{n},x\n" for n in range(30))
    table = write("t.csv", text, beside=[f"images/{n}.jpg" for n in range(30)])
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    assert all(item.file.exists() for item in load_dataset(table).split())
    assert len(listed) == 2


def test_imagefolder_with_a_table_in_each_split(write):
    write("train/metadata.csv", "id,file_name,text\n0,a.jpg,A dog", beside=["train/a.jpg"])
    write("validation/metadata.jsonl", '{"id": 0, "file_name": "a.jpg", "text": "A cat"}')
    frame = pd.DataFrame({"file_name": ["a.jpg"], "text": ["A cow"]})
    frame.to_parquet(write("test/metadata.parquet"))
    assert captions(".", "train") == {"train/a.jpg": ("A dog",)}
    assert captions(".", "tune") == {"validation/a.jpg": ("A cat",)}
    assert [item.id for item in load_dataset(".").split("test")] == ["test/a.jpg"]


def test_imagefolder_with_one_table(write):
    write("metadata.csv", "file_name,text\ntest/a.jpg,A dog\nb.jpg,A cat")
    assert captions(".", "test") == {"test/a.jpg": ("A dog",)}
    write("metadata.jsonl", '{"file_name": "a.jpg", "text": "A cat"}')
    with pytest.raises(NearsightError, match=r"both metadata\.csv and metadata\.jsonl"):
        load_dataset(".")


def test_an_unrelated_metadata_table_does_not_hide_the_photos(write, caplog):
    write("metadata.csv", "file_name,iso\na.jpg,100", beside=PETS)
    assert [item.id for item in items_or_files(".", None, pytest.fail)] == list(PETS)
    assert "metadata.csv is not read" in caplog.text

import pytest

from nearsight import NearsightError
from nearsight.datasets import Item, load_dataset


def load(folder, text, name="table.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_dataset(folder / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'file,caption,labels\np/a.jpg,"Café, open",x|y\nb.jpg,NA,\np/a.jpg,Two,y\n'),
        (
            "a.csv",
            "\ufeff File ;CAPTION;Labels\r\np\\a.jpg;Café, open;x | y\r\n;;\r\nb.jpg;NA\r\n./p/a.jpg;Two;\r\n",
        ),
        (
            "a.csv",
            'My photos,,\n\ncaption, labels, file,,\n"Café,\nopen", x|y, p/a.jpg,,\nNA,,b.jpg\nTwo,,p/a.jpg',
        ),
        (
            "a.csv",
            "sep=;\rfile;caption;labels\rp/a.jpg;Café, open;x|y\rb.jpg;NA;\rfile;caption;labels\rp/a.jpg;Two;",
        ),
        (
            "a.csv",
            '```csv\nfile,caption,labels\np/a.jpg,"Café, open",x|y\nb.jpg,NA\np/a.jpg,Two\n```',
        ),
        ("a.csv", 'file,caption 1,Caption_2,labels\np/a.jpg,"Café, open",Two,x|y\nb.jpg,NA,,\n'),
        (
            "a.TSV",
            "file\tcaption\tlabels\np/a.jpg\tCafé, open\tx|y\n\nb.jpg\tNA\t\np/a.jpg\tTwo\t\n",
        ),
        (
            "a.jsonl",
            '{"File": "p/a.jpg", "caption": ["Café, open", "Two"], "labels": ["x", "y"]}\n\n{"file": "b.jpg", "caption": "NA", "labels": NaN}',
        ),
    ],
)
def test_every_way_of_saving_reads_the_same(name, text, tmp_path):
    assert load(tmp_path, text, name).split() == [
        Item("p/a.jpg", tmp_path / "p/a.jpg", ("Café, open", "Two"), ("x", "y")),
        Item("b.jpg", tmp_path / "b.jpg", ("NA",)),
    ]


def test_ids_tags_splits_and_absolute_paths(tmp_path):
    text = f"id,file,tags,split\n007,{tmp_path}/x/a.jpg,sea|sky,Val\n8,b.jpg,,\n"
    dataset = load(tmp_path, text)
    assert dataset.split("dev") == [Item("007", tmp_path / "x/a.jpg", tags=("sea", "sky"))]
    assert [item.id for item in dataset.split("all")] == ["007", "8"]
    with pytest.raises(NearsightError, match="Choose from: tune, train, all"):
        dataset.split("test")


def test_quotes_in_an_unquoted_tsv_are_text(tmp_path):
    dataset = load(tmp_path, 'file\tcaption\na.jpg\t"Stop" it says\nb.jpg\t"open\n', "a.tsv")
    assert [item.captions for item in dataset.split()] == [('"Stop" it says',), ('"open',)]
    dataset = load(tmp_path, 'file\tcaption\na.jpg\t"open\nb.jpg\ta 12"\n', "a.tsv")
    assert [item.captions for item in dataset.split()] == [('"open',), ('a 12"',)]


def test_paths_start_from_the_tables_real_folder(tmp_path):
    (tmp_path / "real/tables").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "real/tables")
    (item,) = load(tmp_path / "link", "file\n../a.jpg\n").split()
    assert item.file == tmp_path / "real/a.jpg"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "no header with a column named 'file'"),
        ("a.csv", "shot,caption\na.jpg,x\n", "named 'file'.*--file-column.*'shot', 'caption'"),
        ("a.csv", "file,caption\n", "lists no files"),
        ("a.csv", "file,caption,Caption\n", "two columns named 'caption'"),
        ("a.csv", "file,caption\na.jpg,a dog, running\n", "line 2: more cells"),
        ("a.csv", "file,caption,\na.jpg,a dog, running\n", "line 2: more cells"),
        ("a.csv", 'file,caption\na.jpg,x\nb.jpg,"open\nc.jpg,y\n', "line 3: .*quote"),
        ("a.csv", 'file,caption\na.jpg,"open\nb.jpg,x\nc.jpg,a 12"\n', "line 2: .*next row"),
        ("a.jsonl", '{"file": "a.jpg", "caption": false}', "line 1: 'caption' must be text"),
        ("a.csv", "file,caption\n\n,a dog\n", "line 3: the row names no file"),
        ("a.csv", "file,id\na.jpg,1\nb.jpg,1\n", "id '1' to both a.jpg and b.jpg"),
        ("a.csv", "file,split\na.jpg,train\na.jpg,test\n", "line 3: a.jpg has the split 'test'"),
        ("a.csv", "file,caption\na.jpg,café\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "file,caption\na.jpg,café\n".encode("utf-16"), "not UTF-8"),
        ("a.csv", f"file,caption\na.jpg,{'x' * 10_001}\n", "line 2: .*limit is 10,000"),
        ("a.jsonl", '{"file": "a.jpg"}\n{"file": \n', "line 2: not one JSON object"),
        ("a.jsonl", '{"file": "a.jpg", "caption": {"en": "x"}}', "line 1: 'caption' must be text"),
    ],
)
def test_refuses_with_the_cause(name, text, message, tmp_path):
    with pytest.raises(NearsightError, match=message):
        load(tmp_path, text, name)

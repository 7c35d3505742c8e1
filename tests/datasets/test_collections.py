import zipfile

import pytest

from nearsight import NearsightError
from nearsight.datasets.search_collections import find_judgements, load_documents, load_topics
from nearsight.search import Document

METADATA = """<?xml version="1.0" encoding="UTF-8"?>
<image id="7" file="images/1/7.jpg"><name>RedKite.jpg</name>
<text xml:lang="en"><description>A kite</description><comment/><caption/></text>
<text xml:lang="de"><caption article="text/de/1/9">Ein Milan</caption>
<caption article="../outside">Vogel</caption></text>
<comment>Own work</comment><license>Free</license></image>"""


def load(source, split="train"):
    return load_documents(source, split, pytest.fail)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id,file,en,de\n1,a.jpg,A dog,\n1,,,Hund\n2,,,\n"),
        (
            "a.csv",
            "Photos\n\nID;File;Caption;DE\r\n1;.\\a.jpg;A dog;\r\n;a.jpg;;Hund\r\n;;;\r\n2\r\n",
        ),
        ("a.csv", "id,file,en,de\n,{folder}/a.jpg,A dog,\n1,a.jpg,,Hund\n2,,,\n"),
        (
            "a.jsonl",
            '{"id": 1, "file": "a.jpg", "en": "A dog", "de": ["Hund"], "fr": null}\n{"id": 2}',
        ),
    ],
)
def test_tables(name, text, tmp_path):
    (tmp_path / name).write_text(text.replace("{folder}", str(tmp_path)))
    first = Document("1", tmp_path / "a.jpg", {"en": "A dog", "de": "Hund"})
    assert load(tmp_path / name) == [first, Document("2")]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (load, "id,file\n1,a.jpg\n1,b.jpg\n", "line 3: the id '1' is also"),
        (load, "file,split\na.jpg,train\n./a.jpg,test\n", "line 3: .*'train' above"),
        (load, "id,en\n,A dog\n", "neither a file nor an id"),
        (load, "name,en\na,A dog\n", "named 'file' or 'id'"),
        (load_topics, "id,en\n1,dog\n1,cat\n", "line 3: each topic"),
        (load_topics, "id,english\n1,dog\n", "en, de, fr"),
    ],
)
def test_refuses(read, text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(NearsightError, match=message):
        read(tmp_path / "a.csv")


def test_a_table_in_a_folder_is_read_or_named(tmp_path, caplog):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "album.csv").touch()
    assert [document.id for document in load(tmp_path)] == ["a.jpg"]
    assert "album.csv is not read" in caplog.text
    (tmp_path / "documents.jsonl").write_text('{"id": 1}')
    assert load(tmp_path) == [Document("1")]


def test_wikipedia(tmp_path):
    skipped = []
    topic = '<topic><number> 8 </number><title xml:lang="de">Milan</title><image>a</image></topic>'
    files = {"metadata/1/7.xml": METADATA, "metadata/1/8.xml": "<image>", "images/1/7.jpg": ""}
    files |= {"text/de/1/9": "Greifvogel", "../outside": "no", "t.xml": f"<topics>{topic}</topics>"}
    for name, text in files.items():
        (tmp_path / "wiki" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "wiki" / name).write_text(text)
    texts = {"en": "A kite\nOwn work", "de": "Ein Milan\nVogel\nGreifvogel", "fr": ""}
    assert load_documents(tmp_path / "wiki", "train", skipped.append) == [
        Document("7", tmp_path / "wiki/images/1/7.jpg", texts, "RedKite.jpg")
    ]
    assert "8.xml is not well-formed" in skipped[0]
    assert load_topics(tmp_path / "wiki/t.xml") == {"8": {"de": "Milan"}}


def test_cranfield_numbers_its_queries_by_position(real_data):
    assert len(load(real_data("cranfield"))) == 1400
    assert list(load_topics(real_data("cranfield") / "cran.qry.xml")) == [
        str(n + 1) for n in range(225)
    ]


@pytest.mark.parametrize("unzip_into", [None, "all_text", "all_text/metadata"])
@pytest.mark.parametrize("member", ["metadata/1/7.xml", "1/7.xml"])
@pytest.mark.parametrize("picture", ["images/1/7.jpg", "images/7.jpg"])
def test_wikipedia_as_it_is_distributed(unzip_into, member, picture, tmp_path):
    for name in (picture, "all_text/text/de/1/9"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("Greifvogel")
    xml = METADATA.replace("UTF-8", "ISO-8859-1").replace("Vogel", "Vögel")
    with zipfile.ZipFile(tmp_path / "all_text/metadata.zip", "w") as archive:
        archive.writestr(member, xml.encode("latin1"))
        if unzip_into:
            archive.extractall(tmp_path / unzip_into)
    texts = {"en": "A kite\nOwn work", "de": "Ein Milan\nVögel\nGreifvogel", "fr": ""}
    expected = [Document("7", tmp_path / picture, texts, "RedKite.jpg")]
    assert load(tmp_path) == expected
    (tmp_path / "all_text/metadata.zip").write_text("cut short")
    with pytest.raises(NearsightError, match=r"metadata\.zip is damaged"):
        load(tmp_path)
    if unzip_into:
        (tmp_path / "all_text/metadata.zip").unlink()
        assert load(tmp_path) == expected


def test_the_declaration_decides_the_encoding_of_xml(tmp_path):
    declaration = '<?xml version="1.0" encoding="{}"?>'.format
    topic = '<topic><number>1</number><title xml:lang="fr">Forêt</title></topic>'
    for encoding in ("ISO-8859-1", "UTF-16"):
        (tmp_path / "t.xml").write_text(declaration(encoding) + topic, encoding)
        assert load_topics(tmp_path / "t.xml") == {"1": {"fr": "Forêt"}}
    (tmp_path / "t.xml").write_text(declaration("unknown") + topic, "utf-8")
    with pytest.raises(NearsightError, match="declares an encoding that cannot be read"):
        load_topics(tmp_path / "t.xml")
    abstract = "<doc><docno>1</docno><text>Kármán</text></doc>"
    (tmp_path / "cran.all.xml").write_text(declaration("ISO-8859-1") + abstract, "latin1")
    assert load(tmp_path) == [Document("1", texts={"en": "Kármán"})]


def test_the_topics_and_judgements_of_2011_are_found(tmp_path):
    for year in (2010, 2011):
        (folder := tmp_path / f"wikipedia_topics_{year}").mkdir()
        files = folder / f"wikipedia_topics_{year}_v3.xml", folder / f"wikipedia_{year}.qrels"
        for file in (*files, folder.with_suffix(".zip")):
            file.touch()
    assert find_judgements(tmp_path) == files

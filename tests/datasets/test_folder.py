import pytest
from PIL import Image

from nearsight import NearsightError
from nearsight.datasets import Item, load_dataset
from nearsight.datasets.search_collections import load_documents
from nearsight.datasets.sources import items_of, items_or_files
from nearsight.media import write_sidecar


def photo(file, descriptions=(), keyword=""):
    texts = "".join(f'<li xml:lang="{tag}">{text}</li>' for tag, text in dict(descriptions).items())
    xmp = f"""<RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:subject="{keyword}">
    <dc:description><Alt>{texts}</Alt></dc:description></Description></RDF>"""
    file.parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8)).save(file, xmp=xmp.encode())
    return file


@pytest.fixture
def album(tmp_path):
    photo(tmp_path / "a.jpg", {"x-default": "Ein Hund", "de-DE": "Ein Hund", "fr": "Chien"}, "dog")
    photo(tmp_path / "b.jpg", keyword="cat")
    write_sidecar(photo(tmp_path / "c.jpg"), description="Ours", keywords=["ours"])
    photo(tmp_path / "trip/d.jpg", {"x-default": "A kite", "es": "Cometa"})
    return tmp_path


@pytest.mark.parametrize(
    ("need", "ids", "warning"),
    [
        ("captions", ["a.jpg", "trip/d.jpg"], "Left out 2 of the 4 files"),
        ("labels", ["a.jpg", "b.jpg"], "Left out 2 of the 4 files"),
        ("either", ["a.jpg", "b.jpg", "trip/d.jpg"], "Left out 1 of the 4 files"),
    ],
)
def test_photos_without_text_are_left_out_with_one_warning(need, ids, warning, album, caplog):
    dataset, items = items_of(album, "train", need)
    assert [item.id for item in items] == ids
    assert items[0] == Item("a.jpg", album / "a.jpg", ("Ein Hund",), labels=("dog",))
    assert dataset.known_damaged == {"b.jpg"} & set(ids)
    assert len(caplog.messages) == 1
    assert warning in caplog.text


def test_one_photo(album):
    assert items_of(album / "trip/d.jpg", "train")[1][0].captions == ("A kite",)
    with pytest.raises(
        NearsightError, match=r"no description in .*photo manager.*'caption' column"
    ):
        items_of(album / "b.jpg", "train", "captions")
    with pytest.raises(NearsightError, match=r"gone\.jpg: No such file"):
        items_of(album / "gone.jpg", "train")


def test_faults_do_not_stop_the_rest(album, caplog):
    (album / "bad.jpg").touch()
    photo(album / "long.jpg", {"en": "word " * 3000})
    dataset, items = items_of(album, "train", "captions")
    assert [item.id for item in items] == ["a.jpg", "trip/d.jpg", "bad.jpg"]
    assert not dataset.known_damaged
    assert "bad.jpg: not a picture" in caplog.text
    assert "long.jpg: a description above 10,000" in caplog.text


def test_prediction_sees_every_photo_and_no_keywords(album):
    items = items_or_files(album, None, pytest.fail)
    assert len(items) == 4
    assert not any(item.tags or item.labels for item in items)


def test_text_to_search(album):
    assert {
        document.id: document.texts for document in load_documents(album, "train", pytest.fail)
    } == {
        "a.jpg": {"en": "dog", "de": "Ein Hund", "fr": "Chien"},
        "b.jpg": {"en": "cat"},
        "c.jpg": {"en": ""},
        "trip/d.jpg": {"en": "A kite\nCometa"},
    }


def test_load_dataset_takes_a_folder_or_a_photo(album):
    items = load_dataset(album).split()
    assert [item.captions for item in items] == [("Ein Hund",), (), (), ("A kite",)]
    assert load_dataset(album / "b.jpg").split() == [Item("b.jpg", album / "b.jpg", (), ("cat",))]

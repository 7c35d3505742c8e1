"""An index follows its photos, and survives the accidents that happen to them."""

import errno
import shutil
from pathlib import Path

import pytest

from nearsight import NearsightError
from nearsight.cli import main
from nearsight.search import Document, Index, Searcher, _searcher, build_index

pytestmark = pytest.mark.usefixtures("colour_network")
TEXTS = {"cherry": "red", "frog": "green", "sky": "blue"}


def describe(photo, text):
    Path(f"{photo}.xmp").write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        f'xmlns:dc="http://purl.org/dc/elements/1.1/" dc:description="{text}"/></rdf:RDF>'
    )


@pytest.fixture
def library(paint, tmp_path):
    """library/trip/0.png to 2.png, and a table that describes them."""
    (tmp_path / "library").mkdir()
    for number, colour in enumerate(TEXTS.values()):
        paint(f"library/trip/{number}.png", colour)
    rows = "".join(f"library/trip/{number}.png,{text}\n" for number, text in enumerate(TEXTS))
    (tmp_path / "table.csv").write_text(f"file,caption\n{rows}")
    return tmp_path / "library"


@pytest.fixture(params=[True, False], ids=["pictures", "text only"])
def index(request, library, tmp_path):
    build_index(tmp_path / "i", tmp_path / "table.csv", pictures=request.param, n_components=2)
    return Index(tmp_path / "i")


@pytest.fixture
def found(tmp_path):
    """The files, within the library, whose text has a word."""

    def search(word):
        hits = Searcher(tmp_path / "i", method="paper").search(word)
        return [hit.file and hit.file.partition("library/")[2] for hit in hits]

    return search


def test_a_renamed_folder_keeps_its_documents_and_their_text(index, library, found, network):
    (library / "trip").rename(library / "2024")
    for _ in range(2):
        added = index.add(library)
        assert (added.documents, added.texts, added.missing) == (3, 3, [])
    assert found("frog") == ["2024/1.png"]
    assert not network


def test_two_photos_can_swap_their_names(index, library, found):
    for old, new in ("0x", "10", "x1"):
        (library / f"trip/{old}.png").rename(library / f"trip/{new}.png")
    assert index.add(library).documents == 3
    assert (found("cherry"), found("frog")) == (["trip/1.png"], ["trip/0.png"])


def test_a_new_photo_at_an_old_path_inherits_no_text(index, library, found, paint, tmp_path):
    (library / "trip/0.png").rename(tmp_path / "away.png")
    paint("library/trip/0.png", "blue")
    for _ in range(2):
        added = index.add(library)
        assert (added.documents, added.texts, len(added.missing)) == (4, 3, 1)
    assert found("cherry") == [None]

    (tmp_path / "away.png").rename(library / "back.png")
    added = index.add(library)
    assert (added.documents, added.missing, found("cherry")) == (4, [], ["back.png"])


def test_a_table_that_describes_the_new_photo_replaces_the_old(index, found, paint, tmp_path):
    paint("library/trip/0.png", "blue")
    (tmp_path / "new.csv").write_text("file,caption\nlibrary/trip/0.png,whale\n")
    added = index.add(tmp_path / "new.csv")
    assert (added.documents, added.missing) == (3, [])
    assert (found("whale"), found("cherry")) == (["trip/0.png"], [])


def test_a_copy_adds_only_its_text_unless_it_has_an_id(index, library, found):
    shutil.copytree(library / "trip", library / "backup")
    describe(library / "backup/1.png", "pond")
    assert index.add(library).documents == 3
    assert found("pond") == found("frog") == ["trip/1.png"]
    assert index.add([Document("n7", library / "backup/1.png", {"en": "toad"})]).documents == 4


def test_a_deleted_description_no_longer_matches(library, found, tmp_path):
    for number, text in enumerate(TEXTS):
        describe(library / f"trip/{number}.png", text)
    build_index(tmp_path / "i", library, n_components=2)
    index = Index(tmp_path / "i")
    index.add([Document("trip/0.png", None, {"de": "Kirsche"})])
    (library / "trip/0.png.xmp").unlink()
    describe(library / "trip/1.png", "pond")
    index.add(library)
    assert found("cherry") == found({"en": "frog"}) == []
    assert (found("Kirsche"), found("pond")) == (["trip/0.png"], ["trip/1.png"])


def test_missing_photos_are_counted_and_pruned(index, library, found, run, tmp_path):
    (library / "trip/1.png").unlink()
    assert "1 missing, such as library/trip/1.png" in run("search", "add", tmp_path / "i", library)
    assert len(index) == 3
    assert "holds 2 documents" in run("search", "add", tmp_path / "i", library, "--prune")
    assert found("frog") == []

    shutil.rmtree(library)
    with pytest.raises(NearsightError, match="Every picture is missing"):
        index.add(tmp_path / "table.csv", prune=True)
    assert len(index) == 2


@pytest.mark.parametrize("source", ["table.csv", "library"])
def test_building_again_while_the_drive_is_away(source, library, paint, tmp_path):
    paint("library/local.png", "red")
    build_index(tmp_path / "i", tmp_path / source, n_components=2)
    before = Index(tmp_path / "i").info()
    (library / "trip").rename(tmp_path / "unplugged")
    with pytest.raises(SystemExit, match=r"3 of the . pictures .* cannot be read now"):
        main(["search", "build", str(tmp_path / "i"), str(tmp_path / source)])
    assert Index(tmp_path / "i").info() == before
    assert build_index(tmp_path / "i", tmp_path / source, n_components=2, force=True).pictures <= 1


def test_building_again_after_deleting_or_moving_photos(library, tmp_path):
    build_index(tmp_path / "i", library, n_components=2)
    (library / "trip/0.png").unlink()
    assert build_index(tmp_path / "i", library, n_components=2).pictures == 2
    (library / "trip").rename(library / "2024")
    assert build_index(tmp_path / "i", library, n_components=2).pictures == 2


def test_an_open_searcher_follows_a_change(library, paint, tmp_path):
    build_index(tmp_path / "i", library, method="paper", n_components=2)
    searcher = Searcher(tmp_path / "i")
    searcher.estimator.set_params(depth=77)
    new = paint("library/new.png", "blue")
    Index(tmp_path / "i").add(library)
    assert searcher.like(new)[0].id == "new.png"
    assert (len(searcher), searcher.estimator.depth) == (4, 77)


def test_a_searcher_opens_while_the_index_changes(library, tmp_path, monkeypatch):
    build_index(tmp_path / "i", library, method="paper", n_components=2)
    read_text = _searcher.read_text

    def change_first(folder):
        monkeypatch.setattr(_searcher, "read_text", read_text)
        Index(tmp_path / "i").remove("trip/0.png")
        return read_text(folder)

    monkeypatch.setattr(_searcher, "read_text", change_first)
    assert len(Searcher(tmp_path / "i")) == 2


@pytest.mark.parametrize("method", ["write_bytes", "write_text"])
def test_a_full_disk_is_one_line_and_changes_nothing(method, index, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, method, full)
    with pytest.raises(NearsightError, match=r"is as it was: .*No space left"):
        index.add([Document("new", None, {"en": "whale"})])
    assert len(index) == 3

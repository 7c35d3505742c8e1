import hashlib

import pytest
from PIL import Image

from nearsight.media import load_frames
from nearsight.media.files import content_id, walk


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def walked(folder):
    return [file.relative_to(folder).as_posix() for file in walk([folder])]


@pytest.mark.parametrize(
    "name",
    [
        "2020/@eaDir/a.jpg",
        "#Recycle",
        "#snapshot/GMT+01",
        "@Recently-Snapshot",
        "$RECYCLE.BIN/S-1-5",
        "System Volume Information",
        "__MACOSX",
        "Catalog Previews.lrdata/0",
        "Family.photoslibrary/resources/derivatives",
        "Old.aplibrary/Previews",
        "Shoot/CaptureOne/Cache/Proxies",
        "Google Photos/Trash",
    ],
)
def test_bins_and_thumbnail_stores_are_skipped_unless_named(name, tmp_path):
    touch(tmp_path, "a.jpg", f"{name}/b.jpg")
    assert walked(tmp_path) == ["a.jpg"]
    assert walked(tmp_path / name) == ["b.jpg"]


def test_albums_with_similar_names_and_originals_are_read(tmp_path):
    albums = ["#1", "@home", "My.photoslibrary/originals/0", "Recycled", "Trash", "thumbs"]
    names = [f"{album}/a.jpg" for album in albums]
    touch(tmp_path, *names)
    assert walked(tmp_path) == names


@pytest.mark.parametrize("mark", [".immich", "CACHEDIR.TAG"])
def test_a_marked_store_is_skipped(mark, tmp_path):
    touch(tmp_path, "library/a.jpg", "library/.immich", "thumbs/a.webp", f"thumbs/{mark}")
    assert walked(tmp_path) == ["library/a.jpg"]


def test_unread_formats_are_counted_in_one_warning(tmp_path, caplog):
    touch(tmp_path, "a/1.jpg", "a/1.NEF", "a/notes.pdf", "a/@eaDir/2.nef", "b/2.nef", "b/3.jxl")
    picture, error = walk([tmp_path / "a", tmp_path / "b"])
    assert (picture.name, error.cause) == ("1.jpg", "the folder holds no pictures or clips")
    (warning,) = caplog.messages
    assert ": 2 .nef, 1 .jxl. " in warning


@pytest.mark.parametrize("suffix", ["HIF", "mpo", "jp2", "pgm", "tga"])
def test_rarer_formats_are_found_and_read(suffix, tmp_path):
    Image.new("L", (16, 8)).save(tmp_path / f"a.{suffix}")
    assert [load_frames(file)[0].size for file in walk([tmp_path])] == [(16, 8)]


def test_the_id_of_a_camcorder_clip_is_the_hash_of_all_its_bytes(tmp_path):
    data = bytes(5_000_000)
    (tmp_path / "a.mod").write_bytes(data)
    assert content_id(tmp_path / "a.mod") == hashlib.sha256(data).hexdigest()[:32]

import subprocess
import sys

from nearsight.media import load_frames, load_picture
from nearsight.search import Searcher


def test_a_warning_cannot_drive_the_terminal(tmp_path):
    table = tmp_path / "album.csv"
    table.write_text("file,en\ngone\x1b[2J.jpg,a dog\n")
    command = [sys.executable, "-c", "from nearsight.cli import main; main()", "search", "build"]
    done = subprocess.run(
        [*command, tmp_path / "index", table], capture_output=True, encoding="utf-8", check=False
    )
    assert "gone\ufffd[2J.jpg" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_tilde_is_the_home_folder(run, make_pictures, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    name = make_pictures(1)[0].name
    assert load_picture(f"~/{name}").size == load_frames(f"~/{name}")[0].size == (96, 64)
    (tmp_path / "album.csv").write_text(f"file,en\n{name},a dog\n")
    run("search", "build", "~/index", "~/album.csv", "--no-pictures")
    assert (tmp_path / "index").is_dir()
    assert [hit.id for hit in Searcher("~/index").search("dog")] == [name]


def test_a_name_may_begin_with_a_tilde(make_pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_pictures(1)[0].rename("~draft.png")
    assert load_picture("~draft.png").size == load_frames("~draft.png")[0].size == (96, 64)

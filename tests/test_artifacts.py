import json
import signal
import subprocess
import sys

import pytest

from nearsight import NearsightError
from nearsight._storage.artifacts import ArtifactStore

KEY = "0123456789abcdef"
WRITER = f"""
import itertools, sys
from pathlib import Path
from nearsight._storage.artifacts import ArtifactStore
for n in itertools.count():
    with ArtifactStore(Path(sys.argv[1]), "index", 1, "").writing("{KEY}") as (work, facts):
        (work / "file").write_text(facts.setdefault("text", str(n) * 1000))
    print(flush=True)
"""


@pytest.fixture
def shelf(tmp_path):
    shelf = ArtifactStore(tmp_path / "shelf", "index", 1, "search build")
    with shelf.writing(KEY) as (work, facts):
        (work / "file").write_text(facts.setdefault("text", "first"))
    return shelf


def test_a_killed_writer_leaves_a_whole_version(shelf):
    for turns in range(1, 7):
        command = [sys.executable, "-c", WRITER, shelf.folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
            assert all(writer.stdout.readline() for _ in range(turns))
            writer.send_signal(signal.SIGKILL)
        folder, facts = shelf.read()
        assert (folder / "file").read_text() == facts["text"]


def test_a_second_writer_is_refused_and_a_reader_is_not(shelf):
    with shelf.writing(KEY):
        assert shelf.read()[1] == {"text": "first"}
        with pytest.raises(NearsightError, match="Another process"), shelf.writing(KEY):
            pass


def test_nothing_of_the_users_is_removed(shelf, tmp_path):
    (shelf.folder / "nearsight-data-backup").mkdir()
    with shelf.writing(KEY):
        pass
    assert (shelf.folder / "nearsight-data-backup").exists()
    for folder, message in ((tmp_path, "new or empty"), (shelf.folder, "its kind is index")):
        with (
            pytest.raises(NearsightError, match=message),
            ArtifactStore(folder, "model", 1, "").writing(KEY),
        ):
            pass


def test_what_is_wrong_is_named(shelf):
    manifest = shelf.folder / "nearsight.json"
    (shelf.read()[0] / "file").write_text("cut")
    with pytest.raises(NearsightError, match=r"truncated.*file should have 5 bytes"):
        shelf.read()
    for text, message in ((json.dumps({"kind": "index", "format": 2}), "newer"), ("{", "damaged")):
        manifest.write_text(text)
        with pytest.raises(NearsightError, match=message):
            shelf.read()
    manifest.unlink()
    with pytest.raises(NearsightError, match="nearsight search build"):
        shelf.read()


def test_an_interrupted_first_run_resumes(tmp_path):
    shelf = ArtifactStore(tmp_path / "new", "index", 1, "search build")
    with pytest.raises(KeyboardInterrupt), shelf.writing(KEY) as (work, _):
        (work / "file").write_text("done")
        raise KeyboardInterrupt
    with shelf.writing(KEY) as (work, _):
        assert (work / "file").read_text() == "done"

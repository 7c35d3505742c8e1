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
    with ArtifactStore(Path(sys.argv[1]), "index", 1, "").writing("{KEY}") as (work, metadata):
        (work / "file").write_text(metadata.setdefault("text", str(n) * 1000))
    print(flush=True)
"""


@pytest.fixture
def store(tmp_path):
    store = ArtifactStore(tmp_path / "store", "index", 1, "search build")
    with store.writing(KEY) as (work, metadata):
        (work / "file").write_text(metadata.setdefault("text", "first"))
    return store


def test_a_killed_writer_leaves_a_whole_version(store):
    for turns in range(1, 7):
        command = [sys.executable, "-c", WRITER, store.folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
            assert all(writer.stdout.readline() for _ in range(turns))
            writer.send_signal(signal.SIGKILL)
        folder, metadata = store.read()
        assert (folder / "file").read_text() == metadata["text"]


def test_a_second_writer_is_refused_and_a_reader_is_not(store):
    with store.writing(KEY):
        assert store.read()[1] == {"text": "first"}
        with pytest.raises(NearsightError, match="Another process"), store.writing(KEY):
            pass


def test_nothing_of_the_users_is_removed(store, tmp_path):
    (store.folder / "nearsight-data-backup").mkdir()
    with store.writing(KEY):
        pass
    assert (store.folder / "nearsight-data-backup").exists()
    for folder, message in ((tmp_path, "new or empty"), (store.folder, "its kind is index")):
        with (
            pytest.raises(NearsightError, match=message),
            ArtifactStore(folder, "model", 1, "").writing(KEY),
        ):
            pass


def test_what_is_wrong_is_named(store):
    manifest = store.folder / "nearsight.json"
    (store.read()[0] / "file").write_text("cut")
    with pytest.raises(NearsightError, match=r"truncated.*file should have 5 bytes"):
        store.read()
    for text, message in ((json.dumps({"kind": "index", "format": 2}), "newer"), ("{", "damaged")):
        manifest.write_text(text)
        with pytest.raises(NearsightError, match=message):
            store.read()
    manifest.unlink()
    with pytest.raises(NearsightError, match="nearsight search build"):
        store.read()


def test_an_interrupted_first_run_resumes(tmp_path):
    store = ArtifactStore(tmp_path / "new", "index", 1, "search build")
    with pytest.raises(KeyboardInterrupt), store.writing(KEY) as (work, _):
        (work / "file").write_text("done")
        raise KeyboardInterrupt
    with store.writing(KEY) as (work, _):
        assert (work / "file").read_text() == "done"

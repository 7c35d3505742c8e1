"""Real processes, killed or starved of disk, against one corpus."""

import multiprocessing
import os
import resource
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from nearsight import NearsightError
from nearsight.captioning import Captioner, Corpus, _intake, _tables, build_corpus
from nearsight.captioning.database import CorpusDatabase
from nearsight.encoders import Encoder

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def start(work):
    """Forked, so that the child has the stand-in network and needs no time to import."""
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    return process


def exit_code(process):
    process.join(60)
    return process.exitcode


def assert_whole(folder, items):
    """The corpus is sound, and has at least these items, each findable."""
    captioner, size = Captioner(folder, k=1000), len(Corpus(folder))
    for item, result in zip(items, captioner.caption_all(i.file for i in items), strict=True):
        assert len(result.neighbours) == size
        assert (item.id, 0) in [(near.id, near.distance) for near in result.neighbours]
    with closing(sqlite3.connect(folder / "corpus.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for table in ("items", "features"):
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone() == (size,)


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_sigkill_at_random_moments(folder, items, rng, monkeypatch):
    monkeypatch.setattr(_intake, "FILES_PER_COMMIT", 2)
    Encoder("resnet18").encode(item.file for item in items[:200])  # the time is then spent writing

    def keep_writing():
        while True:
            Corpus(folder).add(items[10:200])
            Corpus(folder).remove(item.id for item in items[10:200])

    interrupted = 0
    for _ in range(25):
        writer = start(keep_writing)
        time.sleep(rng.uniform(0.02, 0.25))
        writer.kill()
        assert exit_code(writer) == -signal.SIGKILL
        interrupted += (folder / "corpus.sqlite-journal").exists()
        assert_whole(folder, items[:2])
    assert interrupted, "no kill fell inside a transaction"
    Corpus(folder).add(items[:200])
    assert len(Corpus(folder)) == 200
    assert_whole(folder, items[:10])


def test_death_while_the_file_is_half_written(folder, items):
    Encoder("resnet18").encode(item.file for item in items[:100])
    size = (folder / "corpus.sqlite").stat().st_size

    def add_and_die_in_the_commit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 20_000,) * 2)
        Corpus(folder).add(items[:100])

    assert exit_code(start(add_and_die_in_the_commit)) == -signal.SIGXFSZ
    assert (folder / "corpus.sqlite").stat().st_size > size
    assert len(Corpus(folder)) == 10
    assert_whole(folder, items[:10])


def test_a_killed_build_can_be_run_again(network, items, tmp_path, monkeypatch):
    def build_and_die():
        monkeypatch.setattr(_tables.Tables, "save", die)
        build_corpus(tmp_path / "c", items[:20])

    assert exit_code(start(build_and_die)) == -signal.SIGKILL
    with pytest.raises(NearsightError, match="no finished corpus"):
        Corpus(tmp_path / "c")
    assert build_corpus(tmp_path / "c", items[:20]).new == 20


@pytest.mark.parametrize("room", [0, 50_000])
def test_a_full_disk(room, folder, items):
    Encoder("resnet18").encode(item.file for item in items[:100])
    limit = room and room + (folder / "corpus.sqlite").stat().st_size

    def add_without_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises(NearsightError, match="What it held is safe"):
            Corpus(folder).add(items[:100])
        assert len(Corpus(folder)) == 10

    assert exit_code(start(add_without_room)) == 0
    assert_whole(folder, items[:10])


def test_writers_take_turns_while_a_reader_works(folder, items, monkeypatch):
    monkeypatch.setattr(_intake, "FILES_PER_COMMIT", 3)
    captioner = Captioner(folder)
    captioner.caption(items[0].file)
    writers = [
        start(lambda: Corpus(folder).add(items[10:70])),
        start(lambda: Corpus(folder).add(items[40:90][::-1])),
        start(lambda: [Corpus(folder).refit(bits=bits) for bits in (256, 384, 128)]),
    ]
    while any(writer.is_alive() for writer in writers):
        assert captioner.caption(items[0].file).neighbours[0].distance == 0
    assert list(map(exit_code, writers)) == [0, 0, 0]
    assert len(Corpus(folder)) == 90
    assert_whole(folder, items[:90:7])


def test_a_stalled_writer_does_not_stop_a_reader(folder, items):
    with CorpusDatabase(folder).writing() as tables:
        tables.delete(0)
        tables.refit("lsh", 8192)  # more than SQLite's page cache
        assert Captioner(folder).caption(items[0].file).source == items[0].id

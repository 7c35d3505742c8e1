import errno
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numba.core.caching import FunctionCache

from nearsight._core.compiling import cpu_kernel
from nearsight._storage.cache import Cache, cache_folder, cached
from nearsight._storage.fingerprint import digest
from nearsight.cli import main
from nearsight.encoders import Encoder


def test_arrays_are_computed_once_for_each_argument(empty_cache, capsys):
    @cached
    def identity(size):
        print("computed", size)
        return {"matrix": np.eye(size, dtype=np.int32)}

    for size in (2, 3, 2):
        np.testing.assert_array_equal(
            identity(size)["matrix"], np.eye(size, dtype="i4"), strict=True
        )
    assert capsys.readouterr().out == "computed 2\ncomputed 3\n"


def test_digests_tell_lookalikes_apart():
    zeros = np.zeros(4, np.int32)
    cases = [
        ("ab", "c"),
        ("a", "bc"),
        (1,),
        ("1",),
        (zeros,),
        (zeros.reshape(2, 2),),
        (zeros.view("f4"),),
    ]
    assert len({digest(*case) for case in cases}) == len(cases)


def execute(file, *statements):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database, database:
        for statement in statements:
            database.execute(statement)


@pytest.fixture
def photos(paint):
    return [paint(f"{number}.png", "red") for number in range(3)]


def feature_file():
    (file,) = cache_folder().glob("features-*")
    return file


def test_damage_anywhere_in_the_file_never_changes_a_feature(network, photos, rng):
    encoder = Encoder("resnet18")
    expected = encoder.encode(photos).features
    file = feature_file()
    healthy = file.read_bytes()
    used = np.flatnonzero(np.frombuffer(healthy, "u1"))
    for start in [*range(0, 108, 4), *rng.choice(used, 150)]:
        damaged = bytearray(healthy)
        damaged[start : start + 4] = rng.bytes(4)
        file.write_bytes(damaged)
        np.testing.assert_array_equal(encoder.encode(photos).features, expected)
    assert len(network) > 100


def test_a_file_that_is_no_database_is_replaced(network, photos, caplog):
    encoder = Encoder("resnet18")
    encoder.encode(photos)
    feature_file().write_bytes(b"not a database" * 100)
    for _ in range(2):
        encoder.encode(photos)
    assert len(network) == 6
    assert "is damaged" in caplog.text


def test_features_without_checksums_are_used_unless_damaged(network, photos):
    encoder = Encoder("resnet18")
    expected = encoder.encode(photos).features
    execute(
        feature_file(),
        "DROP TABLE checksums",
        f"UPDATE cache SET value = x'{'ff' * 2048}' WHERE rowid = 1",
        "UPDATE cache SET value = substr(value, 1, 100) WHERE rowid = 2",
    )
    np.testing.assert_array_equal(encoder.encode(photos).features, expected)
    assert len(network) == 3 + 2


@pytest.mark.parametrize("pragma", ["query_only = 1", "max_page_count = 1"])
def test_a_read_only_or_full_cache_is_still_read(pragma, network, photos, monkeypatch, caplog):
    encoder, connect = Encoder("resnet18"), sqlite3.connect
    encoder.encode(photos[:1])

    def restricted(*arguments, **keywords):
        database = connect(*arguments, **keywords)
        database.execute(f"PRAGMA {pragma}")
        return database

    monkeypatch.setattr(sqlite3, "connect", restricted)
    for _ in range(2):
        assert encoder.encode(photos).kept == [0, 1, 2]
    assert len(network) == 1 + 2 + 2
    assert caplog.text.count("cannot be used") == 1


def test_a_cache_folder_that_cannot_be_made_stops_nothing(network, photos, monkeypatch):
    monkeypatch.setenv("NEARSIGHT_CACHE", str(photos[0]))
    assert Encoder("resnet18").encode(photos).kept == [0, 1, 2]


def test_the_command_shows_and_clears_what_is_cached(empty_cache, run):
    assert "Nothing" in run("cache")
    for name, version in [("experiments", 0), ("features-vgg16", 1), ("features-vgg16", 2)]:
        Cache(name, digest(version)).put({"key": b"value"})
    execute(cache_folder() / "experiments.sqlite", "CREATE TABLE cache (key PRIMARY KEY, value)")
    (index := cache_folder() / f"search-{digest(1)}" / "data").mkdir(parents=True)
    (index / "arrays").write_bytes(bytes(2_500_000))

    shown = run("cache").splitlines()
    assert [line.split()[1] for line in shown] == ["experiments", "features-vgg16", "search", "in"]
    assert shown[2].split()[0] == "2.50MB"
    with pytest.raises(SystemExit, match="Choose from: experiments"):
        main(["cache", "--clear", "search", "serch"])
    run("cache", "--clear", "features-vgg16")
    assert len(list(cache_folder().iterdir())) == 3
    run("cache", "--clear")
    assert not list(cache_folder().iterdir())


def test_clearing_spares_what_others_put_in_the_folder(empty_cache, run):
    for name in ("notes.sqlite", "experiments.sqlite", "notes-0123456789ab.sqlite"):
        execute(cache_folder() / name, "CREATE TABLE notes (text)")
    for name in ("tmp_results", "tmpabcd1234", "backup-202612290000", f"run-{digest(1)}", "demo"):
        (cache_folder() / name).mkdir()
    (cache_folder() / "caption-scores.sqlite").write_text("scores")
    before = {path: path.stat().st_mtime_ns for path in cache_folder().iterdir()}
    Cache("experiments").put({"key": b"value"})
    run("cache", "--clear")
    assert {path: path.stat().st_mtime_ns for path in cache_folder().iterdir()} == before


def test_a_kernel_runs_although_the_disk_is_full(monkeypatch):
    attempts = []

    def full(*arguments):
        attempts.append(arguments)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FunctionCache, "save_overload", full)
    assert cpu_kernel()(lambda x: x + 1)(1) == 2
    assert len(attempts) == 1

import numpy as np
import pytest

from nearsight import NearsightError
from nearsight._storage.cache import Cache, cache_folder, cached
from nearsight._storage.fingerprint import digest
from nearsight.cli import main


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


def test_a_damaged_cache_says_what_to_do(empty_cache):
    cache = Cache("test")
    cache.put({"key": b"value"})
    cache.file.write_bytes(b"not a database" * 100)
    with pytest.raises(NearsightError, match="safe to delete"):
        list(cache.get(["key"]))


def test_the_command_shows_and_clears_only_what_is_ours(empty_cache, run):
    assert "Nothing" in run("cache")
    for name in ("experiments", "features-vgg16-0123456789ab", "features-vgg16-ba9876543210"):
        Cache(name).put({"key": b"value"})
    (index := cache_folder() / f"search-{digest(1)}" / "data").mkdir(parents=True)
    (index / "arrays").write_bytes(bytes(2_500_000))
    (cache_folder() / "notes.txt").touch()

    shown = run("cache").splitlines()
    assert [line.split()[1] for line in shown] == ["experiments", "features-vgg16", "search", "in"]
    assert shown[2].split()[0] == "2.50MB"
    with pytest.raises(SystemExit, match="Choose from: experiments"):
        main(["cache", "--clear", "search", "serch"])
    run("cache", "--clear", "features-vgg16")
    assert len(list(cache_folder().iterdir())) == 3
    run("cache", "--clear")
    assert [path.name for path in cache_folder().iterdir()] == ["notes.txt"]

import numpy as np
import pytest

from nearsight import NearsightError
from nearsight._cache import Cache, digest


def test_an_array_is_computed_once(empty_cache):
    Cache("test").array("key", lambda: np.eye(2, dtype=np.int32))
    again = Cache("test").array("key", lambda: pytest.fail("computed twice"))
    np.testing.assert_array_equal(again, np.eye(2, dtype=np.int32), strict=True)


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

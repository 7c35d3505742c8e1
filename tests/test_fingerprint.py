"""A cached result is found again only while the code that made it is the same."""

import copyreg
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import numba
import numpy as np
import pytest
import regex
from sklearn.decomposition import PCA

import nearsight
from nearsight._storage.cache import cached
from nearsight._storage.fingerprint import fingerprint
from nearsight.captioning import ConsensusCaptioner
from nearsight.hashing import ITQ

KEYS = """
import json, sys
from nearsight._storage.fingerprint import fingerprint
from nearsight.annotation import FisherKernels, KernelAnnotator
from nearsight.captioning import ConsensusCaptioner
from nearsight.encoders import Encoder
from nearsight.hashing import SDH
from nearsight.metrics import CaptionScorer
from nearsight.search import build_index

def keys(): return {
    "annotator": fingerprint(KernelAnnotator("precomputed")),
    "fisher": fingerprint(FisherKernels()),
    "captioner": fingerprint(ConsensusCaptioner(SDH())),
    "scorer": fingerprint(CaptionScorer),
    "index": fingerprint(build_index),
    "features": Encoder().fingerprint,
}
assert "torch" not in sys.modules
"""
SCORES = """
import numpy as np
from nearsight.annotation import KernelAnnotator
from nearsight.study.chapters.kernel_svm.measuring import Kernels
from nearsight.study.chapters.kernel_svm.runs import _run

noise = np.random.default_rng(0).random((24, 20))
tags = [["ab"[n % 2], "xyz"[n % 3]] for n in range(24)]
truth = np.arange(20)[:, None] % 2
kernels = Kernels([noise[:20]], [noise[20:]])
print(_run(KernelAnnotator("precomputed"), kernels, truth, tags[:20], tags[20:])["scores"].tolist())
"""


@pytest.fixture
def copy(tmp_path):
    """A copy of the library, with a function that runs a program on it and one that edits it."""
    root = Path(nearsight.__file__).parent
    shutil.copytree(root, tmp_path / "nearsight", ignore=shutil.ignore_patterns("*.nb?"))

    def run(program):
        variables = {"PYTHONPATH": str(tmp_path), "NEARSIGHT_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-c", program]
        return json.loads(subprocess.check_output(command, env=os.environ | variables))

    def edit(name, old="\n", new="\n\n"):
        file = tmp_path / "nearsight" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))

    return run, edit


def test_an_edit_changes_the_keys_of_what_uses_that_file_and_no_others(copy):
    run, edit = copy
    before = run(f"{KEYS}print(json.dumps(keys()))")
    for files, expected in {
        ("cli/_caption.py", "captioning/_cleaning.py", "study/explorer.py"): set(),
        ("metrics/divergence.py",): {"annotator", "index"},
        ("metrics/annotation.py", "search/_names.py"): {"annotator", "index"},
        ("fisher/_kernels.cu", "hashing/_scan.py"): {"fisher", "index", "captioner"},
        ("metrics/_statistics.py", "encoders/networks.py"): {"scorer", "index"},  # a late import
    }.items():
        for file in files:
            edit(file)
        after = run(f"{KEYS}print(json.dumps(keys()))")
        assert {name for name in before if after[name] != before[name]} == expected, files
        before = after


def test_an_edit_gives_new_scores_in_the_study(copy):
    run, edit = copy
    before = run(SCORES)
    assert run(f"import sklearn.svm; sklearn.svm.SVC.fit = None\n{SCORES}") == before  # cached
    edit("metrics/divergence.py", "0.5 * (", "0.0 * (")
    assert not np.allclose(run(SCORES), before)


NOTEBOOK = """
import numpy as np
from sklearn.base import BaseEstimator

SHIFT = 0
WEIGHTS = np.ones(3)

def helper(X, scale=1):
    return X * scale + SHIFT

class Base(BaseEstimator):
    sign = 1
    def fit(self, X, y=None):
        return self

class Hasher(Base):
    def transform(self, X):
        return np.array([self.sign * helper(row) @ WEIGHTS for row in X])

unrelated = 1
"""


def hasher_in_a_notebook(source):
    namespace = {"__name__": "cell"}
    exec(source, namespace)
    return namespace["Hasher"]()


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("unrelated = 1", "unrelated = 2", False),
        ("SHIFT = 0", "SHIFT = 1", True),
        ("np.ones", "np.zeros", True),
        ("scale=1", "scale=2", True),
        ("+ SHIFT", "- SHIFT", True),
        ("sign = 1", "sign = -1", True),
        ("return self\n", "return None\n", True),
        ("for row in X", "for row in X[::-1]", True),
    ],
)
def test_a_class_from_a_notebook_is_followed(old, new, changes):
    first, second = map(hasher_in_a_notebook, (NOTEBOOK, NOTEBOOK.replace(old, new)))
    assert (
        fingerprint(ConsensusCaptioner(first)) != fingerprint(ConsensusCaptioner(second))
    ) == changes


def test_code_that_is_still_loaded_does_not_take_the_key_of_its_edit(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (file := tmp_path / "my_method.py").write_text("def f(): return {'value': 1}")
    import my_method

    file.write_text("def f(): return {'value': 22}")
    assert cached(my_method.f)()["value"] == 1
    del sys.modules["my_method"]
    import my_method

    assert cached(my_method.f)()["value"] == 22
    del sys.modules["my_method"]


def test_an_edit_to_a_module_that_a_function_imports_is_never_missed(tmp_path, monkeypatch):
    @cached
    def compute():
        from my_late_method import VALUE

        return {"value": VALUE}

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (file := tmp_path / "my_late_method.py").write_text("VALUE = 1")
    assert compute()["value"] == 1
    file.write_text("VALUE = 22")
    assert compute()["value"] == 1  # It is still loaded.
    del sys.modules["my_late_method"]
    assert compute()["value"] == 22
    del sys.modules["my_late_method"]


def test_settings_data_and_closures_count(rng, tmp_path):
    def scaled(factor):
        return lambda X: factor * X

    (tmp_path / "a").write_text("one")
    first_contents = fingerprint(tmp_path / "a")
    (tmp_path / "a").write_text("two")
    points = rng.random((9, 3))
    values = [
        ITQ(8),
        ITQ(16),
        PCA(2),
        PCA(2).fit(points),
        PCA(2).fit(2 * points),
        scaled(1),
        scaled(2),
    ]
    values += [1, 1.0, "1", [1], {1: 1}, np.ones(1), np.ones(1, "f4"), tmp_path / "a"]
    values += [MappingProxyType({"a": 1}), MappingProxyType({"a": 2}), {3: 1}.keys(), {4: 1}.keys()]
    values += [np.ma.array([1, 2], mask=mask) for mask in ([0, 1], [1, 0])]
    values += [np.array([day], "datetime64[D]") for day in (1, 2)]
    values += [SimpleNamespace(fingerprint="same", n=n) for n in (1, 2)]
    values += [numba.njit(fastmath=fast)(scaled(1)) for fast in (False, True)]
    values += [tmp_path, tmp_path.parent]
    keys = list(map(fingerprint, values))
    assert len({*keys, first_contents}) == len(values) + 1
    assert list(map(fingerprint, values)) == keys


def test_an_object_that_hides_its_state_is_never_found_again():
    class Opaque:
        def __reduce_ex__(self, protocol):
            raise TypeError

    assert fingerprint(value := Opaque()) != fingerprint(value)
    assert fingerprint(threading.Lock()) == fingerprint(threading.Lock())


USE = """
import numpy as np
before, X = keys(), np.random.default_rng(0).random((20, 9))
CaptionScorer([["a dog"]] * 20).score(ConsensusCaptioner().fit(X, ["a dog"] * 20).predict(X))
KernelAnnotator().fit(X, X[:, :2] > 0.5)
FisherKernels(2).fit_transform(list((255 * np.random.rand(4, 64, 64, 3)).astype("u1")))
print(json.dumps([before, keys(), keys()]))
"""


def test_a_regular_expression_counts_by_its_text_and_flags(monkeypatch):
    # Its pickle has compiled code, in an order that changes between processes.
    monkeypatch.setitem(copyreg.dispatch_table, regex.Pattern, lambda _: os.urandom(8).hex())
    patterns = [regex.compile("a"), regex.compile("b"), regex.compile("a", regex.I)]
    assert len({fingerprint(pattern) for pattern in patterns * 2}) == 3


def test_keys_stay_the_same_after_use_in_a_fresh_process():
    first, *later = json.loads(subprocess.check_output([sys.executable, "-c", KEYS + USE]))
    assert later == [first, first]

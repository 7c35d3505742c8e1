"""Work that is not done again, and what other systems forbid."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from nearsight import NearsightError
from nearsight._core.threads import one_blas_thread, thread_map, thread_stream
from nearsight.annotation import Model, build_model
from nearsight.captioning import Captioner, Corpus, _confidence, _stored_estimator, build_corpus
from nearsight.datasets import Item
from nearsight.search import Document, Index, Searcher, _appending, build_index
from nearsight.study.runner import interruption

LISTENERS = []
sys.addaudithook(lambda event, arguments: [listen(event, arguments) for listen in LISTENERS])


@contextmanager
def listening(listen):
    LISTENERS.append(listen)
    try:
        yield
    finally:
        LISTENERS.remove(listen)


@pytest.fixture
def album(paint):
    colours = ("red", "green", "blue") * 4
    items = [
        Item(str(n), paint(f"album/{n}.png", colour), (f"a {colour} thing",), labels=(colour,))
        for n, colour in enumerate(colours)
    ]
    time.sleep(0.05)  # so that their stamps can be trusted
    return items


def test_adding_again_reads_no_picture_but_notices_an_edit(album, network, paint, tmp_path):
    folder, opened = album[0].file.parent, []
    build_corpus(tmp_path / "corpus", album, encoder="resnet18")
    build_index(tmp_path / "index", folder, encoder="resnet18", n_components=2)
    with listening(lambda event, arguments: event == "open" and opened.append(str(arguments[0]))):
        assert Corpus(tmp_path / "corpus").add(album).new == 0
        assert Index(tmp_path / "index").add(folder).documents == 12
    assert opened and not [name for name in opened if name.endswith(".png")]

    before = album[0].file.stat()
    paint("album/0.png", "blue")
    os.truncate(album[0].file, max(before.st_size, album[0].file.stat().st_size))
    os.utime(album[0].file, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(0.05)
    assert Corpus(tmp_path / "corpus").add(album).new == 1


def test_appending_gives_what_building_gives(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(_appending, "MIN_DOCUMENTS", 10)
    words = ["dog", "snow", "beach", "car", "Hund", "chien", "tree", "river"]
    documents = [
        Document(str(n), None, {str(rng.choice(["en", "de"])): " ".join(rng.choice(words, 4))})
        for n in range(60)
    ] + [Document("new", None, {"fr": "un zèbre"}, "dog.jpg")]
    build_index(tmp_path / "whole", documents)
    build_index(tmp_path / "parts", documents[:57])
    (stored,) = (file.stat().st_ino for file in tmp_path.glob("parts/*/text.json"))
    for document in documents[57:]:
        Index(tmp_path / "parts").add([document])
    assert [file.stat().st_ino for file in tmp_path.glob("parts/*/text.json")] == [stored]
    for query in ("dog snow", "Hund", "zèbre dog"):
        whole, parts = (Searcher(tmp_path / name).search(query, 99) for name in ("whole", "parts"))
        assert {hit.id: hit.score for hit in parts} == pytest.approx({h.id: h.score for h in whole})
    Index(tmp_path / "parts").add([Document("3", None, {"en": "a giraffe"})])
    Index(tmp_path / "parts").remove("58")
    assert len(Index(tmp_path / "parts")) == 60
    assert [hit.id for hit in Searcher(tmp_path / "parts").search("giraffe zèbre")] != []


def test_what_a_corpus_teaches_is_kept_until_it_changes(album, network, tmp_path, monkeypatch):
    monkeypatch.setattr(_stored_estimator, "MIN_ITEMS_TO_CACHE", 1)
    build_corpus(tmp_path / "corpus", album[:10], encoder="resnet18")
    fits = []

    def caption():
        def count(frame, event, _):
            if event == "call" and frame.f_code is _confidence._calibration.__code__:
                fits.append(1)

        sys.setprofile(count)  # Replacing the function would change the cache's key.
        try:
            return Captioner(tmp_path / "corpus").caption(album[-1].file)
        finally:
            sys.setprofile(None)

    assert caption() == caption() and len(fits) == 1
    Corpus(tmp_path / "corpus").add(album)
    assert caption().source == "11" and len(fits) == 2


def test_a_store_keeps_to_its_precision(album, network, tmp_path):
    build_corpus(tmp_path / "corpus", album[:6], encoder="resnet18", precision="fast")
    corpus = Corpus(tmp_path / "corpus")
    assert corpus.info()["precision"] == "fast"
    with pytest.raises(NearsightError, match="precision fast"):
        corpus.add(album, precision="exact")
    assert corpus.add(album).new == 6 and len(network) == 12
    assert Captioner(tmp_path / "corpus", precision="exact").caption(album[0].file).source == "0"
    assert len(network) == 13


def test_a_text_only_query_imports_no_network_library(tmp_path):
    build_index(tmp_path / "index", [Document("a", None, {"en": "a dog"})])
    code = (
        "import sys; from nearsight.search import Searcher;"
        "assert Searcher(sys.argv[1]).search('dog');"
        "assert not {'torch', 'transformers', 'timm', 'openvino'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "index"], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's maps")
@pytest.mark.parametrize("method", ["best", "paper"])
def test_no_mapped_file_is_deleted_or_renamed(method, album, network, tmp_path):
    """Windows refuses both."""
    changed, faults = [], []

    def listen(event, arguments):
        if event in ("os.rename", "shutil.rmtree") or (event == "os.remove" and arguments[1] < 0):
            changed.append(target := Path(arguments[0]))
            mapped = (Path(region.path) for region in psutil.Process().memory_maps())
            faults.extend((event, file) for file in mapped if file.is_relative_to(target))

    settings = {"method": method, "encoder": "resnet18"}
    settings |= {"n_components": 2} if method == "paper" else {}
    with listening(listen):
        build_model(tmp_path / "model", album[:10], **settings)
        Model(tmp_path / "model").add(album)
        Model(tmp_path / "model").remove("0")
        documents = [Document(item.id, item.file, {}) for item in album]
        build_index(tmp_path / "index", documents[:10], **settings | {"n_components": 2})
        Index(tmp_path / "index").add(documents)
    assert len(changed) > 20 and not faults


def test_ctrl_c_needs_no_signal_that_windows_lacks(monkeypatch):
    monkeypatch.setattr(interruption, "sys", SimpleNamespace(platform="win32", stderr=sys.stderr))
    known = {name: getattr(signal, name) for name in ("signal", "SIGINT", "SIGTERM")}
    monkeypatch.setattr(interruption, "signal", SimpleNamespace(**known))
    with pytest.raises(KeyboardInterrupt), interruption.Interruption() as stop:
        kernel = psutil.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        stop._ask()
    assert kernel.wait(10) != 0


def test_a_stream_keeps_its_order_and_gives_blas_its_threads_back():
    def square(number):
        with one_blas_thread():
            time.sleep(0.001 * (number % 3))
            return sum(thread_map(abs, [number] * number))

    list(thread_stream(square, range(2), bool))
    before = [pool["num_threads"] for pool in threadpool_info()]
    squares = thread_stream(square, iter(range(40)), is_large=lambda number: number % 7 == 0)
    assert list(squares) == (np.arange(40) ** 2).tolist()
    assert [pool["num_threads"] for pool in threadpool_info()] == before

"""One scheduler and real worker processes, all on loopback."""

import json
import operator
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import cached_property
from types import SimpleNamespace

import dask.config
import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

from nearsight import NearsightError, cluster
from nearsight._parallel.cluster import current_workers, shard_map
from nearsight._parallel.tasks import Held
from nearsight.annotation import _pooling, manhattan_distances
from nearsight.encoders import Encoder
from nearsight.fisher import FisherEncoder, GaussianMixture, manhattan
from nearsight.hashing import HammingIndex, _hamming_index
from nearsight.media import load_picture

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Farm:
    """Its workers have a folder of their own, so relative paths mean nothing to them."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, *words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=log))

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def staff(self, count):
        """At least so many workers."""
        for _ in range(count - len(self.client.nthreads())):
            self.start("worker", self.address, "--nthreads", "1", "--no-nanny")
        self.client.wait_for_workers(count, 120)
        return self

    def patch(self, name, make, workers=None):
        """On the workers, `name` becomes `make(what it was)`."""

        def apply(dask_worker):
            from pkgutil import resolve_name

            path, _, last = name.rpartition(".")
            holder = resolve_name(path)
            old = vars(holder)[last]
            vars(dask_worker).setdefault("patches", []).append((holder, last, old))
            setattr(holder, last, make(old))

        self.client.run(apply, workers=workers)

    def restore(self):
        def undo(dask_worker):
            for patch in reversed(vars(dask_worker).pop("patches", [])):
                setattr(*patch)
            if encoders := sys.modules.get("nearsight.encoders._encoder"):
                encoders._kept_encoder.cache_clear()

        self.client.run(undo)

    def doom(self, name, call):
        """One worker is killed as it makes its `call`-th call of `name`."""

        def fatal(function):
            calls = iter(range(1, call))
            return lambda *arguments: (
                function(*arguments) if next(calls, 0) else os.kill(os.getpid(), signal.SIGKILL)
            )

        victim = next(iter(self.client.nthreads()))
        self.patch(name, fatal, [victim])
        return victim

    def n_tasks(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


@pytest.fixture(scope="module")
def _farm(tmp_path_factory):
    farm = Farm(tmp_path_factory.mktemp("cluster"))
    try:
        farm.start_scheduler()
        with farm.client:
            yield farm
    finally:
        for process in farm.processes:
            process.kill()
            process.wait()


@pytest.fixture
def farm(_farm):
    yield _farm
    _farm.restore()


@pytest.fixture
def address(farm):
    return farm.staff(2).address


@pytest.fixture
def sent(monkeypatch):
    """The values that the client gives to workers to keep."""
    values, scatter = [], Client.scatter

    def spy(client, data, **options):
        values.extend(data)
        return scatter(client, data, **options)

    monkeypatch.setattr(Client, "scatter", spy)
    return values


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        yield


@pytest.fixture
def networks(farm, address, network):
    """The workers get the stand-in of `network`, and list in `loads` each time they load it."""

    def load(encoder):
        from distributed import get_worker

        vars(get_worker()).setdefault("loads", []).append(encoder.name)
        return lambda pictures: pictures.reshape(len(pictures), -1)[:, ::71][
            :, : encoder.n_features
        ]

    def loaded_once(old):
        new = cached_property(load)
        new.attrname = "_forward"
        return new

    farm.client.run(lambda dask_worker: vars(dask_worker).pop("loads", None))
    farm.patch("nearsight.encoders.Encoder._device", lambda old: "cpu")
    farm.patch("nearsight.encoders.Encoder._forward", loaded_once)
    return network


@pytest.fixture
def album(make_pictures, tmp_path, monkeypatch):
    rows = [
        f"{file.name},a photo of {n} dogs,{'ab'[n % 2]}\n"
        for n, file in enumerate(make_pictures(10, (48, 48)))
    ]
    (tmp_path / "album.csv").write_text("file,caption,labels\n" + "".join(rows))
    monkeypatch.chdir(tmp_path)
    return "album.csv"


def forget_features(monkeypatch, tmp_path):
    monkeypatch.setenv("NEARSIGHT_CACHE", str(tmp_path / os.urandom(4).hex()))


def stored(folder):
    return {file.name: file.read_bytes() for file in folder.glob("nearsight-data-*/*")}


def fitted(points):
    gmm = GaussianMixture(3, max_iter=4, tol=0, device="cpu", random_state=0).fit(points)
    return [
        array.tolist() for array in (gmm.weights_, gmm.means_, gmm.covariances_)
    ], gmm.lower_bounds_


def test_dask_is_imported_only_for_a_scheduler(album):
    code = (
        "import sys, nearsight.annotation, nearsight.captioning; from nearsight.cli import app;"
        f"app('search build i {album} --method paper'.split(), standalone_mode=False);"
        "print({'dask', 'distributed'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert "10 with a picture" in lines[0] and lines[1] == "set()"


def test_tasks_are_spread_in_order_and_few_at_a_time(farm, address):
    numbers = iter(range(30))
    with cluster(address):
        assert len({*shard_map(os.getpid, [()] * 8)} - {os.getpid()}) == 2
        results = shard_map(operator.sub, ((n, Held(1)) for n in numbers))
        assert next(results) == -1
        assert operator.length_hint(numbers) == 26
        assert list(results) == list(range(29))
        until(lambda: farm.n_tasks() == 0)


def test_the_environment_names_a_scheduler_unless_told_otherwise(farm, address, monkeypatch):
    monkeypatch.setenv("NEARSIGHT_SCHEDULER", address)
    farm.patch("os.environ", lambda old: {**old, "NEARSIGHT_SCHEDULER": address})
    assert list(shard_map(os.getpid, [()])) != [os.getpid()]
    assert list(shard_map(current_workers, [()])) == [None]
    with cluster(None):
        assert list(shard_map(os.getpid, [()])) == [os.getpid()]
    current_workers().close()


def test_em_is_the_same_and_its_points_go_once(address, sent, rng):
    points = rng.normal(size=(140_000, 5)).astype("f4")[:, :4]
    with cluster(address):
        assert GaussianMixture(2, tol=1).fit(points[:1000]).device_ != "cluster"
        spread = fitted(points)
    assert spread == fitted(points)
    assert_array_equal(np.vstack(sent), points)


@pytest.mark.parametrize("n_bits", [8, 128])
def test_hamming_search_is_the_same_and_codes_go_once(
    n_bits, farm, address, sent, rng, monkeypatch
):
    monkeypatch.setattr(_hamming_index, "BYTES_PER_SHARD", 128 * n_bits // 8)
    monkeypatch.setattr(_hamming_index, "KEYS_PER_SHARD", 600)
    codes = rng.integers(256, size=(400, n_bits // 8), dtype="u1")
    index, distances = HammingIndex(n_bits), np.bitwise_count(codes[:3, None] ^ codes).sum(axis=2)
    with cluster(address):
        for size, n_sent in ((128, 0), (300, 3), (310, 4), (400, 6)):
            index.add(codes[len(index) : size])
            for k in (5, 300):
                ids = np.argsort(distances[:, :size], kind="stable")[:, :k]
                expected = np.take_along_axis(distances, ids, 1), ids
                assert_array_equal(index.search(codes[:3], k), expected)
            assert len(sent) == n_sent
        del index
        until(lambda: farm.n_tasks() == 0)


@pytest.mark.parametrize("kind", ["u1", "f4"])
def test_distances_are_the_same(kind, address, sent, rng, monkeypatch):
    monkeypatch.setattr(manhattan, "SHARD_ROWS", 7)
    x, y = ((256 * rng.random((n, 1100))).astype(kind) for n in (16, 9))
    with cluster(address):
        spread = manhattan_distances(x, y), manhattan_distances(x)
        with pytest.raises(NearsightError, match=r"On the worker tcp.*NaN"):
            manhattan_distances(np.full((8, 1), np.nan, "f4"), np.ones((1, 1), "f4"))
    assert_array_equal(spread[0], manhattan_distances(x, y))
    assert_array_equal(spread[1], manhattan_distances(x))
    assert_array_equal(np.vstack(sent[:8]), np.vstack([x[:7], y, x[7:], x]))


def test_fisher_vectors_are_the_same(address, make_pictures, monkeypatch):
    pictures = list(map(load_picture, make_pictures(5, (48, 48))))

    def vectors():
        encoder = FisherEncoder("sift", 2, step=4, random_state=0).fit(pictures)
        return encoder.transform(iter(pictures)).tolist(), encoder.transform_light(
            pictures
        ).tolist()

    local = vectors()
    monkeypatch.setattr("nearsight.fisher._encoder.describe", None)
    with cluster(address):
        assert vectors() == local


def test_annotate_gives_the_same_model_and_labels(run, address, album, sent, tmp_path, monkeypatch):
    monkeypatch.setattr(_pooling, "PHOTOS_PER_SHARD", 4)
    (tmp_path / "bad.png").write_text("no picture")

    def annotate(model, *flag):
        run("annotate", "train", model, album, "--method", "paper", "--components", 2, *flag)
        labels = run("annotate", "predict", model, ".", "--json", *flag, status=1)
        return stored(tmp_path / model), labels.splitlines()

    local = annotate("local")
    monkeypatch.setattr("nearsight.fisher.batches.in_colour", None)
    monkeypatch.setattr(_pooling, "distances_by_set", None)
    assert annotate("spread", "--scheduler", address) == local
    assert len(local[1]) == 10 and "sift-2.npy" in local[0]
    assert len(sent) == 3 + 3 + 3  # the training shards, for each command; and the new photos'


def test_search_gives_the_same_index(run, address, album, networks, tmp_path, monkeypatch):
    def build(index, *flag):
        forget_features(monkeypatch, tmp_path)
        networks.clear()
        run("search", "build", index, "picture-0.png", "--encoder", "resnet18", *flag)
        run("search", "add", index, album, *flag)
        return stored(tmp_path / index)

    local = build("local")
    monkeypatch.setattr("nearsight.fisher.batches.as_bytes", None)
    assert build("spread", "--scheduler", address) == local
    assert {"deep-0.npy", "light-0.npy"} < set(local) and not networks


def test_corpus_and_caption_give_the_same(run, address, album, networks, tmp_path, monkeypatch):
    lines = (tmp_path / album).read_text().splitlines(keepends=True)
    (tmp_path / "first.csv").write_text("".join(lines[:7]))

    def caption(corpus, *flag):
        forget_features(monkeypatch, tmp_path)
        networks.clear()
        run("corpus", "build", corpus, "first.csv", "--encoder", "resnet18", *flag)
        run("corpus", "add", corpus, album, *flag)
        forget_features(monkeypatch, tmp_path)
        return run("caption", corpus, ".", "--method", "paper", "--json", *flag).splitlines()

    local = caption("local")
    assert caption("spread", "--scheduler", address) == local
    assert len(local) == 10 and not networks


def test_the_study_hands_its_scheduler_to_the_kernels(run, address, tmp_path, monkeypatch):
    seen = []
    runner = SimpleNamespace(run=lambda *_: not seen.append(os.environ["NEARSIGHT_SCHEDULER"]))
    monkeypatch.setitem(sys.modules, "nearsight.study.runner.execution", runner)
    monkeypatch.setenv("NEARSIGHT_SCHEDULER", "")
    run("study", "01", "--output", tmp_path, "--scheduler", address)
    assert seen == [address]


def test_a_worker_loads_a_network_once_and_bad_files_are_skipped(
    farm, address, networks, make_pictures, caplog
):
    files = make_pictures(40, (16, 16))
    files[3].write_text("no picture")
    with cluster(address):
        assert Encoder("resnet18").encode(files[:20]).kept == [0, 1, 2, *range(4, 20)]
        Encoder("resnet18").encode(files[20:])
    assert f"Skipped {files[3]}: " in caplog.text
    loads = farm.client.run(lambda dask_worker: dask_worker.loads)
    assert list(loads.values()) == [["resnet18"]] * 2
    assert len(Encoder("resnet18").encode(files).kept) == 39 and not networks  # from our cache


def test_texts_are_read_by_the_workers(farm, address, empty_cache):
    def read(encoder, texts):
        return np.eye(768, dtype="f4")[list(map(len, texts))]

    farm.patch("nearsight.encoders.Encoder._device", lambda old: "cpu")
    farm.patch("nearsight.encoders.Encoder._read", lambda old: read)
    with cluster(address):
        rows = Encoder("siglip").encode_texts("a" * n for n in range(60))
    assert_array_equal(rows, np.eye(60, 768))


@pytest.mark.parametrize(
    ("fault", "cause"), [("unlink", "No such file"), ("write_text", "it has other contents")]
)
def test_a_file_that_workers_cannot_see_stops_the_run(
    fault, cause, farm, address, networks, make_pictures
):
    (file,) = make_pictures(1)

    def spoil(content_id):
        return lambda file: (getattr(file, fault)("other"), content_id(file))[1]

    farm.patch("nearsight.encoders._encoder.content_id", spoil)
    message = f"On the worker tcp.*: {file}: {cause}.* same files at the same paths"
    with cluster(address), pytest.raises(NearsightError, match=message):
        Encoder("resnet18").encode(file)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("nearsight._parallel.worker.__version__", "0.0.1", r"Nearsight is 0\.0\.1 .*Install"),
        ("nearsight._parallel.worker._source_digest", str, r"\(source \)\. Install"),
        ("nearsight._parallel.worker.attempt", None, "Nearsight cannot be imported .*Install"),
    ],
)
def test_a_worker_with_other_code_is_named(name, value, message, farm, address):
    def spoil(workers=None):
        farm.patch(name, lambda old: value, workers)
        if value is None:
            farm.client.run(
                lambda: delattr(sys.modules["nearsight._parallel.worker"], "attempt"),
                workers=workers,
            )

    worker = max(farm.client.nthreads())
    spoil([worker])
    with pytest.raises(NearsightError, match=f"{worker}: .*{message}"), cluster(address):
        pass
    farm.restore()
    with cluster(address), pytest.raises(NearsightError, match=message):  # as if it joined late
        spoil()
        next(shard_map(os.getpid, [()]))


def test_a_scheduler_that_is_not_there(run, album, impatient, tmp_path):
    before = set(threading.enumerate())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*closed.getsockname())
        line = (
            f"Error: No Dask scheduler answered at {address} within 1 s. Check the address, or "
            "start one with 'dask scheduler'."
        )
        run("corpus", "build", "c", album, "--scheduler", address, status=line)
    assert not (tmp_path / "c").exists()
    for address in ("", "127.0.0.1", "tpc://127.0.0.1:1"):
        with pytest.raises(NearsightError, match="no scheduler's address"), cluster(address):
            pass
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - before]


def test_em_outlives_a_worker_killed_with_its_points(farm, address, sent, rng):
    points = rng.normal(size=(200_000, 4)).astype("f4")
    victim = farm.doom("nearsight.fisher._spread.shard_sums", 3)
    with cluster(address):
        spread = fitted(points)
    assert victim not in farm.client.nthreads() and sum(map(len, sent)) > len(points)
    assert spread == fitted(points)


def test_a_real_network_gives_the_same_features(farm, make_pictures, tmp_path, monkeypatch):
    files, features = make_pictures(3), []
    for address in (farm.staff(1).address, None):
        forget_features(monkeypatch, tmp_path)
        encoder = Encoder("resnet18", device="cpu")
        with cluster(address):
            features.append(encoder.encode(files).features)
        assert ("_forward" in vars(encoder)) == (address is None)
    assert_allclose(*features, atol=1e-5)


def test_a_cluster_that_loses_every_worker_or_has_none(farm):
    with cluster(farm.staff(1).address), pytest.raises(NearsightError, match="no workers for 1 s"):
        current_workers()._timeout = 1
        next(shard_map(signal.raise_signal, [(signal.SIGKILL,)]))
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(NearsightError, match="no workers for 1 s"),
        cluster(farm.address),
    ):
        pass

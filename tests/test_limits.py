"""Input past a limit is refused before it takes memory, and what is absent gets one line."""

import os
import struct
import subprocess
import sys
import zlib

import pytest

from nearsight import NearsightError
from nearsight._core import memory
from nearsight.captioning import build_corpus
from nearsight.datasets import Item
from nearsight.datasets._rows import MAX_ROWS, MAX_TABLE_BYTES
from nearsight.encoders import Encoder
from nearsight.study.report import style

UNDER_A_CAP = """
import resource, sys
import psutil
from nearsight import NearsightError
from nearsight.datasets import load_dataset
from nearsight.media import load_picture

resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 200 * 2**20,) * 2)
for name in sys.argv[1:]:
    try:
        (load_picture if name.endswith(".png") else load_dataset)(name)
    except NearsightError as error:
        print(error)
"""


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_limits_hold_under_a_memory_cap(tmp_path):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 16_000, 16_000, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(1000)))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
    for name, length in (("long.csv", 10_001), ("longer.csv", 1_000_000)):
        (tmp_path / name).write_text("file,caption\na.jpg," + "x" * length)
    for name in ("large.csv", "large.json", "large.jsonl"):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, MAX_TABLE_BYTES + 1)
    (tmp_path / "rows.csv").write_text("file\n" + "a.jpg\n" * (MAX_ROWS + 100))
    expected = {
        "a.png": "more than 250,000,000 pixels",
        "long.csv": "line 2: A caption has 10,001 characters; the limit is 10,000",
        "longer.csv": "line 2: a value is longer than 131,072 characters",
        "large.csv": "the limit is 250 MB",
        "large.json": "the limit is 250 MB",
        "large.jsonl": "the limit is 250 MB",
        "rows.csv": "the limit is 1,000,000 rows",
    }
    command = [sys.executable, "-c", UNDER_A_CAP, *expected]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    for line, message in zip(lines, expected.values(), strict=True):
        assert message in line


def test_no_network_is_one_line(make_pictures, empty_cache, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(NearsightError, match=r"\A.*could not be downloaded.*connection\.\Z"):
        Encoder("resnet18").encode(make_pictures(1))


def test_dollar_signs_in_a_plot_stay_text():
    @style.styled
    def plot():
        figure, grid = style.panels(1, 1)
        grid[0, 0].barh(["$a$", "$x_$"], [1, 2], label="$x_$")
        grid[0, 0].set_title("$x_$")
        style.shared_legend(figure)
        return figure

    figure = plot()
    style.as_png(figure)
    assert [label.get_parse_math() for label in figure.axes[0].get_yticklabels()] == [False] * 2


@pytest.mark.parametrize(
    ("hasher", "encoder", "cause"),
    [
        ("sdh", "resnet18", "SDH with 65,536 bits .* GB"),
        ("lsh", "resnet50", "LSH with 65,536 bits .* GB"),
        ("lsh", "vgg16", "too large to store"),
    ],
)
def test_codes_too_long_for_the_memory_are_refused_before_encoding(
    hasher, encoder, cause, network, paint, tmp_path, monkeypatch
):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2 * 10**9)
    item = Item("0", paint("0.png", "red"), ("red",))
    with pytest.raises(NearsightError, match=cause):
        build_corpus(tmp_path / "c", [item], encoder=encoder, hasher=hasher, bits=65_536)
    assert not network and not (tmp_path / "c").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces this limit.")
def test_the_memory_limit_follows_ulimit():
    code = "from nearsight._core.memory import memory_limit; print(memory_limit())"
    command = ["sh", "-c", 'ulimit -v 1000000; exec "$0" -c "$1"', sys.executable, code]
    assert 0 < int(subprocess.check_output(command)) < 1_024_000_000

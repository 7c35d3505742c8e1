"""The widget, in JupyterLab in Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from nearsight.captioning import Captioner, build_corpus
from nearsight.datasets import Item
from nearsight.study.explorer import Explorer

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CONFIG = Path(__file__).parents[2] / "notebooks/jupyter_server_config.json"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE = 180_000  # ms


@pytest.fixture
def corpus(paint, tmp_path):
    items = [
        Item(f"{colour}{n}", paint(f"{colour}{n}.png", colour), (f"a {colour} <i>blur</i>",) * 2)
        for colour in ("red", "green")
        for n in range(10)
    ]
    build_corpus(tmp_path / "corpus", items, encoder="resnet18", bits=64)
    return tmp_path / "corpus"


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab on this machine, which serves `tmp_path`."""
    home, token = tmp_path / ".jupyter", secrets.token_hex()
    names = ["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"]
    names += ["JUPYTERLAB_WORKSPACES_DIR"]
    server = subprocess.Popen(
        [
            *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
            *(f"--config={CONFIG}", "--LabApp.news_url=", "--LabApp.extension_manager=readonly"),
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ],
        cwd=tmp_path,
        env=os.environ | dict.fromkeys(names, str(home)) | {"JUPYTER_TOKEN": token},
    )
    try:
        while not list(home.glob("jpserver-*.html")):  # it is written after the JSON
            assert server.poll() is None
            time.sleep(0.2)
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/try.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_every_control_changes_the_result(lab, corpus, film, tmp_path):
    files = [str(tmp_path / name) for name in ("red0.png", "green0.png")]
    code = f"from nearsight.study.explorer import Explorer\nExplorer({str(corpus)!r}, {files})"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "try.ipynb")
    clip = film([Image.open(files[0])] * 5)
    with clip.open("ab") as stream:  # padding, past the 10 MB that Jupyter takes by default
        stream.write((12_000_008).to_bytes(4) + b"free" + bytes(12_000_000))
    (tmp_path / "bad.png").write_text("no picture")
    expect.set_options(timeout=PATIENCE)

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(PATIENCE)
        page.goto(lab)
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-CodeCell .cm-content").click()
        page.keyboard.press("Control+Enter")
        widget = page.locator(".jupyter-widgets.widget-vbox")
        chosen, result = widget.locator(".ns-chosen"), widget.locator(".ns-explorer")

        def pick(control, value):
            widget.get_by_label(control).select_option(label=value)

        def upload(file):
            with page.expect_file_chooser() as chooser:
                widget.get_by_text("Upload (").click()
            chooser.value.set_files(file)

        expect(chosen).to_have_text("a red <i>blur</i>")
        pick("File", "green0.png")
        expect(chosen).to_have_text("a green <i>blur</i>")
        pick("Bits", "16")
        pick("Hasher", "itq")
        expect(result).to_contain_text("ITQ-16")
        for place, value in enumerate("32"):
            widget.locator(".widget-readout").nth(place).fill(value)
            page.keyboard.press("Enter")
        expect(result).to_contain_text("k = 3, finalists = 2")
        expect(result.locator("figure img")).to_have_count(3)
        upload(clip)
        expect(result.locator("ol li").first).to_contain_text("a red <i>blur</i>")
        page.screenshot(path=tmp_path / "explorer.png")
        pick("Bits", "512")
        expect(result).to_contain_text("ITQ")
        expect(chosen).to_have_count(0)  # twenty items cannot give that many bits
        pick("Hasher", "lsh")
        upload(tmp_path / "bad.png")
        expect(result).to_contain_text("bad.png: not a picture")


def test_it_shows_what_a_captioner_with_those_settings_gives(corpus, tmp_path):
    before, explorer = (corpus / "corpus.sqlite").read_bytes(), Explorer(corpus)
    explorer.path.value, explorer.method.value = str(tmp_path / "red3.png"), "paper"
    explorer.k.value, stored = 12, Captioner(corpus, method="paper", k=12, m=explorer.m.value)
    assert explorer._caption(explorer.file.value) == stored.caption(tmp_path / "red3.png")
    explorer.bits.value = 16
    assert max(near.distance for near in explorer._caption(explorer.file.value).neighbours) <= 16
    assert (corpus / "corpus.sqlite").read_bytes() == before


def test_it_gives_a_clip_the_commands_caption(colour_network, paint, film, tmp_path):
    """Matched with the picture, the caption would be the red one. The command spares clips that."""
    captions = ("a blue ball", "a blue ball", "a red ball")
    items = [Item(str(n), paint(f"{n}.png", "red"), captions) for n in range(5)]
    items.append(Item("other", paint("other.png", "green"), ("some grass",)))
    build_corpus(tmp_path / "c", items, encoder="siglip")
    photo, clip = items[0].file, film([Image.open(items[0].file)] * 4)
    explorer, command = Explorer(tmp_path / "c", [clip, photo]), Captioner(tmp_path / "c")
    for file, expected in ((clip, "a blue ball"), (photo, "a red ball"), (clip, "a blue ball")):
        explorer.file.value = file
        assert command.caption(file).caption == expected
        assert f"<b>{expected}</b>" in explorer.result.value
    explorer.m.value = 2
    assert "<b>a red ball</b>" in explorer.result.value

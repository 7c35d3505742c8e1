"""The widget, in JupyterLab in Chromium."""

import html
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from nearsight.annotation import build_model
from nearsight.captioning import Captioner, build_corpus
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.media.thumbnails import frame_thumbnails
from nearsight.search import Document, build_index
from nearsight.study.explorer import Explorer

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CONFIG = Path(__file__).parents[2] / "notebooks/jupyter_server_config.json"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE = 180_000  # ms


@pytest.fixture
def items(paint):
    return [
        Item(
            f"{colour}{n}",
            paint(f"{colour}{n}.png", colour),
            (f"a {colour} <i>blur</i>",) * 2,
            (colour,),
        )
        for colour in ("red", "green")
        for n in range(10)
    ]


@pytest.fixture
def corpus(items, tmp_path):
    build_corpus(tmp_path / "corpus", items, encoder="resnet18", bits=64)
    return tmp_path / "corpus"


@pytest.fixture
def model(items, tmp_path):
    build_model(tmp_path / "model", items, encoder="resnet18")
    return tmp_path / "model"


@pytest.fixture
def index(items, tmp_path, monkeypatch):
    monkeypatch.setenv("NEARSIGHT_WORDNET", str(tmp_path / "no wordnet"))
    documents = [Document(item.id, item.file, {"en": item.captions[0]}) for item in items]
    build_index(tmp_path / "index", documents, encoder="resnet18", n_components=2)
    return tmp_path / "index"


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
        yield f"http://127.0.0.1:{port}/lab/tree/notebooks/try.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


SLOW_WORK = """
import time
from nearsight._core.progress import progress
with progress(1, "Working", "steps", delay=0):
    while not os.path.exists("../seen"):
        time.sleep(0.1)
"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_every_control_changes_the_result(lab, corpus, model, index, film, tmp_path):
    code = f"""import os{SLOW_WORK}from nearsight.study.explorer import Explorer
Explorer("corpus", ["red0.png", "green0.png"], model="model", index="index")"""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel)
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks/try.ipynb")
    clip = film([Image.open(tmp_path / "red0.png")] * 5)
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
        outputs = page.locator(".jp-OutputArea")
        expect(outputs).to_contain_text("Working:")
        (tmp_path / "seen").touch()
        widget = page.locator(".jupyter-widgets.widget-vbox").first
        chosen, result = widget.locator(".ns-chosen"), widget.locator(".ns-view:visible")

        def pick(control, value):
            widget.get_by_label(control, exact=True).select_option(label=value)

        def enter(box, text):
            box.fill(text)
            box.press("Enter")

        def upload(file):
            with page.expect_file_chooser() as chooser:
                widget.get_by_text("Upload (").click()
            chooser.value.set_files(file)

        expect(chosen).to_have_text("a red <i>blur</i>")
        expect(outputs).not_to_contain_text("Working:")
        expect(outputs.locator("[data-mime-type$=stderr]:visible")).to_have_count(0)
        pick("File", "green0.png")
        expect(chosen).to_have_text("a green <i>blur</i>")
        for _ in range(2):
            enter(widget.get_by_placeholder("or type a path"), "red1.png")
            expect(chosen).to_have_text("a red <i>blur</i>")
            expect(widget.get_by_placeholder("or type a path")).to_have_value("")
            upload(tmp_path / "green1.png")
            expect(chosen).to_have_text("a green <i>blur</i>")
        pick("Bits", "16")
        pick("Hasher", "itq")
        expect(result).to_contain_text("ITQ-16")
        enter(widget.locator(".widget-readout").first, "3")
        expect(result).to_contain_text("k = 3")
        expect(result.locator(".ns-nearest img")).to_have_count(3)
        upload(clip)
        expect(result).to_contain_text("These are the frames that were used")

        widget.get_by_role("tab", name="Annotate").click()
        for colour in ("red", "green"):
            pick("File", f"{colour}0.png")
            expect(result.locator(".ns-label")).to_have_text(colour)
        widget.get_by_role("tab", name="Search").click()
        enter(widget.get_by_label("Query"), "green")
        expect(result.locator("mark")).to_have_text(["green"] * 10)
        widget.get_by_role("tab", name="Caption").click()

        pick("Bits", "512")
        expect(result).to_contain_text("ITQ")
        expect(chosen).to_have_count(0)  # twenty items cannot give that many bits
        pick("Hasher", "lsh")
        upload(tmp_path / "bad.png")
        expect(result).to_contain_text("bad.png (upload 3): not a picture")


def test_it_shows_what_a_captioner_with_those_settings_gives(corpus, tmp_path):
    before, explorer = (corpus / "corpus.sqlite").read_bytes(), Explorer(corpus)
    explorer.path.value, explorer.method.value = str(tmp_path / "red3.png"), "paper"
    explorer.k.value, stored = 12, Captioner(corpus, method="paper", k=12, m=explorer.m.value)
    assert explorer.captions.caption(explorer.file.value) == stored.caption(tmp_path / "red3.png")
    explorer.bits.value = 16
    assert (
        max(near.distance for near in explorer.captions.caption(explorer.file.value).neighbours)
        <= 16
    )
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


def labels(explorer):
    return [label for label, _ in explorer.file.options]


def test_a_replaced_file_gets_its_new_picture_and_caption(colour_network, corpus, paint):
    file, explorer, shown = paint("query.png", "red"), Explorer(corpus), []
    for source in ("red0.png", "green0.png"):
        shutil.copy(file.with_name(source), file)
        explorer.path.value = str(file)
        shown.append(explorer.result.value)
    red, green = (frame_thumbnails(file.with_name(name))[0] for name in ("red0.png", "green0.png"))
    first_pictures = [re.search('<img src="(.*?)"', view)[1] for view in shown]
    assert first_pictures == [red, green] and red != green
    assert "<b>a green" in shown[1]


def test_files_with_one_name_get_their_folders(colour_network, corpus, paint):
    files = [paint(name, "red") for name in ("a/IMG_1.png", "b/IMG_1.png", "b/IMG_2.png")]
    explorer = Explorer(corpus, [*files, files[0]])
    assert labels(explorer) == ["a/IMG_1.png", "b/IMG_1.png", "IMG_2.png"]


def test_a_long_list_says_so_and_the_filter_finds_the_rest(colour_network, corpus, monkeypatch):
    monkeypatch.setattr("nearsight.study.panels.files.MAX_LISTED", 5)
    explorer = Explorer(corpus, corpus.parent)
    assert len(labels(explorer)) == 5 and "5 of 20 files" in explorer.status.value
    explorer.filter.value = "RED9"
    assert labels(explorer) == ["red9.png", "green0.png"]


@pytest.mark.parametrize("mistake", ["rde0.png", "<no folder>"])
def test_a_mistyped_path_is_named_and_not_kept(colour_network, corpus, mistake):
    explorer = Explorer(corpus, corpus.parent / "red0.png")
    before, explorer.path.value = explorer.result.value, mistake
    assert labels(explorer) == ["red0.png"] and explorer.result.value == before
    assert f"{html.escape(mistake)}: there is no such file" in explorer.status.value


def test_a_slider_is_shown_only_where_it_counts(colour_network, corpus):
    explorer = Explorer(corpus, corpus.parent / "red0.png")
    assert explorer.m.layout.display == "none" and "finalists =" not in explorer.result.value
    explorer.method.value = "paper"
    assert explorer.m.layout.display is None and not explorer.m.disabled
    assert "m is the number" in explorer.captions.hint.value


def test_a_model_or_an_index_needs_no_corpus(colour_network, model, index, tmp_path):
    file = tmp_path / "green0.png"
    assert 'ns-label">green<' in Explorer(model, file).result.value
    explorer = Explorer(index, file)
    explorer.search.query.value = "the"
    assert "only stop words" in explorer.result.value
    explorer.search.query.value, explorer.search.top.value = "red", 3
    assert explorer.result.value.count("<mark>red</mark>") == 3
    explorer.search.like.value = True
    assert "<b>1</b> green0" in explorer.result.value


def test_a_function_serves_as_the_encoder_of_every_tab(paint, tmp_path):
    def mean_colour(pictures):
        return [np.asarray(picture).mean(axis=(0, 1)) for picture in pictures]

    colours, encoder = ["red", "green"] * 4, Encoder(mean_colour)
    items = [Item(str(n), paint(f"p/{n}.png", c), labels=(c,)) for n, c in enumerate(colours)]
    build_model(tmp_path / "m", items, encoder=encoder)
    build_index(tmp_path / "i", tmp_path / "p", encoder=encoder, n_components=2)
    explorer = Explorer(tmp_path / "m", items[0].file, index=tmp_path / "i", encoder=encoder)
    explorer.search.like.value = True
    assert "red" in explorer.annotation.result.value and "2.png" in explorer.search.result.value

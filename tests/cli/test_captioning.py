import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

from nearsight.datasets.demo import demo_dataset

AWKWARD = "=1+1 <script>\x1b[2J"


@pytest.fixture
def corpus(run, demo, tmp_path, monkeypatch):
    """Three photos and a clip, in the current folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine/clips").mkdir(parents=True)
    for number, item in enumerate(demo.split()[:3]):
        shutil.copy(item.file, f"mine/{number}.jpg")
    shutil.copy(demo_dataset("demo-clips").split()[0].file, "mine/clips/-a.mp4")
    rows = f"id,file,caption\n,0.jpg,{AWKWARD}\n,1.jpg,One\n,2.jpg,Two\n-4ab,clips/-a.mp4,A clip\n"
    (tmp_path / "mine/table.csv").write_text(rows)
    assert run("corpus", "build", "c", "mine/table.csv", "--encoder", "resnet18").startswith(
        "4 new"
    )
    return "c"


def test_a_corpus_from_build_to_remove(corpus, run):
    assert "0 new, 0 updated, 4 unchanged" in run("corpus", "add", corpus, "mine/table.csv")
    refusal = "Error: There is no option or id --dry-run. Nothing was removed."
    run("corpus", "remove", corpus, "--dry-run", "1.jpg", status=refusal)
    assert "1 removed" in run("corpus", "remove", corpus, "-4ab", "nothing", status=1)
    assert "lsh with 64 bits to 3 items" in run("corpus", "refit", corpus, "--bits", 64)
    assert "resnet18" in run("corpus", "info", corpus)
    assert json.loads(run("corpus", "info", corpus, "--json"))["clips"] == 0


def test_a_bad_file_is_named_and_the_rest_captioned(corpus, run, tmp_path, caplog):
    (tmp_path / "mine/bad.mp4").write_text("no video")
    options = "--json", "--method", "paper", "-k", 1, "--frame", 3
    lines = run("caption", corpus, "mine", *options, status=1).splitlines()
    results = {result["file"]: result for result in map(json.loads, lines)}
    assert list(results) == ["mine/0.jpg", "mine/1.jpg", "mine/2.jpg", "mine/clips/-a.mp4"]
    assert results["mine/1.jpg"]["caption"] == "One"
    neighbour = {"id": "1.jpg", "file": str(tmp_path / "mine/1.jpg"), "distance": 0}
    assert results["mine/1.jpg"]["neighbours"] == [neighbour]
    assert " ".join(results["mine/1.jpg"]) == "file caption source agreement neighbours runners_up"
    assert "Skipped mine/bad.mp4: not a video" in caplog.text


def test_captions_stay_text_in_every_format(corpus, run, tmp_path):
    assert run("caption", corpus, "mine/0.jpg").startswith("mine/0.jpg: =1+1 <script>\ufffd[2J\n")
    (row,) = csv.DictReader(io.StringIO(run("caption", corpus, "mine/0.jpg", "--csv")))
    assert row["caption"] == f"'{AWKWARD}"
    page = run("caption", corpus, "mine/0.jpg", "--html", "-k", 4)
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_cocos_damaged_photo_is_only_a_warning(run, demo, tmp_path, caplog):
    (tmp_path / "train2014").mkdir()
    shutil.copy(demo.split()[0].file, tmp_path / "train2014/1.jpg")
    (tmp_path / "train2014/167126.jpg").write_text("damaged")
    content = {
        "images": [{"id": i, "file_name": f"{i}.jpg"} for i in (1, 167126)],
        "annotations": [{"image_id": i, "caption": "A photo"} for i in (1, 167126)],
    }
    (tmp_path / "captions_train2014.json").write_text(json.dumps(content))
    assert "1 new" in run("corpus", "build", tmp_path / "c", tmp_path, "--encoder", "resnet18")
    assert "167126.jpg" in caplog.text


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "nearsight", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "caption" in process.stdout and "typer" in imported
    assert not imported & {"torch", "numpy"}

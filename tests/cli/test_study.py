import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from nearsight._core.devices import find_cupy
from nearsight.cli import main
from nearsight.study.chapters.gmm_fisher_gpu import gpu
from nearsight.study.report.markdown import write_report
from nearsight.study.report.record import read_record
from nearsight.study.runner.plan import notebook_folder, select

RUN_ALL = [sys.executable, str(Path(__file__).parents[2] / "run_all.py")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("study 00 02_image_captoning", "Did you mean 02_image_captioning"),
        ("study -p sead 1", "Did you mean seed"),
        ("study 00 -p ks 5", "no parameter 'ks'"),
        ("study -p seed one", "whole number"),
        ("study -p seed -1", "seed must be from 0"),
        ("study -p seed", "a name and a value"),
        ("study -p ks 5,x", "whole numbers"),
        ("study -p encoder alexnet", "no encoder 'alexnet'"),
        ("study -p long_bits 100", "multiple of 8"),
        ("study -p long_bits 32", "short_bits must be less"),
        ("study -p profile small", "with --profile"),
        ("study --profile large", "Choose from: demo, small, paper"),
        ("study --profil small", "no option --profil"),
        ("bench hamming hammer", "no benchmark 'hammer'"),
        ("report nowhere", "No such file"),
    ],
)
def test_refuses_before_any_work(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main(arguments.split())
    assert list(tmp_path.iterdir()) == []


def test_a_missing_dataset_says_how_to_obtain_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="1"):
        main(["study", "00", "--profile", "small"])
    assert "Request Flickr8k_Dataset.zip" in capsys.readouterr().err


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    subprocess.run(RUN_ALL, cwd=folder, check=True)
    return folder / "results/demo"


def test_the_site_is_whole_offline_and_says_that_the_data_are_generated(results):
    pages = sorted(results.glob("*.html"))
    assert [page.stem for page in pages] == [
        *(f.stem for f in select([], notebook_folder())),
        "index",
    ]
    for page in pages:
        html = page.read_text()
        assert "data on this page are generated" in html
        assert "<script" not in html and "$$" not in html and "<mi>\\" not in html
        for address in re.findall(r'(?:href|src)="(?!data:|#)([^"]+)"', html):
            assert (results / address).is_file()


def test_the_demo_is_a_real_task(results):
    cider = pd.read_csv(results / "tables/02_scores-generated-scenes.csv", index_col=0)["CIDEr"]
    assert cider["Random caption"] < cider["Nearest photo's caption"] < cider["NN"] < 5
    assert cider["LSH-32"] < cider["LSH-256"]


def test_annotation_and_search_are_real_tasks_too(results):
    kernels = pd.read_csv(results / "tables/06_kernels.csv", index_col=0)["MAP"]
    assert kernels["chance"] < kernels.drop("chance").min() and kernels.max() < 0.99
    stages = pd.read_csv(results / "tables/07_stages-generated-scenes.csv", index_col=0)
    assert 0.2 < stages.MAP["BM25"] < 0.9
    assert stages["P@10"]["with visual"] == stages["P@10"]["with feedback"]


def test_the_best_methods_beat_the_papers(results):
    claims = pd.read_csv(results / "tables/08_claims.csv")
    assert claims[claims.text.str.contains("beats")].ratio.gt(1).tolist() == [True] * 4


def test_without_a_gpu_no_gpu_figure_is_made_up(results):
    claims = pd.read_csv(results / "tables/05_claims.csv")
    is_measured = gpu.RECORD.exists() or find_cupy("auto") is not None
    assert claims.ratio.tail(2).notna().tolist() == [is_measured] * 2


def test_the_record_says_what_was_run(results):
    chapter = read_record(results)["chapters"]["02_image_captioning"]
    assert chapter["data"]["Generated scenes, test"]["items"] == 80
    assert chapter["parameters"]["profile"] == "demo"
    assert chapter["versions"]["pandas"] == pd.__version__
    assert all((results / file).is_file() for file in chapter["files"])


def test_the_report_has_numbers_and_plots_but_no_captions(results, demo, tmp_path):
    text = write_report(results, tmp_path, None).read_text()
    figures = re.findall(r"\]\((figures/[^)]+)\)", text)
    assert "| SDH-256 |" in text
    assert figures and all((tmp_path / figure).is_file() for figure in figures)
    assert not any(caption in text for item in demo.split("all") for caption in item.captions)

"""Whole runs that are too long for every change. `make rehearsal` runs them."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import torchvision
from study import miniatures

from nearsight.study.record import read_record

pytestmark = pytest.mark.rehearsal

RUN_ALL = [sys.executable, Path(__file__).parents[2] / "run_all.py"]


def test_the_paper_profile_runs_on_miniatures_of_its_datasets(tmp_path):
    miniatures.make(tmp_path / "data")
    torch.manual_seed(0)
    torch.save(torchvision.models.vgg16().state_dict(), tmp_path / "vgg16.pth")
    sizes = {"weights": "vgg16.pth", "long_bits": "32", "short_bits": "16", "n_components": "16"}
    options = [word for pair in sizes.items() for word in ("-p", *pair)]
    subprocess.run([*RUN_ALL, "--profile", "paper", *options], cwd=tmp_path, check=True)

    chapters = read_record(tmp_path / "results/paper")["chapters"]
    assert [bool(own["finding"]) for own in chapters.values()] == [True] * 9
    assert "4,096 features from vgg16" in chapters["00_overview"]["finding"]
    used = {name: own["items"] for each in chapters.values() for name, own in each["data"].items()}
    expected = {"COCO, train": 76, "COCO, test": 12, "MSVD, test": 6, "MIRFLICKR": 60}
    assert used.items() >= (expected | {"wikipedia": 60}).items()

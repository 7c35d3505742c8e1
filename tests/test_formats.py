"""The folders in formats/ were written in format 1, and must never be regenerated."""

import shutil
from pathlib import Path

import pytest

from nearsight import NearsightError
from nearsight.annotation import Annotator
from nearsight.search import Searcher, remove_from_index

FOLDER = Path(__file__).with_name("formats")


def test_a_model_of_format_1_opens():
    result = Annotator(FOLDER / "model-1").annotate(FOLDER / "1.png", "y")
    assert result.labels == ["blue"]
    assert result.scores["blue"] == pytest.approx(0.731, abs=0.005)


def test_an_index_of_format_1_opens_but_must_be_built_again_to_change(tmp_path):
    searcher = Searcher(FOLDER / "index-1")
    assert [hit.id for hit in searcher.search("blue")] == ["1", "3", "5"]
    assert [hit.id for hit in Searcher(FOLDER / "index-1", method="best").search("red")] == [*"024"]
    assert searcher.like(FOLDER / "1.png")[0].id == "1"
    with pytest.raises(NearsightError, match="build it again"):
        remove_from_index(shutil.copytree(FOLDER / "index-1", tmp_path / "index"), "1")

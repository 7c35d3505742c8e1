import json

import pytest

from nearsight import NearsightError
from nearsight.datasets import load_dataset

NAMES = [f"v{number:04}_3_9" for number in range(1, 1971)]
PRESENT = [0, 1199, 1200, 1299, 1300, 1969]


@pytest.fixture
def msvd(tmp_path):
    (tmp_path / "YouTubeClips").mkdir()
    for position in PRESENT:
        (tmp_path / "YouTubeClips" / f"{NAMES[position]}.avi").touch()
    return tmp_path


def assert_papers_split(dataset):
    expected = {"train": PRESENT[:4], "tune": PRESENT[2:4], "test": PRESENT[4:]}
    assert {
        split: [NAMES.index(i.id) for i in items] for split, items in dataset.splits.items()
    } == expected
    assert (len(dataset.split("all")), len(dataset.absent)) == (6, 1964)
    assert dataset.split()[0].captions == ("a cat, asleep",)


def test_msvd_from_the_text_file(msvd, caplog):
    lines = ["# a header", "", *(f"{name} a cat, asleep" for name in reversed(NAMES))]
    (msvd / "AllVideoDescriptions.txt").write_text("\n".join(lines))
    assert_papers_split(load_dataset(msvd))
    assert "1,964 of 1,970 clips are absent" in caplog.text


def test_msvd_from_the_multilingual_csv(msvd):
    rows = ["VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description"]
    for name in [*NAMES, "unpublished_1_2"]:
        start = f"{name.replace('_', ',')},7,clean,20"
        rows += [
            f"{start},German,eine Katze",
            "",
            f'{start},English,"a cat, asleep"',
            f"{start},English,",
        ]
    (msvd / "MSR Video Description Corpus.csv").write_text("\r\n".join(rows))
    with pytest.raises(NearsightError, match="split cannot be told"):
        load_dataset(msvd)
    (msvd / "youtube_mapping.txt").write_text(
        "\n".join(f"{n} vid{i}" for i, n in enumerate(NAMES, 1))
    )
    assert_papers_split(load_dataset(msvd))


def test_msrvtt(tmp_path):
    files = {
        "train_val": {"video0": "train", "video1": "validate", "video2": "train"},
        "test": {"video3": "test"},
    }
    for part, splits in files.items():
        content = {
            "videos": [
                {"video_id": name, "split": split, "category": 3} for name, split in splits.items()
            ],
            "sentences": [{"video_id": name, "caption": f"of {name}"} for name in splits],
        }
        (tmp_path / f"{part}_videodatainfo.json").write_text(json.dumps(content))
    with pytest.raises(NearsightError, match="none of its clips"):
        load_dataset(tmp_path)
    for file in ("TrainValVideo/video0.mp4", "TrainValVideo/video1.mp4", "TestVideo/video3.mp4"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    dataset = load_dataset(tmp_path)
    captions = {split: [item.captions for item in items] for split, items in dataset.splits.items()}
    assert captions == {
        "train": [("of video0",)],
        "tune": [("of video1",)],
        "test": [("of video3",)],
    }
    assert [item.id for item in dataset.absent] == ["video2"]


def test_real_msvd(real_data):
    dataset = load_dataset(real_data("msvd"))
    assert len(dataset.split("all") + dataset.absent) == 1970
    assert not {item.id for item in dataset.split("train")} & {
        item.id for item in dataset.split("test")
    }

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from nearsight import NearsightError
from nearsight.captioning import score_results
from nearsight.datasets import Item
from nearsight.datasets.caption_results import read_results

REFERENCES = {7: "a dog runs", 3: "two cats sleep", 5: "a red car"}
CAPTIONS = {5: "a blue car", 7: "a dog runs", 3: "two élans sleep"}  # 7 of 9 words are right.
RECORDS = [{"image_id": key, "caption": text} for key, text in CAPTIONS.items()]
ANNOTATIONS = [{"image_id": key, "caption": text} for key, text in REFERENCES.items()]


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content)
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def lines(pattern, header=""):
    return header + "".join(pattern.format(*pair) + "\n" for pair in REFERENCES.items())


def bleu_1(table):
    return table.value[table.metric == "BLEU-1"].tolist()


@pytest.fixture(autouse=True)
def _files_without_java(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(tmp_path)
    table = lines("{0},photo{0}.jpg,{1},test", "id,file,caption,split\n")
    write("table.csv", f"{table}9,photo9.jpg,a boat,train\n")
    write("mine.json", RECORDS)
    write("perfect.json", REFERENCES)


def test_json_has_an_interval_for_every_metric(run):
    scores = json.loads(run("score", "mine.json", "table.csv", "--json"))
    assert list(scores) == ["BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr"]
    assert scores["BLEU-1"] == pytest.approx({"value": 7 / 9, "low": 2 / 3, "high": 1})
    assert scores["METEOR"] == {"value": None, "low": None, "high": None}


def test_against_gives_the_paired_difference(run):
    command = ["score", "mine.json", "table.csv", "--against", "perfect.json"]
    expected = {"value": -2 / 9, "low": -1 / 3, "high": 0}
    assert json.loads(run(*command, "--json"))["BLEU-1"] == pytest.approx(expected)
    row = "BLEU-1 0.778 (0.667 to 1.000) 1.000 (1.000 to 1.000) -0.222 (-0.333 to +0.000)"
    assert row in " ".join(run(*command).split())


def test_missing_and_unknown_ids_are_named_and_the_rest_is_scored(run, caplog):
    write("part.json", {7: "a dog runs", 3: "two cats fly", 9: "a boat", 11: "a ship"})
    scores = json.loads(run("score", "part.json", "table.csv", "--json", status=1))
    assert scores["BLEU-1"]["value"] == pytest.approx(5 / 6)
    assert "missing ids, with no caption: 5." in caplog.text
    assert "no references: 9, 11. Found 1 in the split train." in caplog.text
    table = score_results("part.json", "table.csv", split="all", against="mine.json")
    assert set(table.n_items) == {2}
    assert table.attrs["missing"] == {"part": ["5"], "mine": ["9"]}
    assert table.attrs["unknown"] == {"part": ["11"], "mine": []}


def test_flags_name_the_columns(run):
    write("odd.csv", lines("{0},{1},nichts", "bild,english,text\n"))
    flags = ["--file-column", "bild", "--caption-column", "english", "--json"]
    scores = json.loads(run("score", "mine.json", "odd.csv", *flags))
    assert scores["BLEU-1"]["value"] == pytest.approx(7 / 9)


def test_runs_are_named_after_their_files():
    write("other/mine.json", REFERENCES)
    for results, against, names in [
        (["mine.json", "perfect.json"], "perfect", ["mine", "perfect"]),
        (["mine.json", "perfect.json"], "perfect.json", ["mine", "perfect"]),
        (["mine.json", "other/mine.json"], "other/mine.json", ["mine.json", "other/mine.json"]),
        ("mine.json", "other/mine.json", ["mine", "other/mine.json"]),
    ]:
        rows = score_results(results, "table.csv", against=against).query("metric == 'BLEU-1'")
        assert rows.run.tolist() == names
        assert rows.difference.tolist() == pytest.approx([-2 / 9, 0])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + json.dumps(RECORDS, ensure_ascii=False, indent=1).replace("\n", "\r\n"),
        "\n".join(map(json.dumps, RECORDS)),
        CAPTIONS,
        {key: [text] for key, text in CAPTIONS.items()},
        {key: [{"caption": text}] for key, text in CAPTIONS.items()},
        {"annotations": [record | {"id": 0} for record in RECORDS]},
        [{"Image_ID": float(key), "prediction": [text]} for key, text in CAPTIONS.items()],
        pd.DataFrame(RECORDS).to_json(),
    ],
)
def test_a_result_file_as_people_save_it(content):
    assert read_results(write("saved.json", content)) == {str(k): v for k, v in CAPTIONS.items()}


def test_an_empty_caption_is_a_result():
    for name, content in {
        "a.csv": "Image ID;caption\n1;a\n2;\n",
        "a.json": {1: "a", 2: ""},
    }.items():
        assert read_results(write(name, content)) == {"1": "a", "2": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no captions"),
        ([], "has no captions"),
        ({}, "has no captions"),
        ('[{"image_id": 5, "capt', "damaged or incomplete"),
        (["a dog", "a cat"], "entry 1: not a JSON object"),
        (RECORDS * 2, "entry 4: the id 5 has more than one caption"),
        ('{"5": "a", "5": "b"}', "the id 5 has more than one caption"),
        ({5: ["a", "b"]}, "the id 5 has more than one caption"),
        ({5: None}, "the id 5 has no caption"),
        ({5: 1.5}, "id 5: A caption must be text"),
        ([{"image_id": 5, "answer": "a"}], "but has: image_id, answer"),
        ([*RECORDS, {"caption": "a"}], "entry 4: 'image_id' must be a number or a text"),
        ({1: "a", 2: "b"}, "It has 1, 2, and the references have 7, 3, 5"),
        ({5: "a"}, "at least two ids"),
    ],
)
def test_a_bad_result_file_gets_its_cause(content, message):
    with pytest.raises(NearsightError, match=message):
        score_results(write("bad.json", content), "table.csv")


@pytest.mark.parametrize("key", ["photo{}.jpg", "photo{}", "./photo{}.jpg", "{}.0"])
def test_results_may_name_the_items_in_other_ways(key):
    write("files.json", [{"file": key.format(n), "caption": text} for n, text in CAPTIONS.items()])
    assert bleu_1(score_results("files.json", "table.csv")) == pytest.approx([7 / 9])


def test_a_file_name_that_two_items_share_matches_neither():
    items = [
        Item(name, Path(name), ("a",)) for name in ("a/1.jpg", "b/1.jpg", "a/2.jpg", "a/3.jpg")
    ]
    table = score_results(write("r.json", {"1.jpg": "a", "2.jpg": "a", "3.jpg": "a"}), items)
    assert table.attrs["unknown"] == {"r": ["1.jpg"]}


COCO = {
    "images": [{"id": key, "file_name": f"p{key}.jpg"} for key in REFERENCES],
    "annotations": ANNOTATIONS,
}
KARPATHY = [
    {"filename": f"COCO_val2014_{key:012}.jpg", "split": "test", "sentences": [{"raw": text}]}
    for key, text in REFERENCES.items()
]
MSRVTT = {
    "videos": [{"video_id": str(key), "split": "test"} for key in REFERENCES],
    "sentences": [{"video_id": str(key), "caption": text} for key, text in REFERENCES.items()],
}


@pytest.mark.parametrize(
    "files",
    [
        {"captions_val2014.json": COCO},
        {"coco/captions_val2017.json": COCO},
        {"no-names.json": COCO | {"images": [{"id": key} for key in REFERENCES]}},
        {"records.json": ANNOTATIONS},
        {"by-id.json": {key: [text] for key, text in REFERENCES.items()}},
        {"dataset_coco.json": {"images": KARPATHY}},
        {"ids.csv": lines("{},{}", "id,caption\n")},
        {"msrvtt/test_videodatainfo.json": MSRVTT},
        {
            "msvd/AllVideoDescriptions.txt": lines("{} {}"),
            "msvd/youtube_mapping.txt": lines("{0} vid150{0}"),
        },
        {
            "flickr/Flickr8k.token.txt": lines("{}.jpg#0\t{}"),
            "flickr/Flickr_8k.testImages.txt": lines("{}.jpg"),
            "flickr/Flickr_8k.trainImages.txt": "",
            "flickr/Flickr_8k.devImages.txt": "",
        },
    ],
    ids=lambda files: next(iter(files)),
)
def test_references_need_no_pictures(files):
    paths = [write(name, content) for name, content in files.items()]
    table = score_results("mine.json", paths[0].parts[0], split="all")
    assert bleu_1(table) == pytest.approx([7 / 9])


def test_a_clip_that_the_copy_lacks_may_have_a_result_or_not(run):
    write("clips/test_videodatainfo.json", MSRVTT)
    for name in ("7", "3"):
        write(f"clips/{name}.mp4", "")
    write("present.json", {7: "a dog", 3: "two cats"})
    assert "2 items" in run("score", "present.json", "clips")
    assert "3 items" in run("score", "mine.json", "clips")


def test_the_examples_in_the_manual_run():
    write("references.json", REFERENCES)
    write("baseline.json", REFERENCES)
    text = (Path(__file__).parents[2] / "docs/scoring.md").read_text(encoding="utf-8")
    gains = []
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, namespace := {})
        gains.append(namespace["table"].difference[0])
    assert gains[0] == pytest.approx(-2 / 9) and gains[1] > 0

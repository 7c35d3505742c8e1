import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nearsight import NearsightError
from nearsight.captioning import (
    Added,
    Captioner,
    ConsensusCaptioner,
    Corpus,
    _intake,
    _tables,
    build_corpus,
    consensus,
)
from nearsight.datasets import Dataset
from nearsight.datasets.demo import demo_dataset
from nearsight.encoders import Encoder
from nearsight.hashing import ITQ


def nearest(folder, item):
    return Captioner(folder).caption(item.file).neighbours[0]


def test_ten_photos_work(folder, items):
    result = Captioner(folder).caption(items[3].file)
    assert str(result) in items[3].captions
    assert (result.source, result.neighbours[0].distance) == (items[3].id, 0)
    assert Corpus(folder).info()["hasher"] == "lsh"


@pytest.mark.parametrize("captions_each", [1, 2])
def test_a_tiny_corpus_knows_its_own_photos(captions_each, network, items, tmp_path):
    few = [replace(item, captions=item.captions[:captions_each]) for item in items[:10]]
    build_corpus(tmp_path / "c", few)
    results = Captioner(tmp_path / "c").caption_all(item.file for item in few)
    assert [result.source for result in results] == [item.id for item in few]


def test_a_programs_items_are_read_like_a_tables(folder, items):
    assert Corpus(folder).add(replace(items[10], captions="One caption")).new == 1
    assert Captioner(folder).caption(items[10].file).caption == "One caption"
    assert len(Corpus(folder).add([items[0], replace(items[11], captions=(" ",))]).skipped) == 1
    with pytest.raises(NearsightError, match="A source is"):
        Corpus(folder).add([(items[12].file, "A caption")])


def test_what_is_left_out_or_merged_is_reported(folder, items, caplog):
    splits = {"train": [replace(items[0], id="again")], "trian": items[11:13]}
    assert Corpus(folder).add(Dataset("mine", splits)) == Added(unchanged=1)
    assert "train 1, trian 2" in caplog.text
    assert f"stored already, as {items[0].id}" in caplog.text


def test_one_photo_works(network, items, tmp_path):
    build_corpus(tmp_path / "one", [replace(items[0], captions=("Only this",))])
    assert Captioner(tmp_path / "one", k=9).caption(items[1].file).caption == "Only this"


def test_a_caption_is_the_papers_pipeline(network, items, tmp_path, monkeypatch):
    monkeypatch.setattr(_tables, "BLOCK", 16)
    stored, queries = items[:120], [item.file for item in items[120:190]]
    build_corpus(tmp_path / "c", stored, hasher="itq", bits=32)
    features, asked = (
        Encoder().encode(files).features for files in ([i.file for i in stored], queries)
    )
    hasher = ITQ(32, random_state=0).fit(features)
    distances = np.bitwise_count(hasher.transform(asked)[:, None] ^ hasher.transform(features)).sum(
        2
    )

    for result, row in zip(
        Captioner(tmp_path / "c", method="paper", k=7, m=9).caption_all(queries),
        distances,
        strict=True,
    ):
        ids = np.argsort(row, kind="stable")[:7]
        candidates = [caption for i in ids for caption in stored[i].captions]
        assert [(n.id, n.distance) for n in result.neighbours] == [
            (stored[i].id, row[i]) for i in ids
        ]
        assert result.caption == candidates[consensus(candidates, 9)]
        assert len({result.caption, *result.runners_up} & set(candidates)) == 4


def test_new_items_help_an_open_captioner_at_once(folder, items, network, tmp_path, monkeypatch):
    captioner, clip = Captioner(folder), demo_dataset("demo-clips").split()[0]
    monkeypatch.setenv("NEARSIGHT_CACHE", str(tmp_path / "another cache"))
    assert Corpus(folder).add([*items[5:12], clip]) == Added(new=3, unchanged=5)
    assert len(network) == 3
    assert captioner.caption(clip.file).source == clip.id
    assert [Corpus(folder).info()[name] for name in ("items", "clips", "captions")] == [13, 1, 65]


def test_a_file_is_stored_once_and_keeps_every_caption(folder, items, tmp_path):
    copy = shutil.copy(items[0].file, tmp_path / "copy.jpg")
    again = replace(items[0], id="copy", file=copy, captions=(items[0].captions[0], "New words"))
    twins = [items[10], replace(items[10], id="twin", captions=("Other words",))]
    assert Corpus(folder).add([again, *twins]) == Added(new=1, updated=2)
    assert Corpus(folder).add([again, *twins]) == Added(unchanged=3)
    assert [Corpus(folder).info()[name] for name in ("items", "captions")] == [11, 57]


def test_another_file_under_a_taken_id_replaces_nothing(folder, items, caplog):
    Corpus(folder).add([replace(items[10], id=items[0].id)])
    assert nearest(folder, items[0]).id == items[0].id
    assert nearest(folder, items[10]).id.startswith(f"{items[0].id}~")
    assert "or an earlier version of this one, has the id" in caplog.text


def test_bad_files_are_skipped_and_the_rest_added(folder, items, tmp_path):
    for name in ("bad.jpg", "twin.jpg"):
        (tmp_path / name).write_text("no picture")
    bad = [replace(items[11], file=tmp_path / name) for name in ("bad.jpg", "twin.jpg", "gone.jpg")]
    added = Corpus(folder).add([*bad, items[10], replace(items[12], captions=())])
    assert (added.new, len(added.skipped)) == (1, 4)


def test_random_changes_keep_codes_and_items_in_step(network, items, tmp_path, rng, monkeypatch):
    monkeypatch.setattr(_tables, "BLOCK", 4)
    monkeypatch.setattr(_intake, "FILES_PER_COMMIT", 3)
    build_corpus(tmp_path / "c", items[:5], bits=256)
    corpus, captioner, expected = (
        Corpus(tmp_path / "c"),
        Captioner(tmp_path / "c", k=99),
        set(items[:5]),
    )
    for _ in range(25):
        chosen, action = {items[i] for i in rng.integers(1, 30, size=8)}, rng.integers(5)
        if action < 2:
            corpus.add(sorted(chosen, key=lambda item: item.id))
            expected |= chosen
        elif action < 4:
            assert set(corpus.remove(i.id for i in chosen)) == {i.id for i in chosen - expected}
            expected -= chosen
        else:
            corpus.refit()
        assert len(corpus) == len(expected)
        for item in list(expected)[:3]:
            found = {near.id: near.distance for near in captioner.caption(item.file).neighbours}
            assert (found.keys(), found[item.id]) == ({i.id for i in expected}, 0)


def test_a_file_removed_during_an_add_is_added_again(folder, items, monkeypatch):
    encode = _intake.Intake._encode

    def remove_meanwhile(*arguments):
        monkeypatch.setattr(_intake.Intake, "_encode", encode)
        Corpus(folder).remove(items[0].id)
        return encode(*arguments)

    monkeypatch.setattr(_intake.Intake, "_encode", remove_meanwhile)
    assert Corpus(folder).add(items[:1]) == Added(new=1)


def test_refit_needs_no_encoding_and_follows_growth(folder, items, network, caplog):
    corpus = Corpus(folder)
    corpus.add(items[10:120])
    assert "corpus refit" in caplog.text
    network.clear()
    corpus.refit()
    assert (corpus.info()["hasher"], corpus.info()["fitted_at"], network) == ("sdh", 120, [])
    assert nearest(folder, items[50]).distance == 0
    corpus.refit(hasher="itq", bits=64)
    with pytest.raises(NearsightError, match="ITQ needs"):
        corpus.refit(bits=512)
    assert (corpus.info()["hasher"], corpus.info()["bits"]) == ("itq", 64)


def test_a_corpus_moves_with_its_files_or_without(network, items, tmp_path):
    (tmp_path / "old").mkdir()
    copies = [replace(i, file=Path(shutil.copy(i.file, tmp_path / "old"))) for i in items[:4]]
    build_corpus(tmp_path / "old/corpus", copies)
    alone = shutil.copytree(tmp_path / "old/corpus", tmp_path / "alone")
    assert nearest(alone, items[1]).file == str(copies[1].file)
    (tmp_path / "old").rename(tmp_path / "new")
    assert nearest(tmp_path / "new/corpus", items[1]).file == str(
        tmp_path / "new" / copies[1].file.name
    )
    assert nearest(alone, items[1]).id == items[1].id


def test_refusals_leave_nothing_behind(network, items, tmp_path):
    for options in ({"hasher": "itq"}, {"hasher": "md5"}, {"bits": 7}, {"frame": "last"}):
        with pytest.raises(NearsightError):
            build_corpus(tmp_path / "c", items[:5], **options)
        assert not (tmp_path / "c").exists()


def test_refuses(folder, items):
    cases = {
        "already holds a corpus": lambda: build_corpus(folder, items[:3]),
        "built with resnet18 and cannot be used with dinov2": lambda: Captioner(
            folder, encoder="dinov2"
        ),
        "cannot be used with resnet50": lambda: Corpus(folder).add(items, encoder=Encoder()),
        "There is no corpus": lambda: Corpus(folder / "nothing"),
        "at least 1": lambda: Captioner(folder, k=0),
        "Choose from: paper": lambda: Captioner(folder, method="other"),
        "No such file": lambda: Captioner(folder).caption("gone.jpg"),
    }
    for message, call in cases.items():
        with pytest.raises(NearsightError, match=message):
            call()
    Corpus(folder).remove(item.id for item in items)
    with pytest.raises(NearsightError, match="is empty"):
        nearest(folder, items[0])


def test_newer_and_truncated_corpora_say_so(folder):
    file = folder / "corpus.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(NearsightError, match="format 3, from a newer Nearsight"):
        Corpus(folder)
    file.write_bytes(file.read_bytes()[:100_000])
    with pytest.raises(NearsightError, match="truncated or damaged"):
        Corpus(folder)


@pytest.mark.parametrize(
    ("n_items", "captions_each", "k"),
    [(10, 5, 1), (6000, 5, 31), (6000, 1, 46), (1300, 41, 10), (10**6, 5, 90)],
)
def test_k_suits_the_corpus(n_items, captions_each, k):
    assert ConsensusCaptioner().settings_for(n_items, n_items * captions_each)[0] == k


def test_format_1_still_opens(tmp_path):
    """format_1.sql is a dump of a corpus in that format. It must never be regenerated."""
    with closing(sqlite3.connect(tmp_path / "corpus.sqlite")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
    assert Captioner(tmp_path)._encoder.name == "resnet18"
    for _ in range(2):
        choices = Captioner(tmp_path, method="paper", k=1, m=1).caption_features(np.eye(4))
        assert [(c.caption, c.neighbours[0].distance) for c in choices] == [
            (f"A {colour} café.", 0) for colour in ("red", "green", "blue", "black")
        ]
        Corpus(tmp_path).refit()


def test_encoders_keep_the_fingerprints_that_corpora_store():
    expected = {
        "vgg16": "f9e815a02813434f624c1d795890b658",
        "resnet18": "e7cf9aa35629a79b806a5d4fa44a021a",
        "resnet50": "0375fac32b4df5fbfc4352e6a628c12d",
        "dinov2": "9964bdef65e5dd23fdd2bf5f152c2f19",
        "siglip": "7c3536fc5060ee44e29c1a99c3479947",
    }
    assert {name: Encoder(name).fingerprint for name in expected} == expected

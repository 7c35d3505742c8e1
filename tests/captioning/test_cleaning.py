import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from nearsight import NearsightError
from nearsight.captioning import Captioner, Corpus, _cleaning, _homes, build_corpus
from nearsight.captioning._misfits import CaptionJudge, doubt_threshold
from nearsight.captioning.database import CorpusDatabase
from nearsight.captioning.words import as_lines
from nearsight.cli import main
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.study.chapters.beyond_the_papers.cleaning import spoil


@pytest.fixture
def world(rng):
    """Each item has three of forty things, which its features show and its captions name."""
    things = np.array([rng.permutation(40)[:3] for _ in range(400)])
    features = (np.eye(40)[things].sum(axis=1) + rng.normal(0, 0.2, (400, 40))).astype("f4")
    names = [
        [" ".join(f"w{n}" for n in rng.permutation(row)[:2]) for _ in range(3)] for row in things
    ]
    return features, np.array(names)


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_the_threshold_follows_the_share_of_strays(share, world, rng):
    features, captions = world
    is_stray = rng.random(captions.shape) < share
    captions[is_stray] = np.roll(captions[is_stray], 7)
    items = list(map(as_lines, captions.tolist()))
    doubts = CaptionJudge(features, items).doubts(features, items, np.ones(400, bool))
    flagged = doubts > doubt_threshold(doubts)
    assert (flagged != is_stray.ravel()).mean() <= share / 3  # one stray in seven half fits


def test_a_prediction_leaves_its_own_item_out(world):
    features, items = world[0], list(map(as_lines, world[1].tolist()))
    judge = CaptionJudge(features, items)
    words = judge._vocabulary.vectors(items)[1]
    centred, targets = features - features.mean(axis=0), words.toarray() - words.mean(axis=0)
    factor = np.triu(judge._ridge._factor[0])
    scatter = factor.T @ factor - np.outer(centred[0], centred[0])
    expected = centred[0] @ np.linalg.solve(scatter, centred[1:].T @ targets[1:])
    assert_allclose(judge._predicted(features, words, np.array(True))[0], expected, atol=1e-5)


def test_features_that_say_nothing_condemn_nothing(world, rng):
    features, items = rng.permutation(world[0]), [as_lines(row[:1]) for row in world[1].tolist()]
    assert (
        doubt_threshold(CaptionJudge(features, items).doubts(features, items, np.ones(400, bool)))
        is None
    )


@pytest.mark.parametrize("title", ["Summer holiday 2024", "Summer holiday, day {}"])
@pytest.mark.parametrize("step", [2, 8])
def test_the_title_of_an_album_is_no_misfit_and_makes_none(title, step, world):
    features, rows = world[0], world[1].tolist()
    items = [as_lines(row if n % step else [title.format(n)]) for n, row in enumerate(rows)]
    doubts = CaptionJudge(features, items).doubts(features, items, np.ones(400, bool))
    assert np.isnan(doubts).sum() == 400 // step
    assert (doubts > doubt_threshold(doubts)).sum() <= 4


def test_a_judge_that_doubts_true_captions_condemns_nothing(rng):
    assert doubt_threshold(rng.beta(1.5, 4, 1000)) is None
    assert doubt_threshold(np.r_[rng.beta(0.5, 20, 700), rng.random(300)]) < 0.2


def contents_of(folder):
    with CorpusDatabase(folder).reading() as tables:
        slots = tables.slots().tolist()
        rows = [(tables.item(slot), tables.content(slot), tables.lines([slot])) for slot in slots]
        arrays = tables.features(slots), tables.index().slots, tables.hasher().projection_
        return rows, [array.tobytes() for array in arrays], Corpus(folder).info()


def test_removals_are_undone_in_turn(run, network, items, tmp_path):
    Image.open(items[7].file).save(tmp_path / "copy.jpg", quality=70)
    copy = Item("copy", tmp_path / "copy.jpg", ("Zzz",), ("label",))
    build_corpus(folder := tmp_path / "c", [*spoil(items[:300], 0)[0], copy], bits=64)
    corpus, built = Corpus(folder), contents_of(folder)
    found = corpus.clean(remove=True, move=True)
    assert found.misfits and found.duplicates
    cleaned = contents_of(folder)
    corpus.remove([items[0].id, items[150].id])
    copy.file.rename(tmp_path / "away")

    assert "Restored 2 items" in run("corpus", "undo", folder)
    assert contents_of(folder) == cleaned
    assert corpus.undo().items == len(found.duplicates) + len(found.emptied)
    assert contents_of(folder) == built
    with pytest.raises(NearsightError, match="no removal"):
        corpus.undo()


def test_undoing_keeps_what_was_added_since(folder, items):
    corpus = Corpus(folder)
    corpus.remove([items[8].id, items[9].id])
    corpus.add([replace(items[8], captions=("Again",)), replace(items[10], id=items[9].id)])
    assert (corpus.undo().items, len(corpus)) == (1, 11)
    captions = {item.file: item.captions for item, _, _ in contents_of(folder)[0]}
    assert captions[items[8].file] == (*items[8].captions, "Again")
    assert captions[items[9].file] == items[9].captions
    assert Captioner(folder, k=1).caption(items[9].file).source.startswith(f"{items[9].id}~")


def test_clean_reports_first_and_removes_only_when_asked(run, network, items, tmp_path):
    spoilt, strays = spoil(items[:300], 0)
    Image.open(items[7].file).save(tmp_path / "copy.jpg", quality=70)
    copy = replace(items[7], id="copy", file=tmp_path / "copy.jpg", captions=("Zzz",))
    build_corpus(folder := tmp_path / "c", [*spoilt, copy])
    before = (folder / "corpus.sqlite").read_bytes()
    found = list(map(json.loads, run("corpus", "clean", folder, "--json").splitlines()))
    assert (folder / "corpus.sqlite").read_bytes() == before
    copies = {row["id"]: row["original"] for row in found if row["kind"] == "duplicate"}
    misfits = [(row["id"], row["caption"]) for row in found if row["kind"] == "misfit"]
    assert copies["copy"] == items[7].id
    assert len(misfits) > 200 and np.mean([pair in strays for pair in misfits]) > 0.7

    assert run("corpus", "clean", folder, "--move").count(" -> ") > len(misfits) / 2
    with pytest.raises(SystemExit, match=r"of 1,501 captions.* --yes"):
        main(["corpus", "clean", str(folder), "--remove"])
    with pytest.raises(NearsightError, match="not confirmed"):
        Corpus(folder).clean(remove=True, confirm=lambda loss: False)
    assert (folder / "corpus.sqlite").read_bytes() == before
    assert len(run("corpus", "clean", folder, "--remove", "--yes").splitlines()) == len(found)
    repeated = 1501 - len(misfits) - Corpus(folder).info()["captions"]  # by a copy and its original
    assert 0 <= repeated < len(copies)
    assert Corpus(folder).remove("copy") == ["copy"]
    kept = Captioner(folder, method="paper", k=1)
    result = kept.set_params(n_runners_up=9).caption(items[7].file)
    assert "Zzz" in [result.caption, *result.runners_up]


@pytest.mark.parametrize("n_captions", [1, 3])
def test_mixed_up_captions_move_to_pictures_that_they_fit(n_captions, world, tmp_path, monkeypatch):
    features, captions = world[0], world[1][:, :n_captions]
    items = [Item(str(n), tmp_path / f"{n}.jpg", tuple(row)) for n, row in enumerate(captions)]
    spoilt = spoil(items, 0)[0]
    with CorpusDatabase(tmp_path / "c").creating(Encoder("resnet18"), "middle") as tables:
        tables.insert(spoilt, [item.id for item in items], features)
        tables.refit("lsh", 64)
    monkeypatch.setattr(_cleaning, "_duplicates", lambda *_: [])
    corpus = Corpus(tmp_path / "c")
    report = corpus.clean(move=True)
    monkeypatch.setattr(_homes, "BLOCK", 32)
    found = corpus.clean(move=True, remove=True)
    moved = [misfit for misfit in found.misfits if misfit.home]
    assert len(moved) > 0.8 * len(found.misfits) > 50 * n_captions
    assert np.mean([a == b for a, b in zip(found.misfits, report.misfits, strict=True)]) > 0.9

    def shown(name, caption):
        return np.mean([features[int(name), int(word[1:])] > 0.5 for word in caption.split()])

    assert np.mean([shown(misfit.id, misfit.caption) for misfit in moved]) < 0.3
    assert np.mean([shown(misfit.home, misfit.caption) for misfit in moved]) > 0.7
    with CorpusDatabase(tmp_path / "c").reading() as tables:
        stored = {entry.id: entry.captions for entry in map(tables.entry, tables.slots().tolist())}
    assert all(misfit.caption in stored[misfit.home] for misfit in moved)
    assert max(map(len, stored.values())) == n_captions and len(stored) == 400 - len(found.emptied)
    left = captions.size - len(found.misfits) + len(moved)
    assert sum(map(len, stored.values())) == corpus.info()["captions"] == left


def test_the_best_fit_gets_the_room():
    fits, choices = np.array([[0.5, 0.2], [0.9, 0.1], [0.3, -1]]), np.array([[0, 1]] * 3)
    assert _homes.assign(fits, choices, [1, 5]) == [1, 0, -1]


def test_a_small_corpus_is_not_judged(folder, items, caplog):
    assert Corpus(folder).clean(remove=True).misfits == []
    assert "takes a corpus of 100" in caplog.text and len(Corpus(folder)) == 10
    Corpus(folder).remove(item.id for item in items)
    assert Corpus(folder).clean(remove=True).duplicates == []


def test_clips_that_are_black_halfway_are_no_duplicates(network, make_pictures, film, tmp_path):
    black, items = Image.new("RGB", (96, 64)), []
    first, second = map(Image.open, make_pictures(2))
    for n, (picture, suffix) in enumerate([(first, "mp4"), (second, "mov"), (first, "mkv")]):
        items.append(
            Item(str(n), film([picture] * 4 + [black] * 3 + [picture] * 4, suffix), ("a",))
        )
    build_corpus(tmp_path / "c", items)
    assert [(copy.id, copy.original) for copy in Corpus(tmp_path / "c").clean().duplicates] == [
        ("2", "0")
    ]

from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageDraw

from nearsight import NearsightError
from nearsight.media import load_frames
from nearsight.media.frames import is_blank
from nearsight.media.shots import find_shots


def scene(seed, pan=0):
    blotches = np.random.default_rng(seed).integers(256, size=(4, 8, 3), dtype=np.uint8)
    wide = Image.fromarray(blotches).resize((192, 64), Image.Resampling.BICUBIC)
    return wide.crop((pan, 0, pan + 96, 64))


def title(background="navy"):
    card = Image.new("RGB", (96, 64), background)
    ImageDraw.Draw(card).text((20, 25), "The End", "white")
    return card


def scene_numbers(frames):
    scenes = np.array([scene(seed) for seed in range(4)], float)
    return [abs(scenes - np.array(frame)).mean(axis=(1, 2, 3)).argmin() for frame in frames]


def test_titles_count_as_blank():
    assert list(map(is_blank, [title(), title("black"), scene(0)])) == [True, True, False]


def test_key_frames_avoid_titles_unless_there_is_nothing_else(film):
    assert scene_numbers(load_frames(film([scene(n // 6) for n in range(18)]), "key")) == [0, 1, 2]
    mostly_titles = [title()] * 12 + [scene(3)] * 2 + [title("black")] * 4
    assert scene_numbers(load_frames(film(mostly_titles), "key")) == [3]
    assert len(load_frames(film([title()] * 9), "key")) == 3


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mts"])
def test_cuts_are_found_but_not_pans_or_flashes(suffix, film):
    pan = [scene(9, 3 * n) for n in range(25)]
    shots = find_shots(film([scene(1)] * 15 + pan + [title("white")] + [scene(2)] * 19, suffix))
    assert [shot.start for shot in shots] == [0, 1.5, 4] == [0, shots[0].end, shots[1].end]
    assert 59 <= 10 * shots[2].end <= 60  # a transport stream does not time its last frame
    assert scene_numbers(shots[0].frames() + shots[2].frames()) == [1, 1, 1, 2, 2, 2]


def test_a_long_take_is_divided_and_one_frame_is_a_shot(film):
    assert [shot.end for shot in find_shots(film([scene(0)] * 45, rate=1))] == [15, 30, 45]
    (shot,) = find_shots(film([scene(2)]))
    assert (shot.end, set(scene_numbers(shot.frames()))) == (Fraction(1, 10), {2})


def test_a_bad_video_is_named(tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    with pytest.raises(NearsightError, match=r"bad\.mp4: not a video"):
        find_shots(tmp_path / "bad.mp4")


def test_each_slide_is_a_shot(film):
    slides = film([scene(n) for n in range(4)], rate=Fraction(1, 2))
    assert [shot.start for shot in find_shots(slides)] == [0, 2, 4, 6]

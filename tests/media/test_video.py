"""Frame i of each clip is a flat grey of level 10 + 6i, so a decoded frame tells its number."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from nearsight import NearsightError
from nearsight.media import _video, load_frames
from nearsight.media.files import content_id, walk

FORMATS = [
    ("mp4", "libx264"),
    ("mov", "libx264"),
    ("mkv", "libx264"),
    ("avi", "libx264"),
    ("avi", "mpeg4"),
    ("webm", "libvpx-vp9"),
    ("mts", "libx264"),
]
MUXERS = {"mkv": "matroska", "mts": "mpegts"}
every_format = pytest.mark.parametrize(("suffix", "codec"), FORMATS)


class Pipe(io.RawIOBase):
    """A stream that cannot seek, so a muxer cannot go back to fill in its header."""

    def __init__(self, file):
        self.write = file.write

    def writable(self):
        return True


def grey(number):
    return np.full((48, 64, 3), 10 + 6 * (number % 40), np.uint8)


def write_clip(file, codec="libx264", times=range(40), piped=False, sound=0, options=None):
    """`times` are in tenths of a second."""
    with file.open("wb") as raw:
        muxer = MUXERS.get(file.suffix[1:], file.suffix[1:])
        with av.open(Pipe(raw) if piped else raw, "w", muxer, options=options) as container:
            audio = container.add_stream("aac", rate=8000, layout="mono") if sound else None
            if times:
                settings = {"g": "7", **({"qmax": "2"} if codec == "mpeg4" else {"crf": "5"})}
                stream = container.add_stream(codec, rate=10, options=settings)
                stream.width, stream.height = 64, 48
                for number, time in enumerate(times):
                    frame = av.VideoFrame.from_ndarray(grey(number))
                    frame.pts, frame.time_base = time, Fraction(1, 10)
                    container.mux(stream.encode(frame))
                container.mux(stream.encode())
            if audio:
                silence = av.AudioFrame.from_ndarray(
                    np.zeros((1, 8000 * sound), "f4"), "fltp", "mono"
                )
                silence.sample_rate, silence.pts = 8000, 0
                container.mux([*audio.encode(silence), *audio.encode()])
    return file


def frame_numbers(file, frame):
    return [round((np.mean(picture) - 10) / 6) for picture in load_frames(file, frame)]


@every_format
def test_first_middle_and_evenly_spaced(suffix, codec, tmp_path):
    file = write_clip(tmp_path / f"a.{suffix}", codec)
    assert frame_numbers(file, "first") == [0]
    assert frame_numbers(file, "middle") == frame_numbers(file, 1) == [20]
    assert frame_numbers(file, 4) == [5, 15, 25, 35]
    assert frame_numbers(file, 40) == list(range(40))


@every_format
def test_one_frame(suffix, codec, tmp_path):
    file = write_clip(tmp_path / f"a.{suffix}", codec, times=[0])
    assert (frame_numbers(file, "middle"), frame_numbers(file, 3)) == ([0], [0, 0, 0])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_middle_of_a_variable_frame_rate_is_in_time(suffix, tmp_path):
    times = [*range(20), 25, 45, 70, *range(90, 100)]
    assert frame_numbers(write_clip(tmp_path / f"a.{suffix}", times=times), "middle") == [21]


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("mkv", "libx264", None),
        ("webm", "libvpx-vp9", None),
        ("avi", "mpeg4", None),
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    ],
)
def test_no_duration_in_the_header(suffix, codec, options, tmp_path):
    file = write_clip(tmp_path / f"a.{suffix}", codec, piped=True, options=options)
    assert frame_numbers(file, 4) == [5, 15, 25, 35]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_late_start_and_longer_sound(suffix, tmp_path):
    file = write_clip(tmp_path / f"a.{suffix}", times=range(30, 70), sound=20)
    assert (frame_numbers(file, "first"), frame_numbers(file, "middle")) == ([0], [20])


@pytest.mark.parametrize(("suffix", "codec"), FORMATS[:5])
def test_a_long_clip_decodes_no_more_than_a_short_one(suffix, codec, tmp_path, monkeypatch):
    file, decoded, decode = (
        write_clip(tmp_path / f"a.{suffix}", codec, range(2020)),
        [],
        _video._decode,
    )
    monkeypatch.setattr(_video, "_decode", lambda *a: (decoded.append(1) or f for f in decode(*a)))
    assert frame_numbers(file, "middle") == [1010 % 40]
    assert len(decoded) < 25


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_rotation(turns, mirrored, tmp_path):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :16] = 255
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("libx264", rate=10)
        stream.width, stream.height = 64, 48
        stream.set_display_rotation(90 * turns, hflip=mirrored)  # anticlockwise
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(stored)), *stream.encode()])
    (shown,) = load_frames(tmp_path / "a.mov")
    expected = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(np.asarray(shown) > 127, expected > 127)


def test_gif(tmp_path):
    first, *rest = (Image.fromarray(grey(number)) for number in range(5))
    first.save(tmp_path / "a.GIF", append_images=rest, duration=[100, 0, 100, 900, 100])
    first.save(tmp_path / "still.gif")
    assert (
        frame_numbers(tmp_path / "a.GIF", "first")
        == frame_numbers(tmp_path / "still.gif", "middle")
        == [0]
    )
    assert frame_numbers(tmp_path / "a.GIF", 13) == [0, 1, 2, *[3] * 9, 4]


@pytest.mark.parametrize("fraction", [0.5, 0.97])
@pytest.mark.parametrize(("suffix", "codec"), FORMATS[:6])
def test_truncated(suffix, codec, fraction, tmp_path):
    file = write_clip(tmp_path / f"cut.{suffix}", codec)
    file.write_bytes(file.read_bytes()[: int(fraction * file.stat().st_size)])
    with pytest.raises(NearsightError, match=f"cut.{suffix}: the file is truncated"):
        load_frames(file, "first")


def test_data_after_the_end_is_no_fault(tmp_path):
    file = write_clip(tmp_path / "a.mp4")
    file.write_bytes(file.read_bytes() + b"appended by a phone")
    assert frame_numbers(file, "middle") == [20]


def test_other_faults_are_named(tmp_path):
    write_clip(tmp_path / "song.mp4", times=[], sound=1)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "phone.heic").write_text("unread")
    write_clip(tmp_path / "bare.h264").rename(tmp_path / "bare.mp4")
    (tmp_path / "text.mkv").write_text("words " * 100)
    causes = {
        "song.mp4": "only audio",
        "empty.mp4": "empty",
        "text.mkv": "not a video",
        "gone.avi": "No such",
        "phone.heic": "no HEIC picture",
        "bare.mp4": "no times",
    }
    for name, cause in causes.items():
        with pytest.raises(NearsightError, match=f"{name}: .*{cause}"):
            load_frames(tmp_path / name)


@every_format
def test_random_damage_gives_a_frame_or_a_message(suffix, codec, tmp_path, rng):
    file = write_clip(tmp_path / f"a.{suffix}", codec)
    intact, outcomes = np.frombuffer(file.read_bytes(), np.uint8), []
    for _ in range(25):
        damaged = intact.copy()
        damaged[rng.integers(len(intact), size=12)] = rng.integers(256, size=12)
        file.write_bytes(damaged)
        try:
            outcomes.append(len(load_frames(file, 2)) == 2)
        except NearsightError as error:
            outcomes.append(file.name in str(error))
    assert all(outcomes)


@pytest.mark.parametrize("frame", ["last", 0, 65, 1.5])
def test_refuses_other_frames(frame):
    with pytest.raises(NearsightError, match="first, middle, key or a count"):
        load_frames("a.mp4", frame)


def test_content_ids_are_those_that_corpora_store(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"abc")
    (tmp_path / "a.mp4").write_bytes(bytes(range(251)) * 20_000)
    assert content_id(tmp_path / "a.jpg") == "ba7816bf8f01cfea414140de5dae2223"
    assert content_id(tmp_path / "a.mp4") == "0de2dd69dfb6a8e4c62e74e7aa650553"


def test_folders_are_walked(tmp_path):
    for name in ("b/2.MP4", "b/._2.MP4", "a.jpg", "notes.txt", ".git/x.png", "empty/x.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    *files, error = walk([tmp_path, "named.txt", tmp_path / "empty"])
    assert [file.name for file in files] == ["a.jpg", "2.MP4", "named.txt"]
    assert "no pictures or clips" in str(error)


def test_linked_folders_are_walked_once(tmp_path):
    for name in ("top", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.jpg").touch()
    (tmp_path / "top/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "top")
    assert list(walk([tmp_path / "top"])) == [tmp_path / "top/link/a.jpg"]

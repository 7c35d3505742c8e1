"""Pictures and clips alike: finding them, recognising them, and loading what stands for them."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

from PIL import Image

from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded
from nearsight.media.frames import Frame, check_frame, key_frames, moments
from nearsight.media.pictures import MAX_PIXELS, animation_frames, load_reduced

PICTURE_SUFFIXES = ".avif .bmp .heic .heif .jfif .jpe .jpeg .jpg .png .ppm .tif .tiff .webp"
CLIP_SUFFIXES = ".3gp .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .ts .webm .wmv"
AUDIO_SUFFIXES = ".aac .flac .m4a .mp3 .ogg .opus .wav"  # so that the refusal can say "only audio"
MEDIA_SUFFIXES = {*PICTURE_SUFFIXES.split(), *CLIP_SUFFIXES.split()}

SAMPLES, SAMPLE_BYTES = 64, 65_536


def is_clip(file: Path) -> bool:
    return file.suffix.lower() in (*CLIP_SUFFIXES.split(), *AUDIO_SUFFIXES.split())


def iterate_frames(file: Path, frame: Frame, side: int = MAX_PIXELS) -> Iterator[Image.Image]:
    """A large picture may come reduced, but with no side shorter than `side`."""
    frame = check_frame(frame)
    if not is_clip(file):
        yield load_reduced(file, side)
    elif frame == "key":
        yield from key_frames(partial(frames_at, file))
    else:
        yield from frames_at(file, moments(frame))


def frames_at(clip: Path, shares: Sequence[Fraction]) -> Iterator[Image.Image]:
    if clip.suffix.lower() == ".gif":
        return animation_frames(clip, shares)
    from nearsight.media._video import video_frames

    return video_frames(clip, shares)


def load_frames(file: str | Path, frame: Frame = "middle") -> list[Image.Image]:
    """A clip's `first`, `middle` or `key` frames, or that many evenly spaced; or the picture."""
    return list(iterate_frames(expanded(file), frame))


def content_id(file: Path) -> str:
    """A name for a file's contents, whatever it is called and wherever it lies.

    A long clip is known by its size and evenly spread samples, since reading all of it would cost
    far more than captioning it. Stored corpora hold these names, so the recipe must not change.
    """
    try:
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            if not is_clip(file) or size <= SAMPLES * SAMPLE_BYTES:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
            state = hashlib.sha256(b"%d:" % size)
            for sample in range(SAMPLES):
                stream.seek((size - SAMPLE_BYTES) * sample // (SAMPLES - 1))
                state.update(stream.read(SAMPLE_BYTES))
            return state.hexdigest()[:32]
    except (OSError, ValueError) as error:
        raise UnreadableFile(file, error) from error


def located(file: str, relative: str, folder: Path) -> str:
    """Where a stored file is: in its old place, or else moved along with the folder."""
    if os.access(file, os.F_OK):
        return file
    beside = os.path.normpath(f"{folder}/{relative}")
    return beside if relative and os.access(beside, os.F_OK) else file


def walk(paths: Iterable[str | Path]) -> Iterator[Path | UnreadableFile]:
    """Files as given, and the pictures and clips under folders, in order, hidden ones aside."""
    for path in map(expanded, paths):
        if not path.is_dir():
            yield path
            continue
        errors: list[OSError] = []
        found: list[Path] = []
        seen: set[str] = set()
        for folder, folders, names in os.walk(path, onerror=errors.append, followlinks=True):
            if os.path.realpath(folder) in seen:  # a link to where we have been
                folders.clear()
                continue
            seen.add(os.path.realpath(folder))
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
            found += [file for file in files if file.suffix.lower() in MEDIA_SUFFIXES]
        yield from found
        yield from (UnreadableFile(Path(error.filename), error) for error in errors)
        if not found and not errors:
            yield UnreadableFile(path, "the folder holds no pictures or clips")

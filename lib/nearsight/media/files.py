"""Find pictures and clips, identify them by their contents, and load their frames."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

from PIL import Image

from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight._storage.fingerprint import digest
from nearsight._storage.stamps import remembered
from nearsight.media._formats import (
    AUDIO_SUFFIXES,
    CLIP_SUFFIXES,
    COMMON_CLIP_SUFFIXES,
    PICTURE_SUFFIXES,
    UNREAD_SUFFIXES,
)
from nearsight.media._system_folders import is_system_folder
from nearsight.media.frames import Frame, check_frame, key_frames, moments
from nearsight.media.pictures import MAX_PIXELS, animation_frames, decoded_picture

MEDIA_SUFFIXES = {*PICTURE_SUFFIXES.split(), *CLIP_SUFFIXES.split()}

N_SAMPLES, SAMPLE_BYTES = 64, 65_536
# Changing this set would change the content ids of stored files.
SAMPLED_SUFFIXES = {*COMMON_CLIP_SUFFIXES.split(), *AUDIO_SUFFIXES.split()}


def is_clip(file: Path) -> bool:
    return file.suffix.lower() in (*CLIP_SUFFIXES.split(), *AUDIO_SUFFIXES.split())


def iterate_frames(file: Path, frame: Frame, side: int = MAX_PIXELS) -> Iterator[Image.Image]:
    """Yield a picture, or the chosen frames of a clip.

    A large JPEG may be decoded at a reduced size, but no side becomes shorter than `side`.
    """
    frame = check_frame(frame)
    if not is_clip(file):
        with decoded_picture(file, side) as picture:
            yield picture
    elif frame == "key":
        yield from key_frames(partial(frames_at, file))
    else:
        yield from frames_at(file, moments(frame))


def frames_at(clip: Path, fractions: Sequence[Fraction]) -> Iterator[Image.Image]:
    if clip.suffix.lower() == ".gif":
        return animation_frames(clip, fractions)
    from nearsight.media._video import video_frames

    return video_frames(clip, fractions)


def load_frames(file: str | Path, frame: Frame = "middle") -> list[Image.Image]:
    """Decode chosen frames of a clip. A picture counts as a clip with one frame.

    The suffix of the file says whether it is a clip. Frames are found by seeking, so the length of
    the clip hardly affects the time taken.

    Parameters
    ----------
    file : str or Path
        The clip or picture.
    frame : {"first", "middle", "key"} or int, default="middle"
        Which frames to decode. `"key"` gives up to three frames that are spread over the clip, and
        avoids blank frames and titles. A number from 1 to 64 gives that many evenly spaced frames.
        For a picture, every choice gives the picture once.

    Returns
    -------
    list of PIL.Image.Image
        The frames in RGB, rotated as a video player shows them.

    Raises
    ------
    NearsightError
        If `frame` is not valid, or the file is missing, damaged or has no video.

    Examples
    --------
    >>> from PIL import Image
    >>> red, lime, blue = (Image.new("RGB", (8, 8), name) for name in ("red", "lime", "blue"))
    >>> red.save("colours.gif", append_images=[lime, blue])
    >>> [frame.getpixel((0, 0)) for frame in load_frames("colours.gif")]
    [(0, 255, 0)]
    >>> len(load_frames("colours.gif", frame=3))
    3
    """
    return list(iterate_frames(expanded(file), frame))


def content_id(file: Path) -> str:
    """Return a hash of a file's contents, which does not depend on its name or folder.

    For a large clip, only its size and evenly spaced samples are hashed, since reading all of it
    would cost far more than captioning it. Stored corpora hold these ids, so the way they are
    computed must not change.
    """
    try:
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            if file.suffix.lower() not in SAMPLED_SUFFIXES or size <= N_SAMPLES * SAMPLE_BYTES:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
            state = hashlib.sha256(b"%d:" % size)
            for sample in range(N_SAMPLES):
                stream.seek((size - SAMPLE_BYTES) * sample // (N_SAMPLES - 1))
                state.update(stream.read(SAMPLE_BYTES))
            return state.hexdigest()[:32]
    except (OSError, ValueError) as error:
        raise UnreadableFile(file, error) from error


def content_ids(files: Sequence[Path]) -> list[str | UnreadableFile]:
    """Return each file's content id, or its error. An unchanged file is not read a second time."""
    return remembered(content_id, files, digest("content ids"))


def located(file: str, relative: str, folder: Path) -> str:
    """Return a stored file's old path or, if it moved along with `folder`, its new path."""
    if os.access(file, os.F_OK):
        return file
    moved_path = os.path.normpath(f"{folder}/{relative}")
    return moved_path if relative and os.access(moved_path, os.F_OK) else file


def walk(paths: Iterable[str | Path]) -> Iterator[Path | UnreadableFile]:
    """Yield the given files, and the pictures and clips under the given folders, sorted by name.

    Inside a folder, hidden files and folders are skipped, as are bins, snapshots and thumbnail
    stores. Pictures and clips in formats that are not read are counted in one warning. For an
    unreadable or empty folder, an error is yielded.
    """
    found: list[Path | UnreadableFile] = []
    unread: Counter[str] = Counter()
    unread_suffixes = set(UNREAD_SUFFIXES.split())
    for path in map(expanded, paths):
        if not path.is_dir():
            found.append(path)
            continue
        errors: list[OSError] = []
        n_found_before = len(found)
        for file in _files_under(path, errors):
            if (suffix := file.suffix.lower()) in MEDIA_SUFFIXES:
                found.append(file)
            elif suffix in unread_suffixes:
                unread[suffix] += 1
        found += [UnreadableFile(Path(error.filename), error) for error in errors]
        if len(found) == n_found_before:
            found.append(UnreadableFile(path, "the folder holds no pictures or clips"))
    if unread:
        log.warning(
            "Left out files in formats that are not read: %s. Export them as JPEG or MP4.",
            ", ".join(f"{count:,} {suffix}" for suffix, count in unread.most_common()),
        )
    yield from found


def _files_under(top: Path, errors: list[OSError]) -> Iterator[Path]:
    visited: set[Path] = set()
    for folder, subfolders, names in os.walk(top, onerror=errors.append, followlinks=True):
        real_folder = Path(folder).resolve()
        # A symbolic link has led back to a visited folder.
        if real_folder in visited:
            subfolders.clear()
            continue
        visited.add(real_folder)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and not is_system_folder(real_folder / name)
        )
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))

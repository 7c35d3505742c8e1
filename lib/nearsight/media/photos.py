"""Files as pictures of the size that patch descriptors are made for."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PIL import Image

from nearsight._core.errors import UnreadableFile
from nearsight._core.progress import progress
from nearsight._core.threads import spans, thread_map
from nearsight.media.files import content_id, is_clip, iterate_frames
from nearsight.media.pictures import load_reduced

SIDE = 500  # that of the papers' photos


def load_photo(file: Path) -> Image.Image:
    """A picture or a clip's middle frame, shrunk if a side is above 500 pixels."""
    picture = next(iterate_frames(file, "middle")) if is_clip(file) else load_reduced(file, SIDE)
    picture.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
    return picture


class Photos:
    """A sequence that decodes each picture when it is asked for."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, number: int) -> Image.Image:
        return load_photo(self.files[number])


def survey(files: Sequence[Path], skip: Callable[[str], object]) -> Iterator[tuple[int, str, int]]:
    """The position, content id and pixels of each file that can be read."""

    def look(file: Path) -> tuple[str, int]:
        try:
            picture = load_photo(file)
            return content_id(file), picture.width * picture.height
        except UnreadableFile as error:
            return str(error), 0

    with progress(len(files), "Reading", "photos") as bar:
        for span in spans(len(files), 256):
            for place, (text, pixels) in enumerate(thread_map(look, files[span]), span.start):
                if pixels:
                    yield place, text, pixels
                else:
                    skip(text)
            bar.update(span.stop - span.start)

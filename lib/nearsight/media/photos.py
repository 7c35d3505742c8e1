"""Load pictures and clips at the size that the patch descriptors are designed for."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PIL import Image

from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight._storage.fingerprint import digest
from nearsight._storage.stamps import remembered
from nearsight.media.files import content_ids, iterate_frames

MAX_SIDE = 500  # This is the size of the photos in the papers.


def load_photo(file: Path) -> Image.Image:
    """Load a picture or a clip's middle frame, and shrink it to at most 500 pixels per side."""
    # The picture is shrunk inside the loop, where its pixels still count as in use.
    for picture in iterate_frames(file, "middle", MAX_SIDE):
        picture.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    return picture


class Photos:
    """A sequence that decodes each picture when it is asked for."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Image.Image:
        return load_photo(self.files[index])


def survey(files: Sequence[Path], skip: Callable[[str], object]) -> Iterator[tuple[int, str, int]]:
    """Yield the position, content id and number of pixels of each readable file.

    `skip` is called with the error message of every other file.
    """

    def count_pixels(file: Path) -> int:
        picture = load_photo(file)
        return picture.width * picture.height

    with progress(len(files), "Reading", "photos") as bar:
        for span in spans(len(files), 256):
            sizes = remembered(count_pixels, files[span], digest("pixels", MAX_SIDE))
            for position, (n_pixels, content) in enumerate(
                zip(sizes, content_ids(files[span]), strict=True), span.start
            ):
                if isinstance(n_pixels, int) and isinstance(content, str):
                    yield position, content, n_pixels
                else:
                    skip(str(content if isinstance(n_pixels, int) else n_pixels))
            bar.update(span.stop - span.start)

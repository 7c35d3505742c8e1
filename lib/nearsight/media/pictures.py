"""Decode pictures as a viewer shows them: upright, in 8-bit sRGB, on a white background."""

import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

from PIL import ExifTags, Image, ImageFile, ImageSequence, PngImagePlugin, UnidentifiedImageError
from pillow_heif import register_heif_opener

from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded
from nearsight.media._colour import hdr_colour_space, to_display
from nearsight.media._formats import RAW_SUFFIXES
from nearsight.media._pixel_budget import PixelBudget
from nearsight.media._png import raw_profile
from nearsight.media._repair import open_repaired
from nearsight.media.xmp import MAX_BYTES

MAX_PIXELS = 250_000_000
RAW_MESSAGE = "raw photos are not read; export it as JPEG or TIFF"

# The step that turns a picture upright, for each EXIF orientation.
TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

_pixel_budget = PixelBudget(MAX_PIXELS)

# An AVIF may have the same file type brand as a HEIC, so Pillow's decoders must be tried first.
Image.init()
register_heif_opener()  # This decoder rotates a picture itself, and resets the EXIF orientation.

# Pillow's own limit would refuse the 200-megapixel photos that some phones take.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Pillow's own limit would refuse a PNG with more than 1 MiB of XMP or colour profile.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, MAX_BYTES)


def load_picture(file: str | Path) -> Image.Image:
    """Decode a picture to RGB, as an image viewer shows it.

    The picture is turned upright, converted to sRGB through its colour profile and scaled to 8 bits
    per channel. Transparent parts become white, and HDR is tone-mapped. Damaged metadata is
    ignored.

    Parameters
    ----------
    file : str or Path
        A HEIC file, or any format that Pillow reads, such as JPEG, PNG, WebP or TIFF.

    Returns
    -------
    PIL.Image.Image
        The picture at its full size, in the mode `RGB`.

    Raises
    ------
    NearsightError
        If the file is missing, damaged or a raw photo, or has more than 250 million pixels.
        Also if it does not fit under the memory limit of the process.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGBA", (4, 3), (0, 0, 0, 0)).save("transparent.png")
    >>> picture = load_picture("transparent.png")
    >>> picture.mode, picture.size, picture.getpixel((0, 0))
    ('RGB', (4, 3), (255, 255, 255))
    """
    return load_reduced(file, MAX_PIXELS)


def load_reduced(file: str | Path, side: int) -> Image.Image:
    """Decode a picture, and save time by scaling a large JPEG by 1/2, 1/4 or 1/8.

    Scaling never makes a side shorter than `side`.
    """
    with decoded_picture(file, side) as picture:
        return picture


@contextmanager
def decoded_picture(file: str | Path, side: int) -> Iterator[Image.Image]:
    """Decode as `load_reduced` does, and count the pixels as in use inside the `with` block.

    All threads together use at most `MAX_PIXELS`. A thread waits until there is room.
    """
    path = expanded(file)
    with ExitStack() as reservation:
        with _as_unreadable(Path(file)), _open(path)[0] as picture:
            if _is_raw(picture, path):
                raise ValueError(RAW_MESSAGE)
            picture.draft(None, (min(side, picture.width), min(side, picture.height)))
            reservation.enter_context(_pixel_budget.reserve(picture.width * picture.height))
            result = _decode(picture, path, side)
        yield result


def animation_frames(file: Path, fractions: Sequence[Fraction]) -> Iterator[Image.Image]:
    """Yield a GIF's frames at fractions of its duration.

    All frames are decoded, because each is drawn on top of the previous one.
    """
    with open_picture(file) as animation:
        delays = []
        for frame in ImageSequence.Iterator(animation):
            frame.load()
            delay = frame.info.get("duration", 0)
            # Browsers play a delay of 10 ms or less as 100 ms.
            delays.append(delay if delay > 10 else 100)
        ends = list(accumulate(delays))
        for fraction in fractions:
            animation.seek(bisect_right(ends, fraction * ends[-1]))
            yield to_display(animation)


@contextmanager
def open_picture(
    file: str | Path, errors: list[UnreadableFile] | None = None
) -> Iterator[ImageFile.ImageFile]:
    """Open a picture and read only its header.

    An error, now or while decoding inside the `with` block, is raised as `UnreadableFile`. If the
    picture opens only without some of its metadata, that is appended to `errors`.
    """
    with _as_unreadable(Path(file)):
        picture, is_repaired = _open(expanded(file))
        if is_repaired and errors is not None:
            errors.append(UnreadableFile(Path(file), "a metadata block is damaged or too large"))
        with picture:
            yield picture


def read_exif(picture: Image.Image) -> Image.Exif:
    """Return the EXIF tags without decoding the pixels. A damaged block may raise any error."""
    if "exif" not in picture.info and (block := raw_profile(picture, "exif")):
        picture.info["exif"] = block
    return Image.Image.getexif(picture)  # A PNG's method of this name decodes the pixels.


def _open(file: Path) -> tuple[ImageFile.ImageFile, bool]:
    """Return the picture, and whether it had to be repaired."""
    try:
        picture, is_repaired = Image.open(file), False
    except Image.DecompressionBombError:
        raise
    except Exception as error:
        picture, is_repaired = _repaired(file, error), True
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise Image.DecompressionBombError
    # Programs that write TIFF use different types for this tag, and Pillow expects bytes.
    if isinstance(xmp := picture.info.get("xmp"), str):
        picture.info["xmp"] = xmp.encode("latin-1", "replace")
    elif isinstance(xmp, tuple):
        picture.info["xmp"] = bytes(xmp)
    return picture, is_repaired


def _repaired(file: Path, error: Exception) -> ImageFile.ImageFile:
    """Open a repaired copy of the picture. If there is none, raise the first error again."""
    try:
        picture = open_repaired(file)
    except Exception:
        picture = None
    if picture is None:
        raise error
    return picture


def _is_raw(picture: ImageFile.ImageFile, file: Path) -> bool:
    """Return whether this is a raw file. Pillow opens many as a TIFF, but finds only a preview."""
    tags = getattr(picture, "tag_v2", {})
    is_preview = tags.get(ExifTags.Base.NewSubfileType) == 1 and ExifTags.Base.SubIFDs in tags
    has_raw_suffix = file.suffix.lower() in RAW_SUFFIXES.split()
    return bool(tags) and (is_preview or has_raw_suffix or ExifTags.Base.DNGVersion in tags)


def _decode(picture: ImageFile.ImageFile, file: Path, side: int) -> Image.Image:
    """Decode and close a picture. At most two copies of its pixels exist at a time."""
    try:
        picture.load()
    except (OSError, ValueError, SyntaxError, IndexError, struct.error) as error:
        picture.close()
        picture = _repaired(file, error)
        picture.draft(None, (min(side, picture.width), min(side, picture.height)))
        picture.load()
    try:
        # `ImageOps.exif_transpose` also rewrites all other tags, and fails if one has a wrong type.
        transposition = TRANSPOSITIONS.get(read_exif(picture).get(ExifTags.Base.Orientation, 1))
    except Exception:
        transposition = None
    result = to_display(picture, hdr_colour_space(picture, file))
    picture.close()
    return result if transposition is None else result.transpose(transposition)


@contextmanager
def _as_unreadable(file: Path) -> Iterator[None]:
    """Turn every error into `UnreadableFile`, so that no single file ends a batch."""
    try:
        yield
    except Exception as error:
        raise UnreadableFile(file, _cause(error, file.suffix.lower())) from error


def _cause(error: Exception, suffix: str) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"the picture has more than {MAX_PIXELS:,} pixels"
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode the picture"
    if isinstance(error, UnidentifiedImageError):
        if suffix in (".heic", ".heif", ".hif"):
            return "the file is damaged, or is no HEIC picture"
        return RAW_MESSAGE if suffix in RAW_SUFFIXES.split() else "not a picture in a known format"
    if isinstance(error, OSError | ValueError | SyntaxError | EOFError | RuntimeError):
        # libheif ends its messages with a newline.
        return getattr(error, "strerror", None) or str(error).strip()
    return "the file is truncated or damaged"

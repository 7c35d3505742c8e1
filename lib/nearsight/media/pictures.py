"""Decode pictures as a viewer shows them: upright, in 8-bit sRGB, on a white background."""

import io
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError
from pillow_heif import register_heif_opener

from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded

MAX_PIXELS = 250_000_000

# A HEIC may name its colour gamut by an H.273 number. These are the red, green and blue primaries
# of those gamuts, in XYZ under the D50 white point.
PRIMARIES = {
    9: ((0.6735, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1250, 0.0456, 0.7969)),  # BT.2020
    12: ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)),  # P3
}

# An AVIF may have the same file type brand as a HEIC, so Pillow's decoders must be tried first.
Image.init()
register_heif_opener()  # This decoder rotates a picture itself, and resets the EXIF orientation.

# Pillow's own limit would refuse the 200-megapixel photos that some phones take.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def load_picture(file: str | Path) -> Image.Image:
    """Decode a picture to RGB, as an image viewer shows it.

    The picture is turned upright, converted to sRGB through its colour profile and scaled to 8 bits
    per channel. Transparent parts become white.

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
        If the file is missing or damaged, or has more than 250 million pixels.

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
    with open_picture(file) as picture:
        picture.draft(None, (min(side, picture.width), min(side, picture.height)))
        picture.load()
        return _to_display(ImageOps.exif_transpose(picture))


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
            yield _to_display(animation)


@contextmanager
def open_picture(file: str | Path) -> Iterator[ImageFile.ImageFile]:
    """Open a picture and read only its header.

    An error, now or while decoding inside the `with` block, is raised as `UnreadableFile`.
    """
    too_large = f"the picture has more than {MAX_PIXELS:,} pixels"
    try:
        with Image.open(expanded(file)) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except Image.DecompressionBombError as error:
        raise UnreadableFile(Path(file), too_large) from error
    except UnidentifiedImageError as error:
        cause = "not a picture in a known format"
        if Path(file).suffix.lower() in (".heic", ".heif"):
            cause = "the file is damaged, or is no HEIC picture"
        raise UnreadableFile(Path(file), cause) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        # libheif ends its messages with a newline.
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise UnreadableFile(Path(file), cause) from error
    except (IndexError, struct.error) as error:
        raise UnreadableFile(Path(file), "the file is truncated or damaged") from error


def _to_display(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile") or _profile_from_primaries(picture)
    if picture.mode.startswith("I") or picture.mode == "F":
        white = 1.0 if picture.mode == "F" else 65535
        levels = np.nan_to_num(np.asarray(picture, np.float32)) * (255 / white)
        picture = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        background = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(background, picture.convert("RGBA"))
    if picture.mode not in ("RGB", "CMYK", "L"):
        picture = picture.convert("RGB")
    return _to_srgb(picture, profile) if profile else picture.convert("RGB")


def _profile_from_primaries(picture: Image.Image) -> bytes | None:
    """Build a colour profile for a picture that names a wide gamut, or return None.

    It is the sRGB profile with the primaries replaced.
    """
    primaries = PRIMARIES.get(picture.info.get("nclx_profile", {}).get("color_primaries"))
    if not primaries:
        return None
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(
            ">3i", profile, offset + 8, *(round(coordinate * 65536) for coordinate in xyz)
        )
    return bytes(profile)


def _to_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    try:
        converted = ImageCms.profileToProfile(
            picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:
        # Image viewers also ignore a profile that is broken or does not fit.
        converted = None
    return converted or picture.convert("RGB")

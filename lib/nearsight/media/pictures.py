"""Pictures as a viewer shows them: upright, in sRGB, 8 bits a channel, on white."""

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

# Red, green and blue in XYZ under D50, for the gamuts that a HEIC may name by their H.273 number.
PRIMARIES = {
    9: ((0.6735, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1250, 0.0456, 0.7969)),  # BT.2020
    12: ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)),  # P3
}

Image.init()  # so that Pillow comes first for an AVIF, which may carry the same brand as a HEIC
register_heif_opener()  # it turns a picture as it decodes, and resets the EXIF orientation

# Pillow's own limit would refuse the 200-megapixel photos that some phones take.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def load_picture(file: str | Path) -> Image.Image:
    """Decode a picture to RGB. A missing, damaged or oversized file raises `NearsightError`."""
    return load_reduced(file, MAX_PIXELS)


def load_reduced(file: str | Path, side: int) -> Image.Image:
    """A large JPEG is decoded at a half, quarter or eighth, as long as both sides keep `side`."""
    with opened(file) as picture:
        picture.draft(None, (min(side, picture.width), min(side, picture.height)))
        picture.load()
        return _as_shown(ImageOps.exif_transpose(picture))


def animation_frames(file: Path, shares: Sequence[Fraction]) -> Iterator[Image.Image]:
    """A GIF's frames at shares of its running time. Each builds on the last, so all are decoded."""
    with opened(file) as animation:
        delays = []
        for frame in ImageSequence.Iterator(animation):
            frame.load()
            delay = frame.info.get("duration", 0)
            delays.append(delay if delay > 10 else 100)  # milliseconds, as browsers play them
        ends = list(accumulate(delays))
        for share in shares:
            animation.seek(bisect_right(ends, share * ends[-1]))
            yield _as_shown(animation)


@contextmanager
def opened(file: str | Path) -> Iterator[ImageFile.ImageFile]:
    """With only the header read. Faults, then or while decoding, raise `UnreadableFile`."""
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
        cause = getattr(error, "strerror", None) or str(error).strip()  # libheif adds a newline
        raise UnreadableFile(Path(file), cause) from error
    except (IndexError, struct.error) as error:
        raise UnreadableFile(Path(file), "the file is truncated or damaged") from error


def _as_shown(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile") or _named_profile(picture)
    if picture.mode.startswith("I") or picture.mode == "F":
        white = 1.0 if picture.mode == "F" else 65535
        levels = np.nan_to_num(np.asarray(picture, np.float32)) * (255 / white)
        picture = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    if picture.mode not in ("RGB", "CMYK", "L"):
        picture = picture.convert("RGB")
    return _to_srgb(picture, profile) if profile else picture.convert("RGB")


def _named_profile(picture: Image.Image) -> bytes | None:
    """sRGB's profile with the primaries that the picture names, if it has a wider gamut."""
    primaries = PRIMARIES.get(picture.info.get("nclx_profile", {}).get("color_primaries"))
    if not primaries:
        return None
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(own * 65536) for own in xyz))
    return bytes(profile)


def _to_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    try:
        converted = ImageCms.profileToProfile(
            picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:  # viewers, too, ignore a profile that is broken or does not fit
        converted = None
    return converted or picture.convert("RGB")

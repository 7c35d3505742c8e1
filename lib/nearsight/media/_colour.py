"""Convert decoded pixels to 8-bit sRGB on a white background."""

import io
import re
import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from nearsight.media._hdr import HLG, PQ, tone_map

STRIP_PIXELS = 2**22
HEADER_BYTES = 65_536

# A HEIC may name its colour gamut by an H.273 number. These are the red, green and blue primaries
# of those gamuts, in XYZ under the D50 white point.
PRIMARIES = {
    9: ((0.6735, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1250, 0.0456, 0.7969)),  # BT.2020
    12: ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)),  # P3
}


def to_display(picture: Image.Image, hdr: tuple[int, int] | None = None) -> Image.Image:
    """Return the picture in sRGB. `hdr` is the result of `hdr_colour_space`.

    The picture is converted in strips, so that the steps need no copies of its full size.
    """
    profile = picture.info.get("icc_profile") or _profile_from_primaries(picture)
    result = Image.new("RGB", picture.size, None)
    n_rows = max(1, STRIP_PIXELS // picture.width)
    for top in range(0, picture.height, n_rows):
        box = (0, top, picture.width, min(top + n_rows, picture.height))
        strip = _opaque_8_bit(picture.crop(box))
        if hdr:
            strip = tone_map(strip.convert("RGB"), *hdr)
        elif isinstance(profile, bytes):
            strip = _to_srgb(strip, profile)
        result.paste(strip, box)  # This converts grey and CMYK to RGB.
    return result


def hdr_colour_space(picture: Image.Image, file: Path) -> tuple[int, int] | None:
    """Return the H.273 numbers of the gamut and the transfer function, if the picture is HDR."""
    nclx = picture.info.get("nclx_profile", {})
    primaries, transfer = nclx.get("color_primaries"), nclx.get("transfer_characteristics")
    if picture.format in ("AVIF", "PNG"):  # Pillow does not report the numbers.
        with file.open("rb") as stream:
            header = stream.read(HEADER_BYTES)
        # In an AVIF, later colour boxes belong to other images, such as a gain map.
        pattern = rb"colr(?:nclx\0(.)\0(.)|prof|rICC)|\0\0\0\x04cICP(.)(.)|IDAT|mdat"
        if (found := re.search(pattern, header, re.DOTALL)) and found.lastindex:
            primaries, transfer = b"".join(found.groups(b""))
    return (primaries, transfer) if transfer in (PQ, HLG) else None


def _opaque_8_bit(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I") or picture.mode == "F":
        white = 1.0 if picture.mode == "F" else 65535
        levels = np.nan_to_num(np.asarray(picture, np.float32)) * (255 / white)
        picture = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        background = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(background, picture.convert("RGBA"))
    return picture if picture.mode in ("RGB", "CMYK", "L") else picture.convert("RGB")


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

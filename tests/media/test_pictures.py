import numpy as np
import pytest
from PIL import Image, ImageCms

from nearsight import NearsightError
from nearsight.media import load_picture
from nearsight.media import pictures as _pictures

RED, WHITE = (200, 30, 40), (255, 255, 255)


def transparent_palette():
    picture = Image.new("P", (8, 8), 0)
    picture.putpalette(RED)
    picture.info["transparency"] = 0
    return picture


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("cmyk.jpg", Image.new("RGB", (8, 8), RED).convert("CMYK"), RED),
        ("palette.png", Image.new("RGB", (8, 8), RED).quantize(2), RED),
        ("clear.gif", transparent_palette(), WHITE),
        ("clear.png", Image.new("RGBA", (8, 8), (0, 0, 0, 0)), WHITE),
        ("half.png", Image.new("LA", (8, 8), (0, 128)), (127,) * 3),
        ("half.webp", Image.new("RGBA", (8, 8), (0, 0, 0, 128)), (127,) * 3),
        ("grey.jpg", Image.new("L", (8, 8), 90), (90,) * 3),
        ("bits.png", Image.new("1", (8, 8), 1), WHITE),
        ("deep.png", Image.new("I;16", (8, 8), 90 * 257), (90,) * 3),
        ("deep.tif", Image.new("I;16B", (8, 8), 90 * 257), (90,) * 3),
        ("float.tif", Image.new("F", (8, 8), 0.2), (51,) * 3),
        ("plain.webp", Image.new("RGB", (8, 8), RED), RED),
    ],
)
def test_loads_as_shown(name, picture, expected, tmp_path):
    picture.save(tmp_path / name)
    loaded = load_picture(tmp_path / name)
    assert loaded.mode == "RGB"
    np.testing.assert_allclose(loaded.getpixel((4, 4)), expected, atol=3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation(orientation, turns, suffix, tmp_path):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=exif)
    loaded = np.asarray(load_picture(tmp_path / f"a.{suffix}"))
    np.testing.assert_array_equal(loaded > 127, np.rot90(stored, turns) > 127)


def test_a_colour_profile_is_applied_unless_broken(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    for profile, expected in ((swapped, RED[::-1]), (b"nonsense", RED)):
        Image.new("RGB", (8, 8), RED).save(tmp_path / "a.png", icc_profile=profile)
        np.testing.assert_allclose(
            load_picture(tmp_path / "a.png").getpixel((0, 0)), expected, atol=2
        )


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "bmp"])
@pytest.mark.parametrize("fraction", [0, 0.01, 0.6])
def test_a_truncated_picture_is_named(suffix, fraction, tmp_path, rng):
    file = tmp_path / f"cut.{suffix}"
    Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(file)
    file.write_bytes(file.read_bytes()[: int(fraction * file.stat().st_size)])
    with pytest.raises(NearsightError, match=f"cut.{suffix}: "):
        load_picture(file)


def test_missing_and_oversized(make_pictures, tmp_path, monkeypatch):
    with pytest.raises(NearsightError, match=r"gone\.jpg: No such file"):
        load_picture(tmp_path / "gone.jpg")
    monkeypatch.setattr(_pictures, "MAX_PIXELS", 1000)
    with pytest.raises(NearsightError, match="more than 1,000 pixels"):
        load_picture(make_pictures(1)[0])


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_heic_is_turned_once(orientation, turns, tmp_path):
    stored = np.zeros((64, 128, 3), np.uint8)
    stored[:32, :32] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    xmp = b'<rdf:Description tiff:Orientation="%d"/>' % orientation
    Image.fromarray(stored).save(tmp_path / "a.heic", exif=exif.tobytes(), xmp=xmp)
    loaded = np.asarray(load_picture(tmp_path / "a.heic"))
    np.testing.assert_array_equal(loaded > 127, np.rot90(stored, turns) > 127)


def test_heic_colours(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    display_p3 = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    for options, expected in (
        ({}, (200, 100, 60)),
        ({"icc_profile": swapped}, (60, 100, 200)),
        (display_p3, (215, 93, 46)),
    ):
        Image.new("RGB", (64, 64), (200, 100, 60)).save(tmp_path / "a.heic", **options)
        np.testing.assert_allclose(
            load_picture(tmp_path / "a.heic").getpixel((4, 4)), expected, atol=3
        )


def test_heic_damaged_and_oversized(tmp_path, rng, monkeypatch):
    file = tmp_path / "a.heic"
    Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(file)
    intact = file.read_bytes()
    for fraction in (0, 0.01, 0.1, 0.6, 0.99):
        file.write_bytes(intact[: int(fraction * len(intact))])
        with pytest.raises(NearsightError, match=r"a\.heic: [^\n]+\Z"):
            load_picture(file)
    file.write_bytes(intact)
    monkeypatch.setattr(_pictures, "MAX_PIXELS", 1000)
    with pytest.raises(NearsightError, match="more than 1,000 pixels"):
        load_picture(file)


@pytest.mark.parametrize("suffix", ["avif", "heic"])
def test_the_brand_that_avif_and_heic_share(suffix, tmp_path):
    file = tmp_path / f"a.{suffix}"
    if file.suffix not in Image.registered_extensions():
        pytest.skip("this Pillow has no AVIF")
    Image.new("RGB", (64, 64), RED).save(file)
    file.write_bytes(file.read_bytes()[:8] + b"mif1" + file.read_bytes()[12:])
    np.testing.assert_allclose(load_picture(file).getpixel((4, 4)), RED, atol=3)

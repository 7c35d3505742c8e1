"""Complete pixels load whatever their metadata is, and no file ends a batch."""

import io
import struct
import subprocess
import sys
import threading
import zlib

import av
import numpy as np
import pytest
from PIL import Image, PngImagePlugin, TiffImagePlugin

from nearsight._core.errors import UnreadableFile
from nearsight.media import _colour, _video, load_frames, load_picture, pictures, read_metadata
from nearsight.media._pixel_budget import PixelBudget
from nearsight.media.files import iterate_frames


@pytest.fixture
def noise(rng):
    return Image.fromarray(rng.integers(256, size=(32, 48, 3), dtype=np.uint8))


def encoded(picture, kind, **options):
    stream = io.BytesIO()
    picture.save(stream, kind, **options)
    return stream.getvalue()


def load(data, file):
    file.write_bytes(data)
    return np.asarray(load_picture(file))


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def write_clip(file, colour, **tags):
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", rate=5, width=32, height=32, options={"crf": "0"})
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        frame = av.VideoFrame.from_image(Image.new("RGB", (32, 32), colour))
        planes = frame.reformat(format="yuv420p").to_ndarray()
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    return file


@pytest.mark.parametrize("resolution", [b"72\0", b"7\0"])
def test_a_mistyped_exif_tag(resolution, noise, tmp_path):
    tags = [(274, 3, 1, b"\6"), (282, 2, len(resolution), resolution), (296, 3, 1, b"\2")]
    exif = b"Exif\0\0II*\0\x08\0\0\0\3\0" + b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    expected = np.rot90(load(encoded(noise, "JPEG"), tmp_path / "plain.jpg"), -1)
    loaded = load(encoded(noise, "JPEG", exif=exif + bytes(4)), tmp_path / "a.jpg")
    np.testing.assert_array_equal(loaded, expected)
    assert read_metadata(tmp_path / "a.jpg").description == ""


@pytest.mark.parametrize("position", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"eXIf", b"nonsense"),
        chunk(b"tEXt", b"Raw profile type exif\0\nexif\n4\nnot hex"),
        chunk(b"tEXt", b"Title\0wrong checksum")[:-4] + bytes(4),
        chunk(b"pHYs", b"\1"),
        chunk(b"zTXt", b"Notes\0\0" + zlib.compress(bytes(17 * 2**20))),
        chunk(b"iCCP", b"Large\0\0" + zlib.compress(bytes(2**21))),
    ],
    ids=["exif", "raw exif", "checksum", "short", "huge text", "large profile"],
)
def test_an_odd_png_chunk(extra, position, noise, tmp_path):
    data = encoded(noise, "PNG")
    loaded = load(data[:position] + extra + data[position:], tmp_path / "a.png")
    np.testing.assert_array_equal(loaded, noise)
    assert read_metadata(tmp_path / "a.png").description == ""


def test_large_xmp_in_a_png_and_text_xmp_in_a_tiff(noise, tmp_path):
    xmp = f"""<RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{" " * 2**21}
    <Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:description="Noise"/></RDF>"""
    info, tags = PngImagePlugin.PngInfo(), TiffImagePlugin.ImageFileDirectory_v2()
    info.add_itxt("XML:com.adobe.xmp", xmp, zip=True)
    tags.tagtype[700] = 2
    tags[700] = xmp
    for file in (tmp_path / "a.png", tmp_path / "a.tif"):
        noise.save(file, pnginfo=info, tiffinfo=tags)
        np.testing.assert_array_equal(load_picture(file), noise)
        assert read_metadata(file).description == "Noise"


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(options, noise, tmp_path):
    data, file = encoded(noise, "JPEG", **options), tmp_path / "a.jpg"
    expected = load(data, file)
    for n_missing in (1, 2):
        np.testing.assert_array_equal(load(data[:-n_missing], file), expected)
    markers = [at for at in range(2, len(data) - 2) if data[at] == 0xFF and data[at + 1]]
    for end in [*markers, *range(20, len(data) - 4, 37), len(data) - 5]:
        with pytest.raises(UnreadableFile):
            load(data[:end], file)


@pytest.mark.parametrize("error", [TypeError, KeyError, ZeroDivisionError, MemoryError])
def test_any_error_of_a_decoder_names_the_file(error, noise, tmp_path, monkeypatch):
    def fail(*_):
        raise error

    noise.save(tmp_path / "a.png")
    clip = write_clip(tmp_path / "a.mp4", "red")
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load", fail)
    monkeypatch.setattr(_video, "_decode", fail)
    for file in (tmp_path / "a.png", clip):
        with pytest.raises(UnreadableFile, match=file.name):
            load_frames(file)


@pytest.mark.parametrize(
    ("name", "tags"), [("a.NEF", {}), ("a.tif", {50706: b"\1\4\0\0"}), ("a.tif", {254: 1, 330: 8})]
)
def test_a_raw_file_is_not_read_as_its_preview(name, tags, noise, tmp_path):
    with pytest.raises(UnreadableFile, match="raw photos are not read"):
        load(encoded(noise, "TIFF", tiffinfo=tags), tmp_path / name)


@pytest.mark.parametrize(
    "tags",
    [
        *({"colorspace": matrix} for matrix in (3, 8, 10, 11, 14)),
        *({"color_trc": transfer} for transfer in (0, 3, 9)),
        {"color_primaries": 3},
    ],
    ids=str,
)
def test_a_clip_with_rare_colour_tags(tags, tmp_path):
    (frame,) = load_frames(write_clip(tmp_path / "a.mp4", (200, 40, 40), **tags))
    np.testing.assert_allclose(frame.getpixel((8, 8)), (200, 40, 40), atol=15)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
@pytest.mark.parametrize("suffix", ["mp4", "heic", "avif", "png"])
def test_hdr_is_tone_mapped(suffix, transfer, tmp_path):
    file = tmp_path / f"a.{suffix}"
    # These signals stand for 18% and 100% of the light of white. 18% is 118 in sRGB.
    middle, white = {16: (105, 148), 18: (97, 191)}[transfer]
    for signal, expected in ((0, 0), (middle, 118), (white, 243)):
        grey = Image.new("RGB", (64, 64), (signal,) * 3)
        if suffix == "mp4":
            write_clip(file, (signal,) * 3, color_primaries=9, color_trc=transfer)
        elif suffix == "heic":
            grey.save(file, color_primaries=9, transfer_characteristics=transfer)
        elif suffix == "png":
            data = encoded(grey, "PNG")
            file.write_bytes(data[:33] + chunk(b"cICP", bytes([9, transfer, 0, 1])) + data[33:])
        else:
            start, box, rest = encoded(grey, "AVIF").partition(b"nclx")
            file.write_bytes(start + box + bytes([0, 9, 0, transfer]) + rest[4:])
        np.testing.assert_allclose(load_frames(file)[0].getpixel((8, 8)), expected, atol=4)


def test_hdr_colours_keep_their_saturation():
    # This is the sRGB colour (188, 0, 0), which has half the light of white, in BT.2020 and HLG.
    red = _colour.to_display(Image.new("RGB", (1, 1), (127, 42, 21)), (9, 18))
    np.testing.assert_allclose(red.getpixel((0, 0)), (188, 0, 0), atol=4)


def test_strips_join_exactly(noise, tmp_path, monkeypatch):
    noise.putalpha(noise.getchannel("R"))
    monkeypatch.setattr(_colour, "STRIP_PIXELS", 5 * noise.width)
    expected = Image.alpha_composite(Image.new("RGBA", noise.size, "white"), noise).convert("RGB")
    np.testing.assert_array_equal(load(encoded(noise, "PNG"), tmp_path / "a.png"), expected)


def test_a_thread_waits_while_another_uses_the_pixel_budget(noise, tmp_path, monkeypatch):
    noise.save(tmp_path / "a.png")
    monkeypatch.setattr(pictures, "_pixel_budget", PixelBudget(2000))
    second = threading.Thread(target=load_picture, args=[tmp_path / "a.png"], daemon=True)
    for _ in iterate_frames(tmp_path / "a.png", "middle"):
        second.start()
        second.join(0.2)
        assert second.is_alive()
    second.join(30)
    assert not second.is_alive()


UNDER_A_CAP = """
import resource, sys, psutil
from nearsight.media import load_picture

for megabytes in (500, 300):
    cap = psutil.Process().memory_info().vms + megabytes * 10**6
    resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
    try:
        print(load_picture(sys.argv[1]).size)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_picture_loads_in_12_bytes_per_pixel_or_is_refused(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGBA", (8000, 5000)).save(tmp_path / "a.png", exif=exif, compress_level=1)
    output = subprocess.check_output(
        [sys.executable, "-c", UNDER_A_CAP, tmp_path / "a.png"], text=True
    )
    loaded, refused = output.splitlines()
    assert loaded == "(5000, 8000)"
    assert "fit under the memory limit" in refused

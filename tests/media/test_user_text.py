"""A person's text is found wherever it is stored, and Nearsight's results never hide it."""

import json
import struct
from xml.etree import ElementTree

import av
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from nearsight.media import Metadata, read_metadata, write_sidecar
from nearsight.media.xmp import NAMESPACES, RDF

TEXT, TAG = "Oma füttert die Möwen", ExifTags.Base
LONG = "Screenshot_20240102_030405_com.example.gallery"  # 46 characters


def packet(**properties):
    """`dc_subject=["a"]` gives a list, and `dc_description="a"` a text."""
    body = ""
    for key, value in properties.items():
        if isinstance(value, list):
            value = f"<rdf:Bag>{''.join(f'<rdf:li>{text}</rdf:li>' for text in value)}</rdf:Bag>"
        body += "<{0}>{1}</{0}>".format(key.replace("_", ":"), value)
    prefixes = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    start = f'<rdf:RDF xmlns:rdf="{RDF}"><rdf:Description {prefixes}>'
    return f"{start}{body}</rdf:Description></rdf:RDF>".encode()


def shown(sidecar, name):
    prefix, local_name = name.split(":")
    elements = ElementTree.parse(sidecar).iter(f"{{{NAMESPACES[prefix]}}}{local_name}")
    return [text.strip() for element in elements for text in element.itertext() if text.strip()]


def photo(file, tags=(), comment=None, sidecar=None, **options):
    exif = Image.Exif()
    exif.update(tags)
    if comment:
        exif.get_ifd(ExifTags.IFD.Exif)[TAG.UserComment] = comment
    Image.new("RGB", (16, 16)).save(file, exif=exif.tobytes(), **options)
    if sidecar:
        file.with_name(f"{file.name}.xmp").write_bytes(sidecar)
    return file


def clip(file, **tags):
    options = {"movflags": "use_metadata_tags"} if file.suffix == ".mov" else {}
    with av.open(str(file), "w", options=options) as container:
        container.metadata.update(tags)
        stream = container.add_stream("mpeg4", rate=5, width=32, height=32)
        container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 32)))))
        container.mux(stream.encode())
    return file


def assert_found_and_not_hidden(file):
    assert read_metadata(file).description == TEXT
    sidecar = write_sidecar(file, description="Ours")
    assert shown(sidecar, "dc:description") == []
    assert shown(sidecar, "nearsight:LatestDescription") == ["Ours"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
def test_exif_description_and_windows_keywords(suffix, tmp_path):
    tags = {TAG.ImageDescription: TEXT.encode(), TAG.XPKeywords: "Möwe; sea\0".encode("utf-16le")}
    file = photo(tmp_path / f"a.{suffix}", tags)
    if suffix == "tif":  # Pillow writes only ASCII there.
        file.write_bytes(file.read_bytes().replace(b"Oma f??ttert die M??wen", TEXT.encode()))
    assert read_metadata(file).keywords == ("Möwe", "sea")
    assert_found_and_not_hidden(file)


@pytest.mark.parametrize(
    "options",
    [
        {"comment": b"UNICODE\0" + TEXT.encode("utf-16be")},
        {"comment": b"ASCII\0\0\0" + TEXT.encode(), "tags": {TAG.ImageDescription: "SONY DSC"}},
        {"tags": {TAG.XPComment: TEXT.encode("utf-16le")}},
        {"sidecar": packet(tiff_ImageDescription=TEXT)},
        {"xmp": packet(dc_description="OLYMPUS DIGITAL CAMERA", acdsee_notes=TEXT)},
    ],
)
def test_other_description_fields(options, tmp_path):
    assert_found_and_not_hidden(photo(tmp_path / "a.jpg", **options))


@pytest.mark.parametrize("key", ["xmp", "iptc", "Description"])
def test_png_text(key, tmp_path):
    caption = b"\x1c\2\x78" + struct.pack(">H", len(TEXT.encode())) + TEXT.encode()
    resource = b"8BIM\4\4\0\0" + struct.pack(">I", len(caption)) + caption
    block, info = (
        packet(dc_description=TEXT) if key == "xmp" else resource,
        PngImagePlugin.PngInfo(),
    )
    if key == "Description":
        info.add_text(key, TEXT)
    else:
        info.add_text(f"Raw profile type {key}", f"\n{key}\n{len(block):8}\n{block.hex()}\n", True)
    assert_found_and_not_hidden(photo(tmp_path / "a.png", pnginfo=info))


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("a.mp4", "description"),
        ("a.mkv", "DESCRIPTION"),
        ("a.avi", "comment"),
        ("a.mov", "com.apple.quicktime.description"),
    ],
)
def test_clip_tags(name, tag, tmp_path):
    assert_found_and_not_hidden(clip(tmp_path / name, **{tag: TEXT}))


def test_clip_xmp_and_keywords(tmp_path):
    file = clip(tmp_path / "a.mp4", keywords="sea, gull", comment="https://example.org/watch")
    assert read_metadata(file) == Metadata({}, ("sea", "gull"))
    box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + packet(dc_description=TEXT)
    file.write_bytes(file.read_bytes() + struct.pack(">I", len(box) + 4) + box)
    assert_found_and_not_hidden(file)


@pytest.mark.parametrize("name", ["a.txt", "a.jpg.txt", "a.TXT"])
def test_a_text_file(name, tmp_path):
    (tmp_path / name).write_text(TEXT.replace(" ", "\r\n", 1) + "\n", encoding="utf-8-sig")
    assert_found_and_not_hidden(photo(tmp_path / "a.jpg"))


def test_detection_boxes_are_no_description(tmp_path):
    (tmp_path / "a.txt").write_text("3 0.5 0.5 0.25 0.1\n")
    assert read_metadata(photo(tmp_path / "a.jpg")) == Metadata()


@pytest.mark.parametrize("name", ["a.txt", "a.jpg.json"])
def test_an_unreadable_file_beside_the_photo_is_named_and_not_hidden(name, tmp_path, caplog):
    (tmp_path / name).write_bytes(TEXT.encode("cp1252"))
    file = photo(tmp_path / "a.jpg")
    assert read_metadata(file) == Metadata()
    assert f"{name}: " in caplog.text
    assert shown(write_sidecar(file, description="Ours"), "dc:description") == []


@pytest.mark.parametrize(
    ("name", "json_name"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a(1).jpg.json"),
        ("a(2).jpg", "a.jpg.supplemental-metadata(2).json"),
        ("a-edited.jpg", "a.jpg.supplemental-metadata.json"),
        ("a-modifie\u0301(1).jpg", "a.jpg(1).json"),
        (f"{LONG[:36]}.jpg", f"{LONG[:36]}.jpg.suppl.json"),
        (f"{LONG[:44]}(1).jpg", f"{LONG[:44]}.j(1).json"),
        (f"{LONG[:43]}-edi.jpg", f"{LONG[:43]}.jp.json"),
        (f"{LONG}s.jpg", f"{LONG}.json"),
    ],
)
def test_takeout(name, json_name, tmp_path):
    title = f"{LONG}s.jpg" if name.startswith(LONG[:9]) else "a.jpg"
    (tmp_path / json_name).write_text(json.dumps({"title": title, "description": TEXT}))
    assert_found_and_not_hidden(photo(tmp_path / name))


def test_takeout_gives_no_photo_the_text_of_another(tmp_path):
    titles = {"a.jpg": "a.jpg", LONG: f"{LONG}A.jpg", f"{LONG}(1)": f"{LONG}B.jpg"}
    for name, title in titles.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"title": title, "description": title}))
    for name in titles.values():
        assert read_metadata(photo(tmp_path / name)).description == name
    for name in ("a(1).jpg", "a-2.jpg", "a.png", f"{LONG}C.jpg"):
        assert read_metadata(photo(tmp_path / name)) == Metadata()


@pytest.mark.parametrize(
    "text",
    [
        "OLYMPUS DIGITAL CAMERA         ",
        "KONICA MINOLTA DIGITAL CAMERA",
        "KODAK Digital Still Camera",
        "SAMSUNG CAMERA PICTURES",
        "<KENOX S630  / Samsung S630>",
        "DCIM\\100GOPRO\\GOPR0001.JPG",
        "Exif_JPEG_420",
        "default",
        "dav",
        "Acme X1",
        '{"shape": [16, 16]}',
    ],
)
def test_a_default_description_is_replaced(text, tmp_path):
    file = photo(tmp_path / "a.jpg", {TAG.ImageDescription: text, TAG.Model: "Acme X1"})
    assert read_metadata(file) == Metadata()
    sidecar = write_sidecar(file, description="Ours")
    assert shown(sidecar, "dc:description") == shown(sidecar, "tiff:ImageDescription") == ["Ours"]
    assert read_metadata(file) == Metadata()


@pytest.mark.parametrize(
    "text", ["My new digital camera", "Sony digital camera on a desk", "Dave", "1987"]
)
def test_a_similar_description_is_a_persons(text, tmp_path):
    assert (
        read_metadata(photo(tmp_path / "a.jpg", xmp=packet(dc_description=text))).description
        == text
    )


@pytest.mark.parametrize("comment", [b"Screenshot", b"filter: 0; mask: 0;", b"iso=100", b"\x81\2a"])
def test_a_programs_comment_is_no_description(comment, tmp_path):
    assert read_metadata(photo(tmp_path / "a.jpg", comment=b"ASCII\0\0\0" + comment)) == Metadata()


@pytest.mark.parametrize(
    ("properties", "keywords"),
    [
        ({"lr_hierarchicalSubject": ["Birds|Gull", "sea"]}, ("Gull", "sea")),
        ({"digiKam_TagsList": ["Birds/Gull", "_Digikam_Internal_Tags_/Pick"]}, ("Gull",)),
        ({"dc_subject": ["AC/DC"], "digiKam_TagsList": ["AC/DC"]}, ("AC/DC",)),
        ({"dc_subject": ["darktable", "format", "nef", "exported", "sea"]}, ("sea",)),
        ({"dc_subject": ["darktable|changed", "format", "style"]}, ("format", "style")),
        (
            {
                "dc_subject": ["darktable", "style", "sepia", "Art"],
                "lr_hierarchicalSubject": ["darktable|style|sepia", "Art|style"],
            },
            ("style", "Art"),
        ),
    ],
)
def test_keywords_of_photo_managers(properties, keywords, tmp_path):
    file = photo(tmp_path / "a.jpg", sidecar=packet(**properties))
    assert read_metadata(file).keywords == keywords


def test_every_written_list_has_the_users_keywords_and_the_latest_results(tmp_path):
    file = photo(
        tmp_path / "a.jpg", xmp=packet(digiKam_TagsList=["Birds/Gull"], dc_subject=["sea"])
    )
    write_sidecar(file, keywords=["gull", "sand/beach"])
    assert read_metadata(file).keywords == ("sea", "Gull")
    sidecar = write_sidecar(file, keywords=["sky"])
    assert shown(sidecar, "dc:subject") == ["sea", "Gull", "sky"]
    assert shown(sidecar, "lr:hierarchicalSubject") == ["Birds|Gull", "sea", "sky"]
    assert shown(sidecar, "digiKam:TagsList") == ["Birds/Gull", "sea", "sky"]
    assert read_metadata(file).keywords == ("sea", "Gull")


def test_lists_that_would_hide_later_edits_are_not_started(tmp_path):
    sidecar = write_sidecar(photo(tmp_path / "a.jpg"), description="Ours", keywords=["sky"])
    assert shown(sidecar, "lr:hierarchicalSubject") == ["sky"]
    assert shown(sidecar, "digiKam:TagsList") == shown(sidecar, "tiff:ImageDescription") == []


@pytest.mark.parametrize("version", ["1", "2"])
def test_results_that_a_photo_manager_copied_are_still_nearsights(version, tmp_path):
    lists = ["dc_subject", "digiKam_TagsList", "lr_hierarchicalSubject", "mediapro_CatalogSets"]
    copied = packet(
        nearsight_Version=version,
        **{name: ["old"] for name in ("nearsight_AddedKeywords", *lists)},
        **dict.fromkeys(("nearsight_AddedDescription", "dc_description", "acdsee_notes"), "old"),
    )
    file = photo(tmp_path / "a.jpg", sidecar=copied)
    assert read_metadata(file) == Metadata()
    assert ">old<" not in write_sidecar(file, description="New", keywords=["new"]).read_text()
    assert read_metadata(file) == Metadata()


def test_version_1_is_mended_where_it_missed_a_persons_text(tmp_path):
    released = packet(
        nearsight_Version="1",
        **{
            name: ["gull"] for name in ("nearsight_AddedKeywords", "dc_subject", "digiKam_TagsList")
        },
        **dict.fromkeys(("nearsight_AddedDescription", "dc_description"), "Old"),
    )
    file = photo(tmp_path / "a.jpg", {TAG.ImageDescription: TEXT.encode()}, sidecar=released)
    assert_found_and_not_hidden(file)
    assert shown(write_sidecar(file, keywords=["sky"]), "digiKam:TagsList") == ["gull", "sky"]
    assert read_metadata(file).keywords == ("gull",)


def test_a_new_sidecar_repeats_the_text_of_the_one_that_it_hides(tmp_path):
    file = photo(tmp_path / "a.jpg")
    (tmp_path / "a.nef").touch()
    for text in ("First", "Edited"):
        (tmp_path / "a.xmp").write_bytes(packet(dc_description=text, dc_subject=["sea"]))
        assert read_metadata(file).description == text
        sidecar = write_sidecar(file, description="Ours")
        assert (sidecar.name, shown(sidecar, "dc:description")) == ("a.jpg.xmp", [text])
        assert shown(sidecar, "lr:hierarchicalSubject") == ["sea"]


def test_a_drones_keywords(tmp_path):
    tags = {TAG.Make: "DJI", TAG.XPKeywords: "v01.02.03;single;coast".encode("utf-16le")}
    assert read_metadata(photo(tmp_path / "a.jpg", tags)).keywords == ("coast",)

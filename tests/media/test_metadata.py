import struct
import zlib
from xml.etree import ElementTree

import pytest
from PIL import Image, ImageFile, PngImagePlugin

from nearsight._core.errors import UnreadableFile
from nearsight.media import Metadata, read_metadata, write_sidecar
from nearsight.media import xmp as _xmp

DC, NEARSIGHT = "{http://purl.org/dc/elements/1.1/}", "{urn:nearsight:xmp/}"
FOREIGN_SIDECAR = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<!-- mine --><r:Description r:about="" xmlns:dc="urn:other" dc:Rating="4" dc:Note="a&#xA;&quot;b">
<dc:History><r:Description xmlns:d="http://purl.org/dc/elements/1.1/" d:description="Nested"/>
</dc:History><dc:Text>a&#xD;<![CDATA[<b>]]></dc:Text></r:Description>
<r:Description xmlns:d="http://purl.org/dc/elements/1.1/" d:subject="kite"/>
</r:RDF></x:xmpmeta><?xpacket end="w"?>"""


def xmp(description="", *keywords, attributes="", **languages):
    texts = {"x-default": description} | languages
    alternatives = "".join(f'<rdf:li xml:lang="{k}">{v}</rdf:li>' for k, v in texts.items())
    return f"""<rdf:RDF xmlns:rdf="{_xmp.RDF}"><rdf:Description xmlns:dc="{DC[1:-1]}" {attributes}>
    <dc:description><rdf:Alt>{alternatives}</rdf:Alt></dc:description>
    <dc:subject><rdf:Bag>{"".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords)}</rdf:Bag>
    </dc:subject></rdf:Description></rdf:RDF>""".encode()


def sidecar_for(extension):
    return f'xmlns:p="http://ns.adobe.com/photoshop/1.0/" p:SidecarForExtension="{extension}"'


def iptc(*fields):
    return b"".join(struct.pack(">3BH", 0x1C, *key, len(value)) + value for key, value in fields)


def photo(file, packet=b"", block=b"", segments=()):
    options = {"xmp": packet}
    if file.suffix == ".png":
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", packet.decode(), zip=True)
    if file.suffix == ".tif":
        options["tiffinfo"] = {700: packet} | ({33723: block} if block else {})
    elif block:
        resource = b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(block)) + block
        segments = [(0xFFED, resource)]
    options["extra"] = b"".join(
        struct.pack(">HH", key, len(payload) + 2) + payload for key, payload in segments
    )
    Image.new("RGB", (16, 16)).save(file, **options)
    return file


def read_property(sidecar, name):
    """Return a property's texts as another program would read them."""
    elements = ElementTree.parse(sidecar).iterfind(f".//{name}")
    return [text.strip() for element in elements for text in element.itertext() if text.strip()]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
def test_embedded_xmp_is_read_without_decoding(suffix, tmp_path, monkeypatch):
    file = photo(tmp_path / f"a.{suffix}", xmp("A\n kite", "sky", "Sky", "été", DE="Drachen"))
    monkeypatch.setattr(ImageFile.ImageFile, "load", pytest.fail)
    assert read_metadata(file) == Metadata({"x-default": "A kite", "de": "Drachen"}, ("sky", "été"))


def test_xmp_after_the_pixels_of_a_png(tmp_path):
    data = photo(tmp_path / "a.png").read_bytes()
    chunk = b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + xmp("Late")
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(data[:-12] + chunk + data[-12:])
    assert read_metadata(tmp_path / "a.png").description == "Late"


def test_extended_xmp_of_a_jpeg(tmp_path):
    rest, head = xmp("Moved"), b"http://ns.adobe.com/xmp/extension/\0" + b"A" * 32
    parts = {99: rest[99:], 0: rest[:99]}
    segments = [(0xFFE1, head + struct.pack(">II", len(rest), k) + v) for k, v in parts.items()]
    assert read_metadata(photo(tmp_path / "a.jpg", xmp(), segments=segments)).description == "Moved"


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
@pytest.mark.parametrize(
    ("flag", "encoding"), [(b"\x1b%G", "utf8"), (b"", "utf8"), (b"", "cp1252")]
)
def test_iptc(flag, encoding, suffix, tmp_path):
    fields = [((2, 120), "Café – Köln"), ((2, 25), "été"), ((2, 25), ""), ((2, 25), "sky")]
    block = iptc(((1, 90), flag), *((key, text.encode(encoding)) for key, text in fields))
    found = read_metadata(photo(tmp_path / f"a.{suffix}", block=block))
    assert (found.description, found.keywords) == ("Café – Köln", ("été", "sky"))


@pytest.mark.parametrize("name", ["a.xmp", "a.XMP", "a.jpg.xmp", "a.jpg.Xmp"])
def test_a_sidecar_comes_first_and_is_extended(name, tmp_path):
    file = photo(tmp_path / "a.jpg", xmp("Old", "sea"))
    (tmp_path / name).write_bytes(xmp("New", "sky").decode().encode("utf-16"))
    assert read_metadata(file) == Metadata({"x-default": "New"}, ("sky", "sea"))
    sidecar = write_sidecar(file, description="Ours", keywords=["dog"])
    assert sidecar.samefile(tmp_path / name)
    assert read_property(sidecar, f"{DC}description") == ["New"]
    assert read_property(sidecar, f"{NEARSIGHT}LatestDescription") == ["Ours"]


@pytest.mark.parametrize(
    "broken",
    [
        b"",
        b"<a/>",
        xmp("Cut")[:-9],
        b'<!DOCTYPE a [<!ENTITY e "text">]>' + xmp("&e;"),
        b'<?xml version="1.0" encoding="none"?>' + xmp(),
        b"<a>" * 3000 + b"</a>" * 3000,
        xmp("long " * 9000),
    ],
    ids=["empty", "other", "cut", "doctype", "encoding", "deep", "large"],
)
def test_a_broken_sidecar_is_named_and_left(broken, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(_xmp, "MAX_BYTES", 40_000)
    file = photo(tmp_path / "a.jpg", xmp("Inside"))
    (tmp_path / "a.xmp").write_bytes(broken)
    assert read_metadata(file).description == "Inside"
    assert "a.xmp: " in caplog.text
    with pytest.raises(UnreadableFile, match=r"a\.xmp: "):
        write_sidecar(file, description="Ours")
    assert (tmp_path / "a.xmp").read_bytes() == broken
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("packet", "block"), [(xmp("Cut")[:-9], b""), (b"", b"nonsense")])
def test_broken_embedded_metadata_is_named_and_not_hidden(packet, block, tmp_path, caplog):
    file = photo(tmp_path / "a.jpg", packet, block)
    assert read_metadata(file) == Metadata()
    assert "a.jpg: " in caplog.text
    sidecar = write_sidecar(file, description="Ours", keywords=["dog"])
    assert not read_property(sidecar, f"{DC}*")
    assert read_property(sidecar, f"{NEARSIGHT}LatestDescription") == ["Ours"]


@pytest.mark.parametrize("name", ["gone.jpg", "gone.mov"])
def test_a_missing_file(name, tmp_path):
    for call in (read_metadata, write_sidecar):
        with pytest.raises(UnreadableFile, match="No such file"):
            call(tmp_path / name)


def test_later_runs_replace_only_their_own_text(tmp_path):
    file = photo(tmp_path / "a.jpg", xmp("", "Sky"), iptc(((2, 25), b"sea")))
    original = file.read_bytes(), file.stat().st_mtime_ns
    sidecar = write_sidecar(file, description="First")
    write_sidecar(file, keywords=["sky", "dog", "cat"])
    assert read_property(sidecar, f"{DC}description") == ["First"]
    write_sidecar(file, description="Second")
    assert read_property(sidecar, f"{DC}description") == ["Second"]
    assert read_property(sidecar, f"{DC}subject") == ["Sky", "sea", "dog", "cat"]
    assert read_metadata(file) == Metadata({}, ("Sky", "sea"))

    edit(sidecar, "Second</rdf:li>", "Edited</rdf:li>")
    sidecar.write_text(
        sidecar.read_text().replace(">cat<", ">Tom<", 2).replace(">Tom<", ">cat<", 1)
    )
    write_sidecar(file, description="Third", keywords=["fox"])
    assert read_property(sidecar, f"{DC}description") == ["Edited"]
    assert read_property(sidecar, f"{DC}subject") == ["Sky", "sea", "Tom", "fox"]
    assert read_metadata(file) == Metadata({"x-default": "Edited"}, ("Sky", "sea", "Tom"))
    assert (file.read_bytes(), file.stat().st_mtime_ns) == original


def test_user_text_is_kept_when_a_result_equals_it(tmp_path):
    file = photo(tmp_path / "a.jpg")
    (tmp_path / "a.xmp").write_bytes(xmp("Same", "dog"))
    write_sidecar(file, description="Same", keywords=["dog"])
    write_sidecar(file, description="Other", keywords=["cat"])
    assert read_metadata(file) == Metadata({"x-default": "Same"}, ("dog",))


def test_an_embedded_description_is_not_hidden(tmp_path):
    sidecar = write_sidecar(photo(tmp_path / "a.jpg"), description="Ours")
    write_sidecar(photo(tmp_path / "a.jpg", block=iptc(((2, 120), b"Mine"))), description="Again")
    assert not read_property(sidecar, f"{DC}description")
    assert read_property(sidecar, f"{NEARSIGHT}LatestDescription") == ["Again"]


def test_exported_results_are_not_read_as_user_text(tmp_path):
    sidecar = write_sidecar(photo(tmp_path / "a.jpg"), description="Ours", keywords=["dog"])
    block = iptc(((2, 120), b"Ours"), ((2, 25), b"dog"))
    assert read_metadata(photo(tmp_path / "b.jpg", sidecar.read_bytes(), block)) == Metadata()


def test_all_else_in_a_sidecar_is_kept(tmp_path):
    file, real = photo(tmp_path / "a.jpg"), tmp_path / "real"
    real.write_text(FOREIGN_SIDECAR)
    real.chmod(0o640)
    (tmp_path / "a.xmp").symlink_to(real)
    write_sidecar(file, description="Ours", keywords=["dog"])
    text, before = real.read_text(), real.stat()
    assert all(
        line in text for line in FOREIGN_SIDECAR.split("\n")[:2] + FOREIGN_SIDECAR.split("\n")[3:4]
    )
    for part in ("<!-- mine -->", 'dc:Note="a&#xA;&quot;b"', "a&#xD;<![CDATA[<b>]]>", 'end="w"?>'):
        assert part in text
    assert read_property(real, f"{DC}*") == ["Ours", "kite", "dog"]
    assert before.st_mode & 0o777 == 0o640
    write_sidecar(file, description="Ours", keywords=["dog"])
    assert real.stat().st_mtime_ns == before.st_mtime_ns


def test_files_with_the_same_stem_keep_separate_results(tmp_path):
    (tmp_path / "a.xmp").write_bytes(xmp("", "mine"))
    first = photo(tmp_path / "a.jpg")
    assert write_sidecar(first, keywords=["jpg"]).name == "a.xmp"
    (tmp_path / "a.mov").touch()
    for file in (tmp_path / "a.mov", photo(tmp_path / "a.png"), first):
        sidecar = write_sidecar(file, keywords=[file.suffix[1:]])
        assert sidecar.name == ("a.xmp" if file == first else f"{file.name}.xmp")
        assert read_property(sidecar, f"{DC}subject") == ["mine", file.suffix[1:]]
        assert read_metadata(file).keywords == ("mine",)
    assert write_sidecar(photo(tmp_path / "a.png.jpg"), description="A").name == "a.png.jpg.xmp"


@pytest.mark.parametrize(("other", "description"), [("CR2", "Mine"), ("MOV", "")])
def test_a_sidecar_that_names_another_file(other, description, tmp_path):
    (tmp_path / f"a.{other}").touch()
    (tmp_path / "a.xmp").write_bytes(xmp("Mine", attributes=sidecar_for(other)))
    assert read_metadata(photo(tmp_path / "a.jpg")).description == description
    assert write_sidecar(tmp_path / "a.jpg", description="Ours").name == "a.jpg.xmp"


def test_special_characters_are_escaped_or_removed(tmp_path):
    file, text = photo(tmp_path / "a.jpg"), '</rdf:li> &amp; "]]>" 犬🐕'
    sidecar = write_sidecar(file, description=f"{text}\0\x1b\r\n\udc80\uffff.", keywords=text)
    assert read_property(sidecar, f"{DC}*") == [f"{text} .", text]
    assert read_metadata(file) == Metadata()


def test_a_read_only_or_newer_sidecar_is_left(tmp_path):
    file = photo(tmp_path / "a.jpg")
    sidecar = write_sidecar(file, description="First")
    sidecar.chmod(0o444)
    with pytest.raises(UnreadableFile, match="read-only"):
        write_sidecar(file, description="Second")
    sidecar.chmod(0o644)
    edit(sidecar, "Version>2<", "Version>3<")
    with pytest.raises(UnreadableFile, match="newer Nearsight"):
        write_sidecar(file, description="Second")
    assert read_property(sidecar, f"{DC}description") == ["First"]

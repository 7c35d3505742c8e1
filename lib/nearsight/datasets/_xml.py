"""Parse XML from bytes, so that its declaration decides the encoding."""

from pathlib import Path
from xml.etree import ElementTree

from nearsight._core.errors import NearsightError

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def parse_xml(file: Path, content: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise NearsightError(
            f"{file} is not well-formed XML: {error}. Check its tags, and that it is in the "
            "encoding that its first line declares, or else in UTF-8."
        ) from error
    except (LookupError, ValueError) as error:
        raise NearsightError(
            f"{file} declares an encoding that cannot be read ({error}). Save it as UTF-8."
        ) from error

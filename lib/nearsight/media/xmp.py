"""Read an XMP packet (ISO 16684-1), and edit it in place to keep what other programs wrote."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from xml.dom import XML_NAMESPACE, minidom
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape

MAX_BYTES = 16 * 2**20
DEFAULT_LANGUAGE = "x-default"

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "acdsee": "http://ns.acdsee.com/iptc/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "nearsight": "urn:nearsight:xmp/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
}
ORDERED_LISTS = ("digiKam:TagsList",)
EMPTY_PACKET = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about="" xmlns:dc="{NAMESPACES["dc"]}"
    xmlns:nearsight="{NAMESPACES["nearsight"]}">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>""".encode()

_ILLEGAL_CHARACTERS = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_TEXT_ESCAPES = {"\r": "&#xD;"}
_ATTRIBUTE_ESCAPES = _TEXT_ESCAPES | {"\n": "&#xA;", "\t": "&#x9;", '"': "&quot;"}

# A minidom node. Unlike ElementTree, minidom keeps prefixes, comments and processing instructions.
Node = Any


def clean_text(text: str) -> str:
    """Put text on one line, and remove the characters that XML forbids."""
    return " ".join(_ILLEGAL_CHARACTERS.sub(" ", text).split())


class Packet:
    """A parsed XMP packet.

    Methods take a property's usual name, such as `dc:subject`, even if the packet uses another
    prefix for that namespace.
    """

    def __init__(self, data: bytes = EMPTY_PACKET) -> None:
        """Parse the packet. Invalid XMP raises `ValueError` with the reason."""
        if len(data) > MAX_BYTES:
            raise ValueError(f"the XMP is larger than {MAX_BYTES // 2**20} MiB")
        if b"<!DOCTYPE" in data.replace(b"\0", b""):
            raise ValueError("XMP may not have a DOCTYPE")
        if b"\0" not in data[:4]:  # In UTF-16, zero bytes are part of the text and must stay.
            data = data.strip(b"\0 \t\r\n")
        try:
            self._document: Node = minidom.parseString(data)
            roots = self._document.getElementsByTagNameNS(RDF, "RDF")
        except (ExpatError, LookupError, RecursionError) as error:
            raise ValueError(f"the XMP is not well-formed ({error})") from error
        if not roots:
            raise ValueError("the XMP has no rdf:RDF element")
        self._root = roots[0]

    def entries(self, name: str) -> list[tuple[str, str]]:
        """Return the language and text of each value that is not blank."""
        entries = []
        for node in self._properties(name):
            if node.nodeType == node.ATTRIBUTE_NODE:
                entries.append((DEFAULT_LANGUAGE, clean_text(node.value)))
                continue
            for item in node.getElementsByTagNameNS(RDF, "li") or [node]:
                language = item.getAttributeNS(XML_NAMESPACE, "lang").lower()
                entries.append((language or DEFAULT_LANGUAGE, _text(item)))
        return [(language, text) for language, text in entries if text]

    def texts(self, name: str) -> list[str]:
        return [text for _, text in self.entries(name)]

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "")

    def remove(self, name: str) -> None:
        for node in self._properties(name):
            if node.nodeType == node.ATTRIBUTE_NODE:
                node.ownerElement.removeAttribute(node.name)
            else:
                _detach(node)

    def set_text(self, name: str, text: str) -> None:
        if text != self.text(name):
            self.remove(name)
            if text:
                self._new_property(name).appendChild(self._document.createTextNode(text))

    def set_alternative(self, name: str, text: str) -> None:
        """Replace the texts in all languages with one text in the default language."""
        if [text] != self.texts(name):
            self.remove(name)
            item = self._new_item(self._new_rdf(self._new_property(name), "Alt"), text)
            item.setAttributeNS(XML_NAMESPACE, "xml:lang", DEFAULT_LANGUAGE)

    def edit_bag(self, name: str, add: Iterable[str], drop: Collection[str]) -> None:
        """Add and drop items of a list property. The other items stay as they are."""
        elements = [node for node in self._properties(name) if node.nodeType == node.ELEMENT_NODE]
        bags = [bag for element in elements for bag in _children(element, RDF, "Bag", "Seq")]
        if not bags:  # The property is absent, or holds a single text instead of a list.
            add = [*(text for text in self.texts(name) if text not in drop), *add]
            self.remove(name)
            kind = "Seq" if name in ORDERED_LISTS else "Bag"
            bags = [self._new_rdf(self._new_property(name), kind)]
        for item in [item for bag in bags for item in _children(bag, RDF, "li")]:
            if _text(item) in drop:
                _detach(item)
        for text in add:
            self._new_item(bags[0], text)

    def set_bag(self, name: str, texts: list[str]) -> None:
        if texts != self.texts(name):
            self.remove(name)
            if texts:
                self.edit_bag(name, texts, ())

    def __bytes__(self) -> bytes:
        nodes = ("".join(_serialise(node)) for node in self._document.childNodes)
        return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nodes, ""]).encode()

    def _properties(self, name: str) -> list[Node]:
        """Return the top-level properties with this name. Nested ones are not about the photo."""
        prefix, local_name = name.split(":")
        found = []
        for description in _children(self._root, RDF, "Description"):
            found += _children(description, NAMESPACES[prefix], local_name)
            if description.hasAttributeNS(NAMESPACES[prefix], local_name):
                found.append(description.getAttributeNodeNS(NAMESPACES[prefix], local_name))
        return found

    def _new_property(self, name: str) -> Node:
        descriptions = _children(self._root, RDF, "Description")
        description = descriptions[0] if descriptions else self._new_rdf(self._root, "Description")
        prefix = name.split(":")[0]
        element = self._document.createElementNS(NAMESPACES[prefix], name)
        if description.getAttribute(f"xmlns:{prefix}") != NAMESPACES[prefix]:
            element.setAttribute(f"xmlns:{prefix}", NAMESPACES[prefix])
        return self._append(description, element)

    def _new_item(self, array: Node, text: str) -> Node:
        item = self._new_rdf(array, "li")
        item.appendChild(self._document.createTextNode(text))
        return item

    def _new_rdf(self, parent: Node, local_name: str) -> Node:
        rdf_ancestor = parent if parent.namespaceURI == RDF else parent.parentNode
        name = f"{rdf_ancestor.prefix}:{local_name}" if rdf_ancestor.prefix else local_name
        return self._append(parent, self._document.createElementNS(RDF, name))

    def _append(self, parent: Node, element: Node) -> Node:
        """Append an element on a new line, indented by its depth."""
        indent, ancestor = "\n", parent
        while (ancestor := ancestor.parentNode) is not self._document:
            indent += " "
        if not _is_blank(parent.lastChild):
            parent.appendChild(self._document.createTextNode(indent))
        parent.insertBefore(self._document.createTextNode(f"{indent} "), parent.lastChild)
        return parent.insertBefore(element, parent.lastChild)


def _children(parent: Node, namespace: str, *names: str) -> list[Node]:
    return [
        child
        for child in parent.childNodes
        if child.namespaceURI == namespace and child.localName in names
    ]


def _text(element: Node) -> str:
    """Return an element's text. If the value has qualifiers, the text is inside `rdf:value`."""
    element = next(iter(element.getElementsByTagNameNS(RDF, "value")), element)
    return clean_text(
        "".join(child.data for child in element.childNodes if isinstance(child, minidom.Text))
    )


def _is_blank(node: Node) -> bool:
    return isinstance(node, minidom.Text) and not node.data.strip()


def _detach(element: Node) -> None:
    if _is_blank(element.previousSibling):
        element.parentNode.removeChild(element.previousSibling)
    element.parentNode.removeChild(element)


def _serialise(node: Node) -> Iterator[str]:
    """Yield a node as XML. Before Python 3.13, `toxml` loses the line breaks in attributes."""
    if node.nodeType == node.TEXT_NODE:
        yield escape(node.data, _TEXT_ESCAPES)
    elif node.nodeType != node.ELEMENT_NODE:
        yield node.toxml()
    else:
        gap = "\n    " if len(node.attributes) > 2 else " "
        yield f"<{node.tagName}"
        for name, value in node.attributes.items():
            yield f'{gap}{name}="{escape(value, _ATTRIBUTE_ESCAPES)}"'
        yield ">" if node.childNodes else "/>"
        for child in node.childNodes:
            yield from _serialise(child)
        if node.childNodes:
            yield f"</{node.tagName}>"

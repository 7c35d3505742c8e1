"""An XMP packet (ISO 16684-1), edited in place so that what other programs wrote survives."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from xml.dom import XML_NAMESPACE, minidom
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape

MAX_BYTES = 16 * 2**20
DEFAULT = "x-default"

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "nearsight": "urn:nearsight:xmp/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about="" xmlns:dc="{NAMESPACES["dc"]}"
    xmlns:nearsight="{NAMESPACES["nearsight"]}">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>""".encode()

_ILLEGAL = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_IN_TEXT = {"\r": "&#xD;"}
_IN_ATTRIBUTE = _IN_TEXT | {"\n": "&#xA;", "\t": "&#x9;", '"': "&quot;"}

Node = Any  # of minidom, which unlike ElementTree keeps prefixes, comments and instructions


def plain(text: str) -> str:
    """On one line, and without the characters that XML cannot hold."""
    return " ".join(_ILLEGAL.sub(" ", text).split())


class Packet:
    """Properties are named as in `dc:subject`, whatever prefix the packet gives that namespace."""

    def __init__(self, data: bytes = EMPTY) -> None:
        """Raises `ValueError` with the reason."""
        if len(data) > MAX_BYTES:
            raise ValueError(f"the XMP is larger than {MAX_BYTES // 2**20} MiB")
        if b"<!DOCTYPE" in data.replace(b"\0", b""):
            raise ValueError("XMP may not have a DOCTYPE")
        if b"\0" not in data[:4]:  # not UTF-16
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
        """The language and text of each value that is not blank."""
        entries = []
        for node in self._properties(name):
            if node.nodeType == node.ATTRIBUTE_NODE:
                entries.append((DEFAULT, plain(node.value)))
                continue
            for item in node.getElementsByTagNameNS(RDF, "li") or [node]:
                language = item.getAttributeNS(XML_NAMESPACE, "lang").lower()
                entries.append((language or DEFAULT, _text(item)))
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
        """One text in the default language, in place of all alternatives."""
        if [text] != self.texts(name):
            self.remove(name)
            item = self._new_item(self._new_rdf(self._new_property(name), "Alt"), text)
            item.setAttributeNS(XML_NAMESPACE, "xml:lang", DEFAULT)

    def edit_bag(self, name: str, add: Iterable[str], drop: Collection[str]) -> None:
        """The other items stay as they are."""
        elements = [own for own in self._properties(name) if own.nodeType == own.ELEMENT_NODE]
        bags = [bag for own in elements for bag in _children(own, RDF, "Bag", "Seq")]
        if not bags:  # absent, or a bare text
            add = [*(text for text in self.texts(name) if text not in drop), *add]
            self.remove(name)
            bags = [self._new_rdf(self._new_property(name), "Bag")]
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
        nodes = ("".join(_serialised(node)) for node in self._document.childNodes)
        return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nodes, ""]).encode()

    def _properties(self, name: str) -> list[Node]:
        """The photo's own, and not those nested in others, which describe other things."""
        prefix, local = name.split(":")
        found = []
        for host in _children(self._root, RDF, "Description"):
            found += _children(host, NAMESPACES[prefix], local)
            if host.hasAttributeNS(NAMESPACES[prefix], local):
                found.append(host.getAttributeNodeNS(NAMESPACES[prefix], local))
        return found

    def _new_property(self, name: str) -> Node:
        hosts = _children(self._root, RDF, "Description")
        host = hosts[0] if hosts else self._new_rdf(self._root, "Description")
        prefix = name.split(":")[0]
        element = self._document.createElementNS(NAMESPACES[prefix], name)
        if host.getAttribute(f"xmlns:{prefix}") != NAMESPACES[prefix]:
            element.setAttribute(f"xmlns:{prefix}", NAMESPACES[prefix])
        return self._append(host, element)

    def _new_item(self, array: Node, text: str) -> Node:
        item = self._new_rdf(array, "li")
        item.appendChild(self._document.createTextNode(text))
        return item

    def _new_rdf(self, parent: Node, local: str) -> Node:
        kin = parent if parent.namespaceURI == RDF else parent.parentNode
        name = f"{kin.prefix}:{local}" if kin.prefix else local
        return self._append(parent, self._document.createElementNS(RDF, name))

    def _append(self, parent: Node, element: Node) -> Node:
        """On a line of its own, indented by its depth."""
        indent, above = "\n", parent
        while (above := above.parentNode) is not self._document:
            indent += " "
        if not _is_blank(parent.lastChild):
            parent.appendChild(self._document.createTextNode(indent))
        parent.insertBefore(self._document.createTextNode(f"{indent} "), parent.lastChild)
        return parent.insertBefore(element, parent.lastChild)


def _children(parent: Node, namespace: str, *names: str) -> list[Node]:
    return [
        own for own in parent.childNodes if own.namespaceURI == namespace and own.localName in names
    ]


def _text(element: Node) -> str:
    """A value that has qualifiers is in an `rdf:value`."""
    element = next(iter(element.getElementsByTagNameNS(RDF, "value")), element)
    return plain("".join(own.data for own in element.childNodes if isinstance(own, minidom.Text)))


def _is_blank(node: Node) -> bool:
    return isinstance(node, minidom.Text) and not node.data.strip()


def _detach(element: Node) -> None:
    if _is_blank(element.previousSibling):
        element.parentNode.removeChild(element.previousSibling)
    element.parentNode.removeChild(element)


def _serialised(node: Node) -> Iterator[str]:
    """Before Python 3.13, `toxml` loses the line breaks in attributes."""
    if node.nodeType == node.TEXT_NODE:
        yield escape(node.data, _IN_TEXT)
    elif node.nodeType != node.ELEMENT_NODE:
        yield node.toxml()
    else:
        gap = "\n    " if len(node.attributes) > 2 else " "
        yield f"<{node.tagName}"
        for name, value in node.attributes.items():
            yield f'{gap}{name}="{escape(value, _IN_ATTRIBUTE)}"'
        yield ">" if node.childNodes else "/>"
        for child in node.childNodes:
            yield from _serialised(child)
        if node.childNodes:
            yield f"</{node.tagName}>"

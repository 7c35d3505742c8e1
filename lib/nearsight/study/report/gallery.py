"""Rows of pictures with text, for `Page.gallery`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from PIL import Image

from nearsight.datasets import Item
from nearsight.media.thumbnails import picture_or_blank, thumbnail


@dataclass(frozen=True)
class Row:
    """A query with labelled lines of text beside it, and labelled strips of pictures below."""

    picture: str
    lines: dict[str, str]
    strips: dict[str, list[tuple[str, str]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    """Labelled strips of search results: each a picture, its text, and whether it is relevant."""

    title: str
    strips: dict[str, list[tuple[str, str, bool]]]


def picture_of(item: Item) -> str:
    """A grey square stands for a picture that is absent, as it may be with a features file."""
    return picture_or_blank(item.file) or thumbnail(Image.new("RGB", (1, 1), "lightgrey"))


def strip(items: Sequence[Item]) -> list[tuple[str, str]]:
    """Thumbnails, each described by its first caption."""
    return [(picture_of(item), next(iter(item.captions or item.labels), "")) for item in items]

"""Rows of pictures with text, for `Page.gallery`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nearsight.datasets import Item
from nearsight.media import load_frames
from nearsight.media.thumbnails import thumbnail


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
    return thumbnail(load_frames(item.file)[0])


def strip(items: Sequence[Item]) -> list[tuple[str, str]]:
    """Thumbnails, each described by its first caption."""
    return [(picture_of(item), next(iter(item.captions or item.labels), "")) for item in items]

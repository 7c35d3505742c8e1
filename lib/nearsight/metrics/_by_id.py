"""Take captions in the forms that people have them: in order, by id, or as COCO's records."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import Any

from nearsight._core.checks import as_list
from nearsight._core.errors import NearsightError
from nearsight._storage.ids import id_text, some_ids


def references_by_item(references: Any) -> tuple[list[str] | None, list[list[str]]]:
    """Return the ids of the items, if they have ids, and the references of each item."""
    if _has_id_index(references) and references.index.is_unique:
        references = references.to_dict()
    ids, entries = _ids_and_entries(references, "references")
    names = ids or range(len(entries))
    texts = [_texts(entry, name) for name, entry in zip(names, entries, strict=True)]
    if len(texts) < 2:
        raise NearsightError("CIDEr weighs words across items, so scoring needs at least two.")
    if not all(texts):
        raise NearsightError(f"Item {names[texts.index([])]} has no reference caption.")
    return ids, texts


def captions_in_order(captions: Any, ids: Sequence[str] | None, n_items: int) -> list[str]:
    """Return one caption for each item, in the order of the references."""
    if ids and _is_series(captions):
        if _has_id_index(captions) or set(map(id_text, captions.index)) == set(ids):
            captions = [{"image_id": key, "caption": text} for key, text in captions.items()]
    elif isinstance(captions, Set):
        raise NearsightError("captions must be a list or a mapping by id. A set has no order.")
    caption_ids, entries = _ids_and_entries(captions, "captions")
    if caption_ids is not None:
        if ids is None:
            raise NearsightError(
                "The captions have ids, but the references do not. Give the references as "
                "{id: references}, or the captions as a list in the same order."
            )
        _check_same_ids(ids, caption_ids)
        entries = list(map(dict(zip(caption_ids, entries, strict=True)).get, ids))
    if len(entries) != n_items:
        raise NearsightError(f"There are {len(entries)} captions for {n_items} items.")
    return list(map(single_caption, entries, ids or range(n_items)))


def single_caption(entry: Any, item: object) -> str:
    texts = _texts(entry, item)
    if len(texts) != 1:
        raise NearsightError(f"Item {item} has {len(texts)} captions, and must have exactly one.")
    return texts[0]


def keyed_by_text(entries: Mapping[Any, Any], name: str) -> dict[str, Any]:
    """Return a mapping with its ids as texts, so that 42 and "42" are the same id."""
    by_id: dict[str, Any] = {}
    for key, entry in entries.items():
        if id_text(key) in by_id:
            raise NearsightError(f"The {name} have the id {id_text(key)} twice.")
        by_id[id_text(key)] = entry
    return by_id


def _ids_and_entries(values: Any, name: str) -> tuple[list[str] | None, list[Any]]:
    if isinstance(values, Mapping) and _are_records(values.get("annotations")):
        values = values["annotations"]  # This is a whole annotation file of COCO's.
    if isinstance(values, Mapping):
        by_id = keyed_by_text(values, name)
        return list(by_id), list(by_id.values())
    entries = as_list(values, name, "a list or a mapping by id")
    if _are_records(entries):
        pairs = [(record["image_id"], [record]) for record in entries]
    elif entries and all(hasattr(item, "id") and hasattr(item, "captions") for item in entries):
        pairs = [(item.id, _texts(item.captions, item.id)) for item in entries]
    else:
        return None, entries
    by_id = {}
    for key, captions in pairs:
        by_id.setdefault(id_text(key), []).extend(captions)
    return list(by_id), list(by_id.values())


def _texts(entry: Any, item: object) -> list[str]:
    """Return the texts of one item: a text, `{"caption": text}`, or a list of either."""
    is_list = isinstance(entry, Iterable) and not isinstance(entry, str | bytes | Mapping)
    texts = []
    for value in entry if is_list else [entry]:
        text = value.get("caption", value) if isinstance(value, Mapping) else value
        if not isinstance(text, str):
            raise NearsightError(f"A caption must be text, but item {item} has {text!r:.80}.")
        texts.append(str(text))  # NumPy's strings would have other cache keys.
    return texts


def _are_records(values: object) -> bool:
    return (
        isinstance(values, list)
        and bool(values)
        and all(isinstance(value, Mapping) and "image_id" in value for value in values)
    )


def _is_series(values: object) -> bool:
    return hasattr(values, "to_frame") and hasattr(values, "items")


def _has_id_index(values: Any) -> bool:
    """Return whether this is a pandas Series with an index other than the default 0, 1, 2, …"""
    return _is_series(values) and list(values.index) != list(range(len(values)))


def _check_same_ids(reference_ids: Collection[str], caption_ids: Collection[str]) -> None:
    known, given = set(reference_ids), set(caption_ids)
    problems = []
    if missing := [key for key in reference_ids if key not in given]:
        problems.append(f"Missing ids, which have references but no caption: {some_ids(missing)}.")
    if unknown := [key for key in caption_ids if key not in known]:
        problems.append(f"Unknown ids, which have a caption but no reference: {some_ids(unknown)}.")
    if problems:
        raise NearsightError(" ".join(problems))

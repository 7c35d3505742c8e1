"""What a copy of a dataset holds, lacks or cannot read. Every picture and clip is decoded."""

from dataclasses import dataclass, field
from pathlib import Path

from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.progress import progress
from nearsight._core.threads import spans, thread_map
from nearsight.datasets._items import Item
from nearsight.datasets.catalogue import PUBLISHED, layouts_in, load_dataset
from nearsight.datasets.fetching import PARTIAL
from nearsight.datasets.releases import RELEASES
from nearsight.media.files import iterate_frames


@dataclass
class Condition:
    summary: str
    archives: list[str]  # whose contents are not there
    missing: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)  # damaged as published


def sources_in(path: Path) -> dict[str, Path]:
    """The datasets of a data folder, present or not; or the one dataset or table that is named."""
    if not path.exists():
        raise NearsightError(
            f"There is no {path}. 'nearsight data list' shows what can be fetched."
        )
    holds_several = any((path / name).is_dir() for name in PUBLISHED) or not layouts_in(path)
    if path.is_dir() and path.resolve().name not in PUBLISHED and holds_several:
        return {name: path / name for name in PUBLISHED}
    return {path.resolve().name: path}


def examine(source: Path) -> Condition | None:
    """None if nothing of a dataset is there."""
    layouts = layouts_in(source) or [getattr(RELEASES.get(source.name), "layout", "")]
    releases = (own for own in RELEASES.values() if own.layout == layouts[0])
    begun = [own for own in releases if len(own.lacking(source)) < len(own.downloads)]
    archives = [part.name for own in begun[-1:] for part in own.lacking(source)]
    if not source.is_file() and not layouts_in(source):
        parts = [part.stem for part in source.glob(f"{PARTIAL}/*.part") if part.stat().st_size]
        return Condition("incomplete", archives or parts) if archives or parts else None
    try:
        dataset = load_dataset(source)
    except NearsightError as error:
        return Condition("cannot be read", archives, damaged=[] if archives else [str(error)])

    found = Condition("", archives, [str(item.file) for item in dataset.absent])
    items, readable = dataset.split("all"), 0
    with progress(len(items), f"Checking {source.name}", "files") as bar:
        for span in spans(len(items), 256):
            for item, fault in zip(items[span], thread_map(_fault, items[span]), strict=True):
                if not fault:
                    readable += 1
                elif not item.file.exists():
                    found.missing.append(str(item.file))
                else:
                    is_known = item.id in dataset.known_damaged
                    (found.excused if is_known else found.damaged).append(fault)
            bar.update(len(items[span]))
    found.summary = f"{readable:,} of {len(items) + len(dataset.absent):,} files can be read"
    if begun and len(items) + len(dataset.absent) < begun[-1].items:
        found.summary += f"; the whole dataset has {begun[-1].items:,}"
    return found


def _fault(item: Item) -> str:
    try:
        list(iterate_frames(item.file, "middle", side=32))
    except UnreadableFile as error:
        return str(error)
    return ""

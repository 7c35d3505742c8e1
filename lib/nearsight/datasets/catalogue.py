"""The published datasets: how each is recognised, read and obtained."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight.datasets import _concepts
from nearsight.datasets._clips import MSRVTT_FILES, MSVD_FILES, read_msrvtt, read_msvd
from nearsight.datasets._coco import read_coco
from nearsight.datasets._flickr8k import read_flickr8k
from nearsight.datasets._items import Dataset
from nearsight.datasets._table import read_table
from nearsight.datasets.releases import RELEASES
from nearsight.datasets.text_files import nearby


@dataclass(frozen=True)
class Layout:
    marks: tuple[str, ...]  # a folder that holds any of these files has this layout
    read: Callable[[Path], Dataset]
    remedy: str = ""  # unless it can be fetched


LAYOUTS = {
    "coco": Layout(("captions_train201[47].json", "captions_val201[47].json"), read_coco),
    "flickr8k": Layout(("Flickr8k.token.txt",), read_flickr8k),
    "msvd": Layout(MSVD_FILES, read_msvd),
    "msrvtt": Layout(
        (MSRVTT_FILES,),
        read_msrvtt,
        "Obtain the clips and train_val_videodatainfo.json and test_videodatainfo.json of "
        "MSR-VTT (Xu et al. 2016) from its authors, and put them there.",
    ),
    "mirflickr": Layout((_concepts.MIRFLICKR_MARK,), _concepts.read_mirflickr),
    "imageclef": Layout(
        (_concepts.IMAGECLEF_MARK,),
        _concepts.read_imageclef,
        "Obtain the photos and ground truth of the 2011 photo annotation task through "
        "https://www.imageclef.org/2011/photo and put them there.",
    ),
}
PUBLISHED = {name: LAYOUTS[own.layout] for name, own in RELEASES.items() if own.layout in LAYOUTS}
PUBLISHED |= LAYOUTS  # by the name of the folder


def layouts_in(folder: Path) -> list[str]:
    return [name for name, layout in LAYOUTS.items() if nearby(folder, *layout.marks)]


def load_dataset(source: str | Path) -> Dataset:
    """Read a dataset folder in its published layout, or a table (CSV, TSV or JSON Lines)."""
    source = expanded(source)
    if not source.is_dir():
        return read_table(source)
    found = layouts_in(source)
    if len(found) > 1:
        raise NearsightError(f"{source} holds {' and '.join(found)}. Name the folder of one.")
    if not found:
        raise NearsightError(
            f"{source} is not in a published layout ({', '.join(LAYOUTS)}). For your own files, "
            "name a table with a 'file' column."
        )
    try:
        return LAYOUTS[found[0]].read(source.absolute())
    except (KeyError, TypeError, AttributeError) as error:
        raise NearsightError(
            f"The annotations in {source} differ from those that {found[0]} publishes ({error!r})."
        ) from error


def remedy(name: str, data: Path, options: str = "") -> str:
    """How to put a published dataset under `data`."""
    if name not in RELEASES:
        return LAYOUTS[name].remedy
    if data.absolute() != Path("data").absolute():
        options += f" --data {shlex.quote(str(data))}"
    release, command = RELEASES[name], f"'nearsight data fetch {name}{options}'"
    if not release.form:
        return f"Run {command}."
    files = " and ".join(own.name for own in release.downloads)
    return f"Request {files} at {release.form}, put them in its folder, and run {command}."


def is_present(name: str, data: Path) -> bool:
    if name in PUBLISHED:
        return nearby(data / name, *PUBLISHED[name].marks) is not None
    return (data / name).exists()


def locate(name: str, data: Path) -> Path:
    """Where a published dataset, or a path of the user's, lies; or how to obtain it."""
    if is_present(name, data):
        return data / name
    if name in PUBLISHED:
        raise NearsightError(f"{name} was not found in {data / name}. {remedy(name, data)}")
    raise NearsightError(
        f"There is no dataset {data / name}. Name a table, a dataset's folder, or one of: "
        f"{', '.join(PUBLISHED)}."
    )

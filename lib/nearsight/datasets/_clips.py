"""Read MSVD (Chen and Dolan 2011) and MSR-VTT (Xu et al. 2016).

Both were cut from YouTube, and most copies lack some clips. Those are counted and left out.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight._core.progress import log
from nearsight.datasets._formats import open_table
from nearsight.datasets._items import Dataset, Item, split_name
from nearsight.datasets.text_files import all_nearby, nearby, read_json, read_lines
from nearsight.media.files import is_clip

MSVD_FILES = ("AllVideoDescriptions.txt", "*[Vv]ideo*[Cc]orpus.csv")
MSVD_CLIPS = 1970
MSRVTT_FILES = "*videodatainfo*.json"


def read_msvd(folder: Path, captions_only: bool = False) -> Dataset:
    """Read MSVD. Du et al. train on clips 1 to 1,300. As usual, `tune` is the last 100 of those."""
    descriptions = nearby(folder, *MSVD_FILES)
    assert descriptions
    captions = (_read_csv_captions if descriptions.suffix == ".csv" else _read_text_captions)(
        descriptions
    )
    files = _clip_files(folder)
    numbers = _msvd_numbers(folder, captions, files)
    files |= {name: files[f"vid{n}"] for name, n in numbers.items() if f"vid{n}" in files}
    ranges = {"train": (1, 1300), "tune": (1201, 1300), "test": (1301, MSVD_CLIPS)}
    splits = {
        split: [name for name, number in numbers.items() if first <= number <= last]
        for split, (first, last) in ranges.items()
    }
    return _build_dataset("MSVD", folder, splits, captions, files, captions_only)


def _read_text_captions(file: Path) -> dict[str, list[str]]:
    captions: dict[str, list[str]] = defaultdict(list)
    for _, line in read_lines(file):
        if not line.startswith("#"):
            name, *caption = line.split(maxsplit=1)
            captions[name] += caption
    return captions


def _read_csv_captions(file: Path) -> dict[str, list[str]]:
    captions = defaultdict(list)
    table = open_table(file, lambda names: 2 * ("videoid" in names))
    if "videoid" not in table.columns:
        raise NearsightError(f"{file} has no header with a column named 'videoid'.")
    for _, row in table.rows(table.columns):
        caption = " ".join(row.get("description", "").split())
        if caption and row["language"].strip().lower() == "english":
            name = "_".join(row[column].strip() for column in ("videoid", "start", "end"))
            captions[name].append(caption)
    return captions


def _msvd_numbers(
    folder: Path, captions: Mapping[str, object], files: Mapping[str, Path]
) -> dict[str, int]:
    """Return each clip's standard number, which is its rank among the 1,970 sorted names."""
    if mapping := nearby(folder, "youtube_mapping.txt"):
        numbers = {}
        for number, line in read_lines(mapping):
            name, _, alias = line.rpartition("vid")
            if not alias.isdecimal():
                raise NearsightError(
                    f"{mapping}, line {number}: expected a clip's name and 'vidN'."
                )
            numbers[name.strip()] = int(alias)
        return numbers
    for names in (captions, files):
        if len(names) == MSVD_CLIPS:
            return {name: number for number, name in enumerate(sorted(names), start=1)}
    raise NearsightError(
        f"MSVD's split cannot be told from {folder}. It needs youtube_mapping.txt, the whole of "
        f"AllVideoDescriptions.txt, or all {MSVD_CLIPS:,} clips."
    )


def read_msrvtt(folder: Path, captions_only: bool = False) -> Dataset:
    splits: dict[str, list[str]] = defaultdict(list)
    captions: dict[str, list[str]] = {}
    for file in all_nearby(folder, MSRVTT_FILES):
        content = read_json(file, {"videos", "sentences", "video_id", "split", "caption"})
        file_captions = defaultdict(list)
        for sentence in content["sentences"]:
            file_captions[sentence["video_id"]].append(" ".join(sentence["caption"].split()))
        for video in content["videos"]:
            # A video may be listed in more than one file.
            if (name := video["video_id"]) in file_captions and name not in captions:
                splits[split_name(video["split"])].append(name)
                captions[name] = file_captions[name]
    return _build_dataset("MSR-VTT", folder, splits, captions, _clip_files(folder), captions_only)


def _clip_files(folder: Path) -> dict[str, Path]:
    files = (file for pattern in ("*", "*/*", "*/*/*") for file in sorted(folder.glob(pattern)))
    return {file.stem: file for file in files if is_clip(file) and not file.name.startswith(".")}


def _build_dataset(
    title: str,
    folder: Path,
    splits: Mapping[str, Sequence[str]],
    captions: Mapping[str, Sequence[str]],
    files: Mapping[str, Path],
    captions_only: bool,
) -> Dataset:
    items = {
        name: Item(name, files.get(name, folder / name), tuple(captions.get(name, ())))
        for names in splits.values()
        for name in names
    }
    absent = [item for name, item in items.items() if name not in files]
    if captions_only:
        # Absent clips stay in their splits. A copy without any clips is complete for this purpose.
        complete = {split: [items[name] for name in names] for split, names in splits.items()}
        return Dataset(title, complete, absent if len(absent) < len(items) else [])
    if len(absent) == len(items):
        raise NearsightError(f"{folder} has {title}'s captions but none of its clips.")
    if absent:
        log.warning(f"{title}: {len(absent):,} of {len(items):,} clips are absent and left out.")
    present = {split: [items[n] for n in names if n in files] for split, names in splits.items()}
    return Dataset(title, present, absent)

"""Choosing a file: from a list, by its path, or by an upload."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ipywidgets as widgets

from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._storage.fingerprint import digest
from nearsight.media.files import MEDIA_SUFFIXES, walk
from nearsight.study.panels.base import NO_FILE, hint_html, row

MAX_LISTED = 500  # a browser is slow with a longer menu


def find(path: str | Path) -> Path:
    """A relative path starts beside the notebook, or else in the folder above.

    `make lab` runs a notebook in `notebooks/`, and the commands are run one folder higher.
    """
    path = expanded(path)
    places = [Path.cwd() / path, Path.cwd().parent / path]
    return next((place for place in places if os.path.exists(place)), path)  # noqa: PTH110


def distinct_labels(files: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    labels = dict.fromkeys(files, "")
    pending, n_parts = list(labels), 1
    while pending:
        labels |= {file: str(Path(*file.parts[-n_parts:])) for file in pending}
        counts = Counter(labels[file] for file in pending)
        pending, n_parts = [file for file in pending if counts[labels[file]] > 1], n_parts + 1
    return labels


class FileChooser(widgets.VBox):
    """`on_choice` is called for every choice, also a repeated one, and says if it had a result."""

    def __init__(self, paths: Iterable[str | Path], on_choice: Callable[[], bool]) -> None:
        self._on_choice, self._folder = on_choice, TemporaryDirectory()
        self._labels: dict[Path, str] = {}
        self._uploads: dict[Path, str] = {}
        self._problems, self._is_listing = list[str](), False

        self.file = widgets.Dropdown(description="File")
        self.filter = widgets.Text(placeholder="filter the list")
        self.path = widgets.Text(placeholder="or type a path", continuous_update=False)
        self.upload = widgets.FileUpload(accept=",".join(sorted(MEDIA_SUFFIXES)))
        self.status = widgets.HTML()
        super().__init__([row(self.file, self.filter, self.path, self.upload), self.status])
        self._list(next(iter(self._add(paths)), None))

        self.file.observe(self._take_file, "value")
        self.filter.observe(self._take_filter, "value")
        self.path.observe(self._take_path, "value")
        self.path.on_msg(self._take_enter_key)
        self.upload.observe(self._take_upload, "value")

    @contextmanager
    def chosen(self) -> Iterator[Path]:
        """The file. An error within this names it by its label: an upload's path says nothing."""
        if self.file.value is None:
            raise NearsightError(NO_FILE)
        try:
            yield self.file.value
        except NearsightError as error:
            message = str(error).replace(str(self.file.value), self.file.label)
            raise NearsightError(message) from error

    def _add(self, paths: Iterable[str | Path]) -> list[Path]:
        """A picture that is not there may be in a features file, so it is offered all the same."""
        files, self._problems = [], []
        for found in walk(map(find, paths)):
            if not isinstance(found, Path):
                self._problems.append(str(found))
            elif found.suffix.lower() in MEDIA_SUFFIXES or os.path.exists(found):  # noqa: PTH110
                files.append(found)
            else:
                self._problems.append(f"{found}: there is no such file or folder")
        self._labels = distinct_labels([*self._labels, *files])
        return files

    def _list(self, selected: Path | None) -> None:
        """Fill the menu. The selected file is always in it."""
        labels, text = self._labels | self._uploads, self.filter.value.strip().casefold()
        matching = [file for file in labels if text in str(file).casefold()]
        listed = dict.fromkeys([*matching[:MAX_LISTED], *filter(None, [selected])])
        self._is_listing = True
        try:
            self.file.options = [(labels[file], file) for file in listed]
            self.file.value = selected
        finally:
            self._is_listing = False
        self.filter.layout.display = None if text or len(labels) > MAX_LISTED else "none"
        notes = self._problems[:5]
        if len(self._problems) > 5:
            notes.append(f"and {len(self._problems) - 5:,} more")
        if text or len(matching) > MAX_LISTED:
            count = f"{min(len(matching), MAX_LISTED):,} of {len(labels):,} files are listed."
            notes.append(f"{count} Type part of a path in the filter to find the others.")
        self.status.value = "".join(map(hint_html, notes))

    def _take_file(self, change: object) -> None:
        if not self._is_listing:
            self._on_choice()

    def _take_filter(self, change: object) -> None:
        self._list(self.file.value)

    def _take_path(self, change: object = None) -> None:
        """A good path leaves the box, so it can be typed again. A bad one stays, to be mended."""
        if not (text := self.path.value.strip().strip("\"'")):
            return
        earlier_labels, earlier_file = self._labels, self.file.value
        if files := self._add([text]):
            self._list(files[0])
            if self._on_choice() or os.path.exists(files[0]):  # noqa: PTH110
                self.path.value = ""
                return
            self._problems = [f"{files[0]}: there is no such file"]
        self._labels = earlier_labels
        self._list(earlier_file)
        if files:
            self._on_choice()

    def _take_enter_key(self, widget: object, content: dict[str, Any], buffers: object) -> None:
        """Enter on an unchanged path changes no value, but the file may be there by now."""
        if content.get("event") == "submit":
            self._take_path()

    def _take_upload(self, change: object) -> None:
        for upload in self.upload.value:
            name, content = Path(upload["name"]).name, bytes(upload["content"])
            file = Path(self._folder.name, digest(content), name)
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(content)
            self._uploads.setdefault(file, f"{name} (upload {len(self._uploads) + 1})")
            self._problems = []
            self._list(file)
            self._on_choice()
        self.upload.value = ()  # or else the same upload again would be no change

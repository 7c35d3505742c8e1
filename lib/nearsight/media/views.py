"""Results as HTML with pictures. A notebook's cell and a command's page use the same templates.

A view is a template in `_core/templates/views`. It shows `results`, which may be an iterator.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from nearsight._core.errors import NearsightError
from nearsight._core.markup import templates
from nearsight._core.paths import expanded
from nearsight._core.wording import counted
from nearsight.media.files import is_clip
from nearsight.media.thumbnails import frame_thumbnails

T = TypeVar("T")

N_IN_REPR = 5
N_SAMPLES = 6  # of a dataset or a store
N_IN_CELL = {"hits": 100, "items": 12}  # pictures are saved in the notebook, so a cell shows few
DEFAULT_N_IN_CELL = 20


def cell_html(view: str, results: Iterable[object], **context: Any) -> str:
    """Return a view for a notebook's cell or a widget."""
    variables = _variables(view, results, link=_notebook_link) | context
    return templates.get_template("view_cell.html").render(variables)


def page_html(view: str, results: Iterable[object], title: str, **context: Any) -> Iterator[str]:
    """Yield a view as a whole page, each part as soon as its result is ready."""
    variables = _variables(view, results, link=_file_link, title=title) | context
    return templates.get_template("view_page.html").generate(variables)


def store_html(kind: str, folder: Path, summary: Callable[[], dict[str, Any]]) -> str:
    """Return a store's view. `summary` gives its `info`, and a sample of it as `results`."""
    try:
        return cell_html("store", kind=kind, folder=folder, **summary())
    except NearsightError as error:
        return cell_html("note", [str(error)])


def without_file_links(html: str) -> str:
    """For a view on a published page, whose readers do not have the files."""
    return re.sub(r' href="[^"]*" data-ns-file', "", html)


class ResultList(list[T]):
    """A list that has a short `repr`, and shows its first results in a notebook.

    `context` holds the view's other variables. A slice is a `ResultList` too.
    """

    def __init__(self, results: Iterable[T] = (), view: str = "", **context: Any) -> None:
        super().__init__(results)
        self._view, self._context = view, context

    def __getitem__(self, position: Any) -> Any:
        selected = super().__getitem__(position)
        if not isinstance(position, slice):
            return selected
        ranks = self._context.get("ranks", range(1, len(self) + 1))[position]
        return ResultList(selected, self._view, **self._context | {"ranks": ranks})

    def __repr__(self) -> str:
        lines = [repr(result) for result in self[:N_IN_REPR]]
        if len(self) > N_IN_REPR:
            lines.append(f"... and {len(self) - N_IN_REPR:,} more")
        return "[" + ",\n ".join(lines) + "]"

    def _repr_html_(self) -> str | None:
        if not self._view:
            return None
        shown = self[: N_IN_CELL.get(self._view, DEFAULT_N_IN_CELL)]
        return cell_html(self._view, shown, n_more=len(self) - len(shown), **self._context)


def _variables(view: str, results: Iterable[object], **others: Any) -> dict[str, Any]:
    return {
        "view": view,
        "results": results,
        "skipped": [],
        "n_more": 0,
        "ranks": (),
        "label": "",  # shown in place of the query's path
        "counted": counted,
        "thumbnails": frame_thumbnails,
        "is_clip": lambda file: is_clip(Path(file)),
        "exists": lambda file: os.path.exists(expanded(file)),  # noqa: PTH110 (it never raises)
        **others,
    }


def _file_link(file: str | Path) -> str:
    return expanded(file).absolute().as_uri()


def _notebook_link(file: str | Path) -> str:
    """A browser does not follow a `file:` link from JupyterLab, which opens relative ones."""
    path = Path(os.path.normpath(expanded(file).absolute()))
    if path.is_relative_to(Path.cwd()):
        return quote(os.fsencode(path.relative_to(Path.cwd()).as_posix()))
    return _file_link(file)

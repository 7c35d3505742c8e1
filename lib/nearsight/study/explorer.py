"""A JupyterLab widget: pick a file or type a query, change the settings, and see the result."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from nearsight._core.errors import NearsightError
from nearsight._storage.artifacts import ArtifactStore, index_store, model_store
from nearsight.encoders import Encoder
from nearsight.study.panels.annotation import AnnotationPanel
from nearsight.study.panels.base import Panel
from nearsight.study.panels.captions import CaptionPanel
from nearsight.study.panels.files import FileChooser, find
from nearsight.study.panels.search import SearchPanel

__all__ = ["Explorer"]


class Explorer(widgets.VBox):
    """A widget that captions, annotates and searches, and shows the evidence for each result.

    It has a tab for each store that it is given. Until you change a setting, it shows what the
    commands give. It never changes a store. A relative path that is not beside the notebook is
    looked for in the folder above.

    Parameters
    ----------
    corpus : str or Path
        The folder that `build_corpus` made. If you have no corpus, give a model or an index here.
    files : str, Path or iterable of those, default=()
        The pictures, clips or folders to offer. Others can be typed or uploaded.
    model : str, Path or None, default=None
        The folder that `build_model` made, for the tab Annotate.
    index : str, Path or None, default=None
        The folder that `build_index` made, for the tab Search.
    encoder : Encoder or None, default=None
        As for `Captioner`. It also serves a model or an index that was built with it.
    """

    def __init__(
        self,
        corpus: str | Path,
        files: str | Path | Iterable[str | Path] = (),
        *,
        model: str | Path | None = None,
        index: str | Path | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        chooser = FileChooser([files] if isinstance(files, str | Path) else files, self._take_file)
        self.file, self.path, self.upload = chooser.file, chooser.path, chooser.upload
        self.filter, self.status = chooser.filter, chooser.status
        self._panels: dict[str, Panel] = {}

        first = find(corpus).absolute()
        if model is None and _exists(model_store(first)):
            model = first
        elif index is None and _exists(index_store(first)):
            index = first
        else:
            self.captions = self._panels["Caption"] = panel = CaptionPanel(first, chooser, encoder)
            self.method, self.hasher, self.bits = panel.method, panel.hasher, panel.bits
            self.k, self.m = panel.k, panel.m
        if model is not None:
            self.annotation = self._panels["Annotate"] = AnnotationPanel(
                find(model), chooser, encoder
            )
        if index is not None:
            self.search = self._panels["Search"] = SearchPanel(
                find(index).absolute(), chooser, encoder
            )

        panels = list(self._panels.values())
        self.result = panels[0].result
        body = widgets.Tab(panels, titles=list(self._panels)) if len(panels) > 1 else panels[0]
        super().__init__([chooser, body])
        for shown in panels:
            shown.update()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """A page without a kernel shows the first tab's result as it stands."""
        bundle = dict(super()._repr_mimebundle_(**options))
        return bundle | {"text/html": self.result.value}

    def __repr__(self) -> str:
        return f"<Explorer: {', '.join(self._panels)}>"

    def _take_file(self) -> bool:
        """Update the panels that show the file. Return whether any could use it."""
        panels = [
            panel
            for panel in self._panels.values()
            if not isinstance(panel, SearchPanel) or panel.like.value
        ]
        return any([panel.update() for panel in panels])  # noqa: C419 (every one must run)


def _exists(store: ArtifactStore) -> bool:
    try:
        store.stored_version()
    except NearsightError:
        return False
    return True

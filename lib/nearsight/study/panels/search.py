"""The explorer's panel for search."""

from functools import lru_cache
from pathlib import Path

import ipywidgets as widgets

from nearsight.encoders import Encoder
from nearsight.media.views import cell_html
from nearsight.search import Index, Searcher
from nearsight.study.panels.base import Panel, encoder_for, note_html, row
from nearsight.study.panels.files import FileChooser

LANGUAGES = {"any": "", "English": "en", "German": "de", "French": "fr"}
NO_QUERY = "Type some words and press Enter, or search for pictures like the file."


class SearchPanel(Panel):
    def __init__(self, index: Path, chooser: FileChooser, encoder: Encoder | None) -> None:
        self._chooser, info = chooser, Index(index).info()
        encoder = encoder_for(info, encoder)
        self._searcher = lru_cache(2)(
            lambda method: Searcher(index, method=method, encoder=encoder)
        )
        has_best = info["method"] == "best" and info["pictures"]

        self.query = widgets.Text(
            description="Query", placeholder="dog in the snow", continuous_update=False
        )
        self.language = widgets.Dropdown(description="Language", options=LANGUAGES)
        self.like = widgets.Checkbox(description="Like the file", disabled=not info["pictures"])
        self.method = widgets.Dropdown(
            description="Method", options=["best", "paper"] if has_best else ["paper"]
        )
        self.top = widgets.IntSlider(20, 1, 100, description="Hits", continuous_update=False)
        super().__init__([row(self.query, self.language, self.like), row(self.method, self.top)])

        self.query.observe(self._take_query, "value")
        for control in (self.language, self.like, self.method, self.top):
            control.observe(self.update, "value")

    def _take_query(self, change: object) -> None:
        with self._paused():
            self.like.value = False
        self.update()

    def _html(self) -> str:
        text, language = self.query.value.strip(), self.language.value
        if not text and not self.like.value:
            return note_html(NO_QUERY)
        searcher = self._searcher(self.method.value)
        if self.like.value:
            with self._chooser.chosen() as file:
                return cell_html("hits", searcher.like(file, self.top.value), example=file)
        query = {language: text} if language else text
        return cell_html("hits", searcher.search(query, self.top.value))

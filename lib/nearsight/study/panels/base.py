"""What the explorer's panels share: rows of controls above a result that follows them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets as widgets

from nearsight._core.errors import NearsightError
from nearsight.encoders import Encoder
from nearsight.media.views import cell_html

NO_FILE = "Upload a picture or a clip, or type its path."


def row(*controls: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(controls, layout=widgets.Layout(flex_flow="row wrap"))


def note_html(message: str) -> str:
    return cell_html("note", [message])


def hint_html(text: str) -> str:
    """A line of small print below some controls."""
    style = "line-height: 1.35; opacity: .75"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{escape(text)}</div>'


class Panel(widgets.VBox):
    """A subclass implements `_html`, and calls `update` when a control changes."""

    def __init__(self, rows: Sequence[widgets.Widget]) -> None:
        self.result, self._is_paused = widgets.HTML(), False
        busy_style = widgets.HTML("<style>.ns-busy { opacity: .4; }</style>")
        busy_style.layout.display = "none"
        super().__init__([*rows, busy_style, self.result])

    def update(self, change: object = None) -> bool:
        """Draw the result, or say why there is none. Return whether there is one."""
        if self._is_paused:
            return False
        self.result.add_class("ns-busy")
        try:
            self.result.value = self._html()
            return True
        except NearsightError as error:
            self.result.value = note_html(str(error))
            return False
        finally:
            self.result.remove_class("ns-busy")

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Several controls can change within this, and no result is drawn for each."""
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused

    def _html(self) -> str:
        raise NotImplementedError


def encoder_for(info: dict[str, Any], encoder: Encoder | None) -> Encoder | None:
    """The stores may differ in their encoders, so a given one serves only those of its name."""
    return encoder if encoder and encoder.name == info["encoder"] else None

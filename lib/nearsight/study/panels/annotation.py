"""The explorer's panel for concepts."""

from pathlib import Path

import ipywidgets as widgets

from nearsight.annotation import Annotator, Model
from nearsight.encoders import Encoder
from nearsight.media.views import cell_html
from nearsight.study.panels.base import Panel, encoder_for, hint_html, row
from nearsight.study.panels.files import FileChooser

RULES = {"best F-measure": "f", "as often as in training": "frequency"}
HINT = "Tags are optional clues, as on Flickr. The threshold decides which concepts are given."


class AnnotationPanel(Panel):
    def __init__(self, model: Path, chooser: FileChooser, encoder: Encoder | None) -> None:
        encoder = encoder_for(Model(model).info(), encoder)
        self._annotator, self._chooser = Annotator(model, encoder=encoder), chooser
        self.tags = widgets.Text(
            description="Tags", placeholder="holiday|cornwall", continuous_update=False
        )
        self.threshold_rule = widgets.Dropdown(description="Threshold", options=RULES)
        super().__init__([row(self.tags, self.threshold_rule), widgets.HTML(hint_html(HINT))])
        for control in (self.tags, self.threshold_rule):
            control.observe(self.update, "value")

    def _html(self) -> str:
        self._annotator.estimator.set_params(threshold_rule=self.threshold_rule.value)
        with self._chooser.chosen() as file:
            annotation = self._annotator.annotate(file, self.tags.value)
        return cell_html("annotations", [annotation], label=self._chooser.file.label)

"""The explorer's panel for captions."""

from functools import lru_cache
from pathlib import Path

import ipywidgets as widgets

from nearsight.captioning import Caption, Captioner, ConsensusCaptioner, Corpus, RidgeCaptioner
from nearsight.captioning.database import CorpusDatabase
from nearsight.encoders import Encoder
from nearsight.hashing.catalogue import HASHERS
from nearsight.media.files import is_clip
from nearsight.media.views import cell_html
from nearsight.study.panels.base import Panel, hint_html, row
from nearsight.study.panels.files import FileChooser

ESTIMATORS = {"best": RidgeCaptioner, "paper": ConsensusCaptioner}
BITS = (16, 32, 64, 128, 256, 512)
N_RUNNERS_UP = 7

K_MEANS = "k is the number of neighbours whose captions are the candidates."
M_MEANS = "m is the number of other candidates that each one is compared with."
FINALISTS_MEANS = "The finalists are the top candidates that are matched with the picture."
NO_FINALISTS = "The method best has no m. It has finalists only if the encoder reads text."


class CaptionPanel(Panel):
    def __init__(self, corpus: Path, chooser: FileChooser, encoder: Encoder | None) -> None:
        self._corpus, self._chooser, info = corpus, chooser, Corpus(corpus).info()
        self._encoder = encoder or CorpusDatabase(corpus).encoder()
        self._captioner, self._default_m = lru_cache(8)(self._open), 1

        self.method = widgets.Dropdown(description="Method", options=list(ESTIMATORS))
        hashers = list(dict.fromkeys([*HASHERS, info["hasher"]]))
        self.hasher = widgets.Dropdown(description="Hasher", options=hashers, value=info["hasher"])
        self.bits = widgets.Dropdown(
            description="Bits", options=sorted({*BITS, info["bits"]}), value=info["bits"]
        )
        self.k = widgets.IntSlider(1, 1, 500, description="k", continuous_update=False)
        self.m = widgets.IntSlider(1, 1, 450, continuous_update=False)
        self.hint = widgets.HTML()
        self.compose = widgets.Checkbox(False, description="compose", indent=False)
        sliders = row(self.k, self.m, self.compose)
        super().__init__([row(self.method, self.hasher, self.bits), sliders, self.hint])

        self._use_defaults()
        for control in (self.hasher, self.bits, self.k, self.m, self.compose):
            control.observe(self.update, "value")
        self.method.observe(self._take_method, "value")

    def update(self, change: object = None) -> bool:
        """Pictures and clips differ in their default m. A value that the user has set stays."""
        if not self._is_paused:
            with self._paused():
                default = self._defaults()[1]
                if default != self._default_m and self.m.value == self._default_m:
                    self.m.value = default
                self._default_m = default
        return super().update()

    def caption(self, file: Path) -> Caption:
        """The file's caption under the settings of the controls."""
        info, hasher, bits = Corpus(self._corpus).info(), self.hasher.value, self.bits.value
        is_stored = (hasher, bits) == (info["hasher"], info["bits"])
        captioner = self._captioner(self.method.value, "auto" if is_stored else hasher, bits)
        names = ["m"] if self.method.value == "paper" else ["n_finalists", "n_clip_finalists"]
        captioner.set_params(k=self.k.value, **dict.fromkeys(names, self.m.value))
        if self.method.value == "best":
            captioner.set_params(compose=self.compose.value)
        return captioner.caption(file)

    def _defaults(self) -> tuple[int, int]:
        """The command's k, and its m or its number of finalists, for this method and file."""
        if self.method.value == "paper":
            info = Corpus(self._corpus).info()
            return ConsensusCaptioner().settings_for(info["items"] or 1, info["captions"] or 1)
        best, file = RidgeCaptioner(), self._chooser.file.value
        return best.k, best.n_clip_finalists if file and is_clip(file) else best.n_finalists

    def _use_defaults(self) -> None:
        is_paper = self.method.value == "paper"
        with self._paused():
            self.k.value, self._default_m = self._defaults()
            self.m.value = self._default_m
        self.m.description = "m" if is_paper else "finalists"
        self.compose.disabled = is_paper
        self.m.disabled = not (is_paper or self._encoder.reads_text)
        self.m.layout.display = "none" if self.m.disabled else None
        m_means = M_MEANS if is_paper else NO_FINALISTS if self.m.disabled else FINALISTS_MEANS
        self.hint.value = hint_html(f"{K_MEANS} {m_means}")

    def _take_method(self, change: object) -> None:
        self._use_defaults()
        self.update()

    def _html(self) -> str:
        with self._chooser.chosen() as file:
            caption = self.caption(file)
        settings = [self.method.value, f"{self.hasher.value.upper()}-{self.bits.value}"]
        sliders = [slider for slider in (self.k, self.m) if not slider.disabled]
        settings += [f"{slider.description} = {slider.value}" for slider in sliders]
        return cell_html(
            "explorer_caption",
            [caption],
            settings=", ".join(settings),
            label=self._chooser.file.label,
        )

    def _open(self, method: str, hasher: str, bits: int) -> Captioner:
        estimator = ESTIMATORS[method](hasher, n_bits=bits, n_runners_up=N_RUNNERS_UP)
        return Captioner(self._corpus, estimator=estimator, encoder=self._encoder)

"""A JupyterLab widget: pick a picture or clip, change the settings, and see its caption follow."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ipywidgets as widgets

from nearsight._core.errors import NearsightError
from nearsight._core.markup import templates
from nearsight._core.paths import expanded
from nearsight.captioning import Caption, Captioner, ConsensusCaptioner, Corpus, RidgeCaptioner
from nearsight.captioning.database import CorpusDatabase
from nearsight.hashing.catalogue import HASHERS
from nearsight.media.files import MEDIA_SUFFIXES, is_clip, walk
from nearsight.media.thumbnails import picture_or_blank

__all__ = ["Explorer"]

ESTIMATORS = {"best": RidgeCaptioner, "paper": ConsensusCaptioner}
BITS = (16, 32, 64, 128, 256, 512)
N_CANDIDATES, N_NEIGHBOURS, MAX_LISTED = 8, 10, 500


class Explorer(widgets.VBox):
    """A widget that captions one file at a time, and shows its neighbours and candidates.

    Until you change a setting, it shows what `nearsight caption` gives. It never changes the
    corpus.

    Parameters
    ----------
    corpus : str or Path
        The folder that `build_corpus` made.
    files : str, Path or iterable of those, default=()
        The pictures, clips or folders to offer. Others can be typed or uploaded.
    """

    def __init__(self, corpus: str | Path, files: str | Path | Iterable[str | Path] = ()) -> None:
        self._corpus, self._uploads = expanded(corpus).absolute(), TemporaryDirectory()
        info, self._encoder = Corpus(corpus).info(), CorpusDatabase(corpus).encoder()
        self._captioner, self._picture = lru_cache(8)(self._open), lru_cache(512)(picture_or_blank)

        found = walk([files] if isinstance(files, str | Path) else files)
        offered = [(file.name, file) for file in found if isinstance(file, Path)][:MAX_LISTED]
        self.file = widgets.Dropdown(description="File", options=offered)
        self.path = widgets.Text(placeholder="or type a path", continuous_update=False)
        self.upload = widgets.FileUpload(accept=",".join(sorted(MEDIA_SUFFIXES)))
        self.method = widgets.Dropdown(description="Method", options=list(ESTIMATORS))
        self.hasher = widgets.Dropdown(
            description="Hasher", options=list(HASHERS), value=info["hasher"]
        )
        self.bits = widgets.Dropdown(
            description="Bits", options=sorted({*BITS, info["bits"]}), value=info["bits"]
        )
        self.k = widgets.IntSlider(1, 1, 500, description="k", continuous_update=False)
        self.m = widgets.IntSlider(1, 1, 450, continuous_update=False)
        self.result, self._is_paused, self._default_m = widgets.HTML(), False, 1
        rows = [
            [self.file, self.path, self.upload],
            [self.method, self.hasher, self.bits],
            [self.k, self.m],
        ]
        wrapping = widgets.Layout(flex_flow="row wrap")
        super().__init__([*(widgets.HBox(row, layout=wrapping) for row in rows), self.result])

        for control in (self.hasher, self.bits, self.k, self.m):
            control.observe(self._update, "value")
        self.file.observe(self._take_file, "value")
        self.method.observe(self._take_method, "value")
        self.upload.observe(self._take_upload, "value")
        self.path.observe(self._take_path, "value")
        self._take_method()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """A page without a kernel shows the result as it stands."""
        return dict(super()._repr_mimebundle_(**options)) | {"text/html": self.result.value}

    @contextmanager
    def _one_update(self) -> Iterator[None]:
        """Several controls change within this, and the result is drawn once, at the end."""
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused
        self._update()

    def _defaults(self) -> tuple[int, int]:
        """The command's k, and its m or its number of finalists, for this method and file."""
        if self.method.value == "paper":
            info = Corpus(self._corpus).info()
            return ConsensusCaptioner().settings_for(info["items"] or 1, info["captions"] or 1)
        best, clip = RidgeCaptioner(), self.file.value and is_clip(self.file.value)
        return best.k, best.n_clip_finalists if clip else best.n_finalists

    def _take_method(self, change: object = None) -> None:
        with self._one_update():
            self.k.value, self._default_m = self._defaults()
            self.m.value = self._default_m
            self.m.description = "m" if self.method.value == "paper" else "finalists"

    def _take_file(self, change: object) -> None:
        """Pictures and clips differ in their default. A value that the user has set stays."""
        with self._one_update():
            is_untouched, self._default_m = self.m.value == self._default_m, self._defaults()[1]
            if is_untouched:
                self.m.value = self._default_m

    def _take_upload(self, change: object) -> None:
        for upload in self.upload.value:
            name = f"{len(self.file.options)}{Path(upload.name).suffix}"
            Path(self._uploads.name, name).write_bytes(upload.content)
            self._offer(upload.name, Path(self._uploads.name, name))

    def _take_path(self, change: object) -> None:
        if text := self.path.value.strip():
            self._offer(Path(text).name, expanded(text))

    def _offer(self, name: str, file: Path) -> None:
        with self._one_update():
            others = [option for option in self.file.options if option[1] != file]
            self.file.options = [*others, (name, file)]
            self.file.value = file

    def _update(self, change: object = None) -> None:
        if self._is_paused:
            return
        caption, note = None, "Upload a picture or a clip, or type its path."
        self.result.add_class("ns-busy")
        try:
            if self.file.value:
                caption, note = self._caption(self.file.value), ""
        except NearsightError as error:
            note = str(error).replace(str(self.file.value), self.file.label)
        self.result.value = templates.get_template("explorer.html").render(
            caption=caption, note=note, picture=self._picture, shown=N_NEIGHBOURS, controls=self
        )
        self.result.remove_class("ns-busy")

    def _caption(self, file: Path) -> Caption:
        info, hasher, bits = Corpus(self._corpus).info(), self.hasher.value, self.bits.value
        is_stored = (hasher, bits) == (info["hasher"], info["bits"])
        captioner = self._captioner(self.method.value, "auto" if is_stored else hasher, bits)
        names = ["m"] if self.method.value == "paper" else ["n_finalists", "n_clip_finalists"]
        return captioner.set_params(k=self.k.value, **dict.fromkeys(names, self.m.value)).caption(
            file
        )

    def _open(self, method: str, hasher: str, bits: int) -> Captioner:
        estimator = ESTIMATORS[method](hasher, n_bits=bits, n_runners_up=N_CANDIDATES - 1)
        return Captioner(self._corpus, estimator=estimator, encoder=self._encoder)

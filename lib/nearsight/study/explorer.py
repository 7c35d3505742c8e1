"""A JupyterLab widget: pick a picture or clip, turn the knobs, and watch its caption come about."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ipywidgets as widgets

from nearsight._core.errors import NearsightError
from nearsight._core.markup import templates
from nearsight._core.paths import expanded
from nearsight.captioning import Caption, Captioner, Corpus
from nearsight.captioning._best import K, M
from nearsight.captioning._defaults import default_k, default_m
from nearsight.captioning._retriever import Codes
from nearsight.hashing.catalogue import HASHERS
from nearsight.media.files import MEDIA_SUFFIXES, walk
from nearsight.media.thumbnails import picture_or_blank

BITS = (16, 32, 64, 128, 256, 512)
CANDIDATES, NEIGHBOURS, MOST_LISTED = 8, 10, 500


class Explorer(widgets.VBox):
    """`files` are the pictures, clips or folders to offer. The stored corpus is never changed."""

    def __init__(self, corpus: str | Path, files: str | Path | Iterable[str | Path] = ()) -> None:
        self._info, self._uploads = Corpus(corpus).info(), TemporaryDirectory()
        self._captioners = {name: Captioner(corpus, method=name) for name in ("best", "paper")}
        self._captioners["paper"]._encoder = self._captioners["best"]._encoder
        self._codes, self._picture = lru_cache(8)(self._fit), lru_cache(512)(picture_or_blank)

        found = walk([files] if isinstance(files, str | Path) else files)
        offered = [(own.name, own) for own in found if isinstance(own, Path)][:MOST_LISTED]
        self.file = widgets.Dropdown(description="File", options=offered)
        self.path = widgets.Text(placeholder="or type a path", continuous_update=False)
        self.upload = widgets.FileUpload(accept=",".join(sorted(MEDIA_SUFFIXES)))
        self.method = widgets.Dropdown(description="Method", options=list(self._captioners))
        self.hasher = widgets.Dropdown(
            description="Hasher", options=list(HASHERS), value=self._info["hasher"]
        )
        self.bits = widgets.Dropdown(
            description="Bits",
            options=sorted({*BITS, self._info["bits"]}),
            value=self._info["bits"],
        )
        self.k = widgets.IntSlider(K, 1, 500, description="k", continuous_update=False)
        self.m = widgets.IntSlider(M, 1, 450, description="m", continuous_update=False)
        self.result, self._is_quiet = widgets.HTML(), False
        rows = [
            [self.file, self.path, self.upload],
            [self.method, self.hasher, self.bits],
            [self.k, self.m],
        ]
        wrapping = widgets.Layout(flex_flow="row wrap")
        super().__init__([*(widgets.HBox(row, layout=wrapping) for row in rows), self.result])

        for knob in (self.file, self.hasher, self.bits, self.k, self.m):
            knob.observe(self._update, "value")
        self.method.observe(self._suit_method, "value")
        self.upload.observe(self._take_upload, "value")
        self.path.observe(self._take_path, "value")
        self._update()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """A page without a kernel shows the result as it stands."""
        return dict(super()._repr_mimebundle_(**options)) | {"text/html": self.result.value}

    def _suit_method(self, change: object) -> None:
        size = self._info["items"], self._info["captions"]
        k = default_k(*size)
        self._is_quiet = True
        self.k.value, self.m.value = (
            (K, M) if self.method.value == "best" else (k, default_m(k, *size))
        )
        self._is_quiet = False
        self._update()

    def _take_upload(self, change: object) -> None:
        for upload in self.upload.value:
            name = f"{len(self.file.options)}{Path(upload.name).suffix}"
            Path(self._uploads.name, name).write_bytes(upload.content)
            self._offer(upload.name, Path(self._uploads.name, name))

    def _take_path(self, change: object) -> None:
        if text := self.path.value.strip():
            self._offer(Path(text).name, expanded(text))

    def _offer(self, name: str, file: Path) -> None:
        self._is_quiet = True
        self.file.options = [*(own for own in self.file.options if own[1] != file), (name, file)]
        self.file.value, self._is_quiet = file, False
        self._update()

    def _update(self, change: object = None) -> None:
        if self._is_quiet:
            return
        caption, note = None, "Upload a picture or a clip, or type its path."
        self.result.add_class("ns-busy")
        try:
            if self.file.value:
                caption, note = self._caption(self.file.value), ""
        except NearsightError as error:
            note = str(error).replace(str(self.file.value), self.file.label)
        self.result.value = templates.get_template("explorer.html").render(
            caption=caption, note=note, picture=self._picture, shown=NEIGHBOURS, knobs=self
        )
        self.result.remove_class("ns-busy")

    def _caption(self, file: Path) -> Caption:
        captioner = self._captioners[self.method.value]
        captioner._k, captioner._m = self.k.value, self.m.value
        retriever = captioner._retriever
        with retriever._store.reading() as tables:
            revision = tables.facts["revision"]
        retriever._loaded = self._codes(self.hasher.value, self.bits.value, revision)
        retriever.n_runners_up = CANDIDATES - 1
        return captioner.caption(file)

    def _fit(self, name: str, bits: int, revision: str) -> Codes:
        with self._captioners["best"]._retriever._store.reading() as tables:
            if (name, bits) == (tables.facts["hasher"], tables.facts["bits"]):
                return Codes(revision, tables.hasher(), *tables.index())
            return Codes.in_memory(tables, tables.fit(name, bits)[1])

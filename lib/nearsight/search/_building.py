"""From a collection to a stored index."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nearsight._cache import digest, source_digest
from nearsight._checks import check_count
from nearsight._errors import NearsightError, choose
from nearsight._gpu import find_cupy
from nearsight._paths import expanded
from nearsight._progress import skipping
from nearsight._shelf import Shelf
from nearsight.datasets._collections import Collection, load_documents
from nearsight.fisher._state import dump_encoder, load_encoder
from nearsight.media._photos import Photos, survey
from nearsight.search._files import shelf, write_text
from nearsight.search._pictures import ENCODER, Pictures, fit_encoder, store_encoder
from nearsight.search._ranking import Settings

METHODS = {"paper": Settings()}


@dataclass
class Indexed:
    """How many `documents` an index has, and how many of those have `texts` and `pictures`.

    `skipped` says what is wrong with each picture that was left out. Its text is still indexed.
    """

    documents: int
    texts: int
    pictures: int
    skipped: list[str] = field(default_factory=list)


def build_index(
    folder: str | Path,
    source: Collection,
    *,
    split: str = "train",
    method: str = "paper",
    pictures: bool = True,
    model: str | Path | None = None,
    n_components: int = 256,
    device: str = "auto",
) -> Indexed:
    """Index a table, a collection's folder or `Document`s. An index in `folder` is replaced.

    `model` is an annotation model whose colour mixture to use. An interrupted call resumes.
    """
    choose(METHODS, method, "method")
    check_count(n_components, "n_components")
    find_cupy(device)
    shelf(folder).check_writable()
    encoder = None
    if model:
        theirs = Shelf(expanded(model), "annotation model", 1, "annotate train")
        with theirs.checked():
            encoder = load_encoder(theirs.read()[0] / ENCODER)
    skipped: list[str] = []
    skip = skipping(skipped.append)
    documents = load_documents(source, split, skip)
    owners = [place for place, document in enumerate(documents) if document.file and pictures]
    files = [Path(documents[place].file or "") for place in owners]
    found = list(survey(files, skip))
    n_texts = sum(any(document.texts.values()) for document in documents)
    if not n_texts and not found:
        raise NearsightError("There is nothing to index: no picture, and no text in en, de or fr.")

    code = source_digest("fisher", "search/_pictures.py")
    key = digest(
        [own[1] for own in found], n_components, dump_encoder(encoder) if encoder else 0, code
    )
    with shelf(folder).writing(key) as (work, facts):
        photos, rows = Photos([files[own[0]] for own in found]), np.full(len(documents), -1)
        if found and not (work / ENCODER).exists():
            pixels = float(np.median([own[2] for own in found]))
            if encoder := encoder or fit_encoder(photos, pixels, n_components, device):
                store_encoder(work, encoder)
        if (work / ENCODER).exists():
            rows[[owners[own[0]] for own in found]] = range(len(found))
            Pictures(work, rows, device).store(photos)
        write_text(work, documents, rows)
        facts["method"] = method
    return Indexed(len(documents), n_texts, int(rows.max()) + 1, skipped)

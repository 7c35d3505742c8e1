"""Does a person's sentence find its own photo, in each language, by the picture alone?"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from nearsight.datasets.documents import LANGUAGES
from nearsight.encoders import Encoder
from nearsight.search import Document
from nearsight.study.report.claims import interval_text

N_PHOTOS = 300


def described_in_all(documents: Sequence[Document]) -> list[Document]:
    complete = (d for d in documents if d.file and all(map(d.texts.get, LANGUAGES)))
    return list(complete)[:N_PHOTOS]


def table(documents: Sequence[Document], encoders: Sequence[Encoder]) -> pd.DataFrame:
    rows = []
    for encoder in encoders:
        encoded = encoder.encode(Path(document.file or "") for document in documents)
        for language in LANGUAGES:
            texts = encoder.encode_texts(documents[n].texts[language] for n in encoded.kept)
            is_first = (texts @ encoded.features.T).argmax(axis=1) == np.arange(len(texts))
            row = {"encoder": encoder.name, "language": language, "found first": is_first.mean()}
            rows.append(row | {"95% interval": interval_text(is_first)})
    return pd.DataFrame(rows)

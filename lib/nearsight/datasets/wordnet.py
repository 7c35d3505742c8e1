"""Find WordNet's database files."""

import os
import sys
import zipfile
from pathlib import Path

import platformdirs


def wordnet_home() -> Path:
    """Return the folder that WordNet is fetched to.

    It is not under data/, because search needs WordNet in any working directory.
    """
    configured = os.environ.get("NEARSIGHT_WORDNET")
    return Path(configured) if configured else platformdirs.user_data_path("nearsight") / "wordnet"


def wordnet_files() -> Path | zipfile.Path | None:
    """Return the folder of WordNet's files, or None. NEARSIGHT_WORDNET overrides the search."""
    nltk_roots = (
        Path(sys.prefix, "nltk_data"),
        Path(sys.prefix, "lib/nltk_data"),
        Path.home() / "nltk_data",
    )
    places = [wordnet_home()]
    if not os.environ.get("NEARSIGHT_WORDNET"):
        places += [Path("/usr/share/wordnet"), *(root / "corpora/wordnet" for root in nltk_roots)]
    for place in places:
        for folder in (place, place / "dict", place / "WordNet-3.0/dict"):
            if (folder / "index.noun").is_file():
                return folder
        if zipfile.is_zipfile(archive := place.with_suffix(".zip")):
            return zipfile.Path(archive, "wordnet/")
    return None

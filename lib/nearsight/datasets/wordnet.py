"""Where WordNet's database files are."""

import os
import sys
import zipfile
from pathlib import Path

import platformdirs


def wordnet_home() -> Path:
    """Where it is fetched to. Search needs it in any working folder, so it is not under data/."""
    named = os.environ.get("NEARSIGHT_WORDNET")
    return Path(named) if named else platformdirs.user_data_path("nearsight") / "wordnet"


def wordnet_files() -> Path | zipfile.Path | None:
    """NEARSIGHT_WORDNET, if it is set, is the only place tried."""
    nltk = (
        Path(sys.prefix, "nltk_data"),
        Path(sys.prefix, "lib/nltk_data"),
        Path.home() / "nltk_data",
    )
    places = [wordnet_home()]
    if not os.environ.get("NEARSIGHT_WORDNET"):
        places += [Path("/usr/share/wordnet"), *(own / "corpora/wordnet" for own in nltk)]
    for place in places:
        for folder in (place, place / "dict", place / "WordNet-3.0/dict"):
            if (folder / "index.noun").is_file():
                return folder
        if zipfile.is_zipfile(archive := place.with_suffix(".zip")):
            return zipfile.Path(archive, "wordnet/")
    return None

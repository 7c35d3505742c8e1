"""The text kernel (equation 3): a photo's tags are a distribution, each with an equal share."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from nearsight._core.progress import log
from nearsight.metrics.divergence import jensen_shannon


def folded(name: str) -> str:
    """Case, spacing and Unicode form do not make another tag or concept."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def report_unsplit(names: Iterable[str], kind: str) -> None:
    """A comma may separate names or belong to one, as in "Paris, Texas"."""
    if name := next((own for own in names if "," in own or ";" in own), None):
        log.warning("%r is taken as one %s. To give several, separate them with |.", name, kind)


class Tags:
    """The tags of the training photos."""

    def __init__(self, photos: Iterable[Iterable[str]]) -> None:
        self.photos = [sorted({folded(tag) for tag in tags} - {""}) for tags in photos]
        known = sorted({tag for tags in self.photos for tag in tags})
        self._columns = {tag: column for column, tag in enumerate(known)}
        self._distributions = self._as_distributions(self.photos)

    def __bool__(self) -> bool:
        return bool(self._columns)

    def has_untagged(self) -> bool:
        """Enough of them for an SVM to learn what an untagged photo is like."""
        return self.photos.count([]) >= max(20, 0.05 * len(self.photos))

    def knows_any(self, tags: Iterable[str]) -> bool:
        return any(folded(tag) in self._columns for tag in tags)

    def distances(self, photos: Sequence[Iterable[str]] | None = None) -> np.ndarray:
        """From new photos, or else from the training photos, each of which is at 0 from itself."""
        own = self._distributions if photos is None else self._as_distributions(photos)
        distances = jensen_shannon(own, self._distributions).astype(np.float32)
        if photos is None:
            np.fill_diagonal(distances, 0)
        return distances

    def _as_distributions(self, photos: Sequence[Iterable[str]]) -> csr_array:
        """An unknown tag has no column, but keeps its share."""
        shares, columns, starts = [], [], [0]
        for tags in photos:
            own = {folded(tag) for tag in tags} - {""}
            known = sorted(self._columns[tag] for tag in own if tag in self._columns)
            columns += known
            shares += [1 / len(own) for _ in known]
            starts.append(len(columns))
        return csr_array(
            (shares, columns, starts), (len(photos), max(len(self._columns), 1)), dtype=float
        )

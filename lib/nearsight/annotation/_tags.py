"""The text kernel (equation 3): a photo's tags are a distribution, each with an equal share."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from nearsight._core.checks import texts_per_item
from nearsight._core.threads import spans
from nearsight.metrics.divergence import jensen_shannon

TagLists = Sequence[Sequence[str]]


def tag_distances(tags: TagLists, training_tags: TagLists | None = None) -> np.ndarray:
    """Compute the Jensen-Shannon divergence between the tags of photos: the paper's text kernel.

    Each of a photo's tags has an equal share. Letter case and Unicode form are ignored. The
    divergence is in bits, so it runs from 0 to 1. An untagged photo is at 1 from every other.

    Parameters
    ----------
    tags : sequence of n lists of str
        The tags of each photo.
    training_tags : sequence of m lists of str, default=None
        The tags of the photos to compare them with. None compares `tags` among themselves, and
        each photo is then at 0 from itself.

    Returns
    -------
    ndarray of shape (n, m), float32

    References
    ----------
    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, equation 3.

    Examples
    --------
    >>> tag_distances([["dog", "beach"]], [["Dog", "beach"], ["dog", "snow"], ["car"]]).tolist()
    [[0.0, 0.5, 1.0]]
    """
    tags = texts_per_item(tags, "tags")
    if training_tags is None:
        return TagKernel(tags).distances()
    return TagKernel(texts_per_item(training_tags, "training_tags")).distances(tags)


def folded(name: str) -> str:
    """A tag or concept in one spelling: letter case, spacing and Unicode form do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def plain_tags(tags: Iterable[str]) -> list[str]:
    return sorted({folded(tag) for tag in tags} - {""})


class TagKernel:
    """The tags of the training photos. It is false if none has any."""

    def __init__(self, photos: Iterable[Iterable[str]]) -> None:
        self.photos = [plain_tags(tags) for tags in photos]
        known = sorted({tag for tags in self.photos for tag in tags})
        self._columns = {tag: column for column, tag in enumerate(known)}
        self._training = self._distributions(self.photos)

    def __bool__(self) -> bool:
        return bool(self._columns)

    def knows_any(self, tags: Iterable[str]) -> bool:
        return any(folded(tag) in self._columns for tag in tags)

    def distances(self, photos: TagLists | None = None) -> np.ndarray:
        """From new photos, or else from the training photos, each of which is at 0 from itself."""
        distributions = self._training if photos is None else self._distributions(photos)
        distances = np.empty((distributions.shape[0], len(self.photos)), np.float32)
        for span in spans(len(distances), 1024):
            distances[span] = jensen_shannon(distributions[span], self._training)
        if photos is None:
            np.fill_diagonal(distances, 0)
        return distances

    def _distributions(self, photos: TagLists) -> csr_array:
        """An unknown tag has no column, but keeps its share."""
        shares, columns, starts = [], [], [0]
        for tags in photos:
            distinct = {folded(tag) for tag in tags} - {""}
            known = sorted(self._columns[tag] for tag in distinct if tag in self._columns)
            columns += known
            shares += [1 / len(distinct) for _ in known]
            starts.append(len(columns))
        return csr_array(
            (shares, columns, starts), (len(photos), max(len(self._columns), 1)), dtype=float
        )

"""The files that publishers offer, and their terms of use.

docs/data.md gives the source of each checksum.
"""

from dataclasses import dataclass
from pathlib import Path

from nearsight.datasets._clips import MSVD_FILES
from nearsight.datasets._concepts import MIRFLICKR_MARKER
from nearsight.datasets.text_files import nearby
from nearsight.datasets.wordnet import wordnet_home


@dataclass(frozen=True)
class Download:
    """One file of a release.

    Attributes
    ----------
    address : str
        The URL, or only the file's name if it has to be requested through a form.
    size : int
        The bytes to show to the user. The download itself relies on the server's figure.
    markers : tuple of str
        If any of these paths exists, the file has been unpacked. Unpacking creates the first.
    checksum : str
        `algorithm:digest`, or empty if none is known.
    into : str
        The subfolder to unpack into, for an archive that has no top-level folder.
    """

    address: str
    size: int
    markers: tuple[str, ...]
    checksum: str = ""
    into: str = ""

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]


@dataclass(frozen=True)
class Release:
    """A dataset that can be fetched.

    The download that makes the layout recognisable comes last, so that an unfinished fetch is not
    mistaken for a complete dataset.
    """

    layout: str
    holds: str
    terms: str
    downloads: tuple[Download, ...]
    items: int = 0
    form: str = ""  # The URL of the request form, if the files cannot be downloaded directly.

    def folder(self, name: str, data: Path) -> Path:
        return wordnet_home() if self.layout == "wordnet" else data / name

    def lacking(self, folder: Path) -> list[Download]:
        """Return the downloads that have not been unpacked into the folder."""
        return [download for download in self.downloads if not nearby(folder, *download.markers)]


_COCO = "http://images.cocodataset.org"
_COCO_TERMS = (
    "The annotations are under CC BY 4.0. The photos belong to their owners, and Flickr's terms of "
    "use apply. Downloading accepts https://cocodataset.org/#termsofuse"
)
_MSVD = "https://www.cs.utexas.edu/users/ml/clamp/videoDescription"
_MIRFLICKR = "https://press.liacs.nl/mirflickr/mirflickr25k.v3b"

RELEASES = {
    "coco-val2017": Release(
        "coco",
        "5,000 captioned photos: a first corpus",
        _COCO_TERMS,
        (
            Download(
                f"{_COCO}/zips/val2017.zip",
                815_585_330,
                ("val2017",),
                "sha256:4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
            ),
            Download(
                f"{_COCO}/annotations/annotations_trainval2017.zip",
                252_907_541,
                ("captions_val2017.json",),
                "sha256:113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
            ),
        ),
        items=5_000,
    ),
    "coco": Release(
        "coco",
        "123,287 captioned photos: COCO 2014",
        _COCO_TERMS,
        (
            Download(
                f"{_COCO}/zips/train2014.zip",
                13_510_573_713,
                ("train2014",),
                "sha256:ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775",
            ),
            Download(
                f"{_COCO}/zips/val2014.zip",
                6_645_013_297,
                ("val2014",),
                "sha256:fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0",
            ),
            Download(
                f"{_COCO}/annotations/annotations_trainval2014.zip",
                252_872_794,
                ("captions_val2014.json",),
                "sha256:031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
            ),
        ),
        items=123_287,
    ),
    "flickr8k": Release(
        "flickr8k",
        "8,000 captioned photos, on request",
        "For non-commercial research and education. The photos belong to their owners. Cite "
        "Hodosh, Young and Hockenmaier 2013.",
        (
            Download(
                "Flickr8k_Dataset.zip", 1_115_419_746, ("Flicker8k_Dataset", "Flickr8k_Dataset")
            ),
            Download("Flickr8k_text.zip", 2_340_801, ("Flickr8k.token.txt",)),
        ),
        items=8_000,
        form="https://forms.illinois.edu/sec/1713398",
    ),
    "msvd": Release(
        "msvd",
        "1,970 captioned clips",
        "The clips were cut from YouTube and belong to their owners. We know of no licence: see "
        f"{_MSVD}/ and cite Chen and Dolan 2011.",
        (
            Download(
                f"{_MSVD}/YouTubeClips.tar",
                1_856_460_800,
                ("YouTubeClips", "*.avi", "*.mp4"),
                "md5:9bdb20fcf14d59524a6febca9f6a8d89",
            ),
            Download(f"{_MSVD}/AllVideoDescriptions.txt", 0, MSVD_FILES),
        ),
        items=1_970,
    ),
    "mirflickr": Release(
        "mirflickr",
        "25,000 photos with tags and 24 concepts",
        "Each photo has its own Creative Commons licence, given in meta/license, and its "
        "photographer must be credited. See https://press.liacs.nl/mirflickr/",
        (
            Download(
                f"{_MIRFLICKR}/mirflickr25k_annotations_v080.zip",
                207_220,
                ("animals.txt",),
                into="annotations",
            ),
            Download(
                f"{_MIRFLICKR}/mirflickr25k.zip",
                3_069_184_257,
                (MIRFLICKR_MARKER,),
                "md5:a23d0a8564ee84cda5622a6c2f947785",
            ),
        ),
        items=25_000,
    ),
    "wordnet": Release(
        "wordnet",
        "English synonyms for search: WordNet 3.0",
        "Princeton University's licence, in the archive: free for any purpose, if every copy "
        "keeps its copyright notice and disclaimer.",
        (
            Download(
                "https://wordnetcode.princeton.edu/3.0/WordNet-3.0.tar.gz",
                11_537_239,
                ("dict/index.noun", "index.noun"),
                "sha256:640db279c949a88f61f851dd54ebbb22d003f8b90b85267042ef85a3781d3a52",
            ),
        ),
    ),
}

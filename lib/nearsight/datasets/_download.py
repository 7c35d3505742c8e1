"""Download one file over HTTP, and resume if the connection is lost."""

import hashlib
import re
import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from tqdm import tqdm

from nearsight._core.errors import NearsightError
from nearsight._core.notebook import bar_stream
from nearsight._core.version import __version__

# The seconds to wait before each retry. The sequence restarts whenever new bytes arrive.
PAUSES = (0, 1, 3)
TIMEOUT = 30
# Other kinds of OSError, such as a full disk, are not worth a retry.
_NETWORK_ERRORS = (URLError, HTTPException, ConnectionError, TimeoutError, SSLError)


def download(url: str, part: Path, checksum: str = "") -> None:
    """Download the rest of the file `part`.

    After a failure the bytes received so far are kept, unless the checksum is wrong.
    """
    part.touch()
    name, max_size, pauses = url.rpartition("/")[2], part.stat().st_size, iter(PAUSES)
    with tqdm(
        desc=name, unit="B", unit_scale=True, mininterval=1, delay=1, leave=False, file=bar_stream()
    ) as bar:
        while error := _try_download(url, part, bar):
            if part.stat().st_size > max_size:
                max_size, pauses = part.stat().st_size, iter(PAUSES)
            if (pause := next(pauses, None)) is None:
                raise NearsightError(
                    f"{url} could not be downloaded ({error}). Check the network connection; "
                    "the same command then carries on."
                )
            time.sleep(pause)
    if checksum and not _has_checksum(part, checksum):
        part.unlink()
        raise NearsightError(
            f"What came from {url} has the wrong checksum, and was deleted. Try again."
        )


def _try_download(url: str, part: Path, bar: tqdm) -> str:
    """Try once. Return "" on success, or the reason for a failure that is worth a retry."""
    headers = {"User-Agent": f"nearsight/{__version__}"}
    if n_downloaded := part.stat().st_size:
        headers["Range"] = f"bytes={n_downloaded}-"
    try:
        with urlopen(Request(url, headers=headers), timeout=TIMEOUT) as response:
            # This may be a network's login page.
            if response.headers.get_content_type() == "text/html":
                return "a web page came in its place"
            content_range = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
            # A server may ignore the range and send the whole file.
            start = int(content_range[1]) if content_range else 0
            bar.total = response.length and start + response.length
            bar.initial = bar.n = bar.last_print_n = start
            with part.open("ab") as stream:
                stream.truncate(start)
                while block := response.read1(1 << 20):
                    bar.update(stream.write(block))
            return "the connection was cut" if response.length else ""
    except HTTPError as error:
        # The file is already complete.
        if n_downloaded and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return ""
        if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return str(error)
        raise NearsightError(
            f"{url} could not be downloaded ({error}). If it has moved, get it from its "
            "publisher, put it in the dataset's folder, and run this again."
        ) from error
    except _NETWORK_ERRORS as error:
        return " ".join(str(getattr(error, "reason", None) or error).split()) or repr(error)


def _has_checksum(file: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest() == expected

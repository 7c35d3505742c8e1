"""One file over HTTP, carried on from wherever it stopped."""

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
from nearsight._core.version import __version__

PAUSES = (0, 1, 3)  # seconds before each further try; they start again whenever bytes arrive
TIMEOUT = 30
_NETWORK = (URLError, HTTPException, ConnectionError, TimeoutError, SSLError)  # and no full disk


def download(address: str, part: Path, checksum: str = "") -> None:
    """Complete the file `part`. What has arrived stays there, unless its checksum is wrong."""
    part.touch()
    name, most, pauses = address.rpartition("/")[2], part.stat().st_size, iter(PAUSES)
    with tqdm(desc=name, unit="B", unit_scale=True, mininterval=1, delay=1, leave=False) as bar:
        while error := _continue(address, part, bar):
            if part.stat().st_size > most:
                most, pauses = part.stat().st_size, iter(PAUSES)
            if (pause := next(pauses, None)) is None:
                raise NearsightError(
                    f"{address} could not be downloaded ({error}). Check the network connection; "
                    "the same command then carries on."
                )
            time.sleep(pause)
    if checksum and not _matches(part, checksum):
        part.unlink()
        raise NearsightError(
            f"What came from {address} has the wrong checksum, and was deleted. Try again."
        )


def _continue(address: str, part: Path, bar: tqdm) -> str:
    """One try. Returns what stopped it, if another try may get further."""
    headers = {"User-Agent": f"nearsight/{__version__}"}
    if held := part.stat().st_size:
        headers["Range"] = f"bytes={held}-"
    try:
        with urlopen(Request(address, headers=headers), timeout=TIMEOUT) as reply:
            if reply.headers.get_content_type() == "text/html":  # such as a network's login
                return "a web page came in its place"
            sent = re.match(r"bytes (\d+)-", reply.headers.get("Content-Range", ""))
            start = int(sent[1]) if sent else 0  # a server may ignore the range
            bar.total = reply.length and start + reply.length
            bar.initial = bar.n = bar.last_print_n = start
            with part.open("ab") as stream:
                stream.truncate(start)
                while block := reply.read1(1 << 20):
                    bar.update(stream.write(block))
            return "the connection was cut" if reply.length else ""
    except HTTPError as error:
        if held and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # we have it all
            return ""
        if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return str(error)
        raise NearsightError(
            f"{address} could not be downloaded ({error}). If it has moved, get it from its "
            "publisher, put it in the dataset's folder, and run this again."
        ) from error
    except _NETWORK as error:
        return " ".join(str(getattr(error, "reason", None) or error).split()) or repr(error)


def _matches(file: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest() == expected

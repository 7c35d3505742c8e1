"""METEOR 1.5 (Denkowski and Lavie 2014), using the Java program that comes with pycocoevalcap.

Java aligns a caption with its references and returns 23 counts. These add up over a test set, so
the score is computed here, and a caption is aligned only once however often it is chosen.
"""

import atexit
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight.metrics.java import JAVA, has_java, jar

N_COUNTS = 23
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75  # These are the program's settings for English.
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase


class Aligner:
    """Runs METEOR's Java process. It starts on first use and is kept, as loading takes seconds."""

    # Cache keys use this, so they do not depend on whether Java is running.
    fingerprint = "METEOR 1.5"

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.close)

    def prepare(self) -> None:
        """Start Java now, so that it loads while other work is done."""
        with self._lock:
            if not self._process and has_java():
                self._start()

    def __nearsight_key__(self) -> None:
        """Whether the process is running makes no difference to any result."""

    def counts(self, pairs: Sequence[tuple[str, Sequence[str]]]) -> np.ndarray:
        """Return an array (n_pairs, 23) for pairs of a tokenized caption and its references."""
        with self._lock:
            try:
                rows = [
                    self._request(["SCORE", *references, caption]) for caption, references in pairs
                ]
            except BaseException:
                self.close()  # An unread response would be mistaken for that of the next request.
                raise
        counts = np.array(rows).reshape(-1, N_COUNTS)
        # METEOR counts no fragments for a caption that matches completely and in order. Setting
        # that count to 0 here makes it right in sums too.
        counts[(counts[:, 20] == 1) & (counts[:, 21:] == counts[:, :2]).all(axis=1), 20] = 0
        return counts

    def _request(self, fields: list[str]) -> list[float]:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        line = " ||| ".join(" ".join(field.replace("|", " ").split()) for field in fields)
        with suppress(BrokenPipeError):
            process.stdin.write(f"{line}\n".encode(errors="replace"))
            process.stdin.flush()
        response = process.stdout.readline().split()
        if len(response) != N_COUNTS:
            self._errors.seek(0)
            cause = self._errors.read().decode(errors="replace").strip()[:300]
            raise NearsightError(f"METEOR's Java process, which needs 2 GB, has stopped. {cause}")
        return [float(count) for count in response]

    def _start(self) -> subprocess.Popen[bytes]:
        options = ["-", "-", "-stdio", "-l", "en", "-norm"]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        self._process = subprocess.Popen(
            [*JAVA, "-Xmx2G", "-jar", jar("meteor/meteor-1.5.jar"), *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        return self._process

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process, self._errors:
                process.kill()


aligner = Aligner()


def meteor(counts: np.ndarray) -> np.ndarray:
    """Compute scores of shape (...) from counts of shape (..., 23).

    Most counts come in pairs: one for the caption, and one for the reference.
    """
    lengths, function_words = counts[..., 0:2], counts[..., 2:4]
    # The last axes are the stage, content or function word, and caption or reference.
    stages = counts[..., 4:20].reshape(*counts.shape[:-1], 4, 2, 2)
    matches = np.einsum("...sfp,s,f->...p", stages, STAGE_WEIGHTS, [DELTA, 1 - DELTA])
    weighted_lengths = DELTA * (lengths - function_words) + (1 - DELTA) * function_words
    with np.errstate(invalid="ignore", divide="ignore"):
        precision, recall = np.moveaxis(matches / weighted_lengths, -1, 0)
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        fragmentation = counts[..., 20] / counts[..., 21:].mean(axis=-1)
    return np.nan_to_num(mean * (1 - GAMMA * fragmentation**BETA))

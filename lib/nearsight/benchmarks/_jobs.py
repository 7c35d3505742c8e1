"""Work to time in two versions of the library. So it uses only names that both have.

    python _jobs.py NAME SETTINGS

Each line on standard input starts one run, and a line on standard output says that it is done.
The last result is saved.
"""

import json
import os
import sys
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

Job = Callable[[], np.ndarray]


def encode(files: list[str], **settings: Any) -> Job:
    from nearsight.encoders import Encoder

    encoder = Encoder(**settings, device="cpu")

    def run() -> np.ndarray:
        with TemporaryDirectory() as os.environ["NEARSIGHT_CACHE"]:
            return encoder.encode(files).features

    return run


def fisher(files: list[str], kind: str, n_components: int) -> Job:
    from nearsight.fisher import FisherEncoder
    from nearsight.media import load_picture

    pictures = list(map(load_picture, files))
    encoder = FisherEncoder(
        kind, n_components, n_points=200 * n_components, max_iter=10, device="cpu", random_state=0
    ).fit(pictures)
    return lambda: encoder.transform(pictures)


if __name__ == "__main__":
    options = json.loads(sys.argv[2])
    result_file = options.pop("result")
    job: Job = globals()[sys.argv[1]](**options)
    for _ in sys.stdin:
        result = job()
        print(flush=True)
    np.save(result_file, result)

"""Progress bars, warnings and reports of skipped files, on standard error or in a notebook."""

import logging
from collections.abc import Callable

from tqdm import tqdm

from nearsight._core.notebook import bar_stream

log = logging.getLogger("nearsight")

OnSkip = Callable[[str], object]


def progress(total: int, description: str, unit: str, delay: float = 2) -> tqdm:
    """A bar that appears only if the work takes a while. TQDM_DISABLE=1 silences it."""
    return tqdm(
        total=total,
        desc=description,
        unit=f" {unit}",
        delay=delay,
        mininterval=1,
        leave=False,
        file=bar_stream(),
    )


def ignore(value: object) -> None:
    """The default for a callback."""


class SkipReport:
    """The one way to report a file or an id that a batch leaves out.

    Call it with "name: cause". It logs a warning, keeps the message and passes it to `on_skip`.
    """

    def __init__(self, on_skip: OnSkip = ignore) -> None:
        self.messages: list[str] = []
        self._on_skip = on_skip

    def __call__(self, message: str) -> None:
        log.warning("Skipped %s", message)
        self.messages.append(message)
        self._on_skip(message)

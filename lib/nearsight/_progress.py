"""Progress bars and warnings, both on standard error."""

import logging
from collections.abc import Callable

from tqdm import tqdm

log = logging.getLogger("nearsight")


def progress(total: int, description: str, unit: str, delay: float = 2) -> tqdm:
    """A bar that appears only if the work takes a while. TQDM_DISABLE=1 silences it."""
    return tqdm(
        total=total, desc=description, unit=f" {unit}", delay=delay, mininterval=1, leave=False
    )


def skipping(then: Callable[[str], object]) -> Callable[[str], None]:
    """A function that warns of a skipped file, and passes the message on."""

    def skip(message: str) -> None:
        log.warning("Skipped %s", message)
        then(message)

    return skip

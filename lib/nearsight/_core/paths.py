"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise on a file called ~draft.jpg."""
    return Path(os.path.expanduser(path))  # noqa: PTH111

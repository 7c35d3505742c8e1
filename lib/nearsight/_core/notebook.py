"""Where a progress bar is drawn.

JupyterLab shows standard error on red, and keeps the red band after the bar has erased itself. So
there a bar is an output of its own, which is updated in place and emptied at the end.
"""

import re
import sys
from typing import Any

_CURSOR_MOVES = re.compile(r"\x1b\[A|[\r\n]")


def bar_stream() -> Any:
    """The `file` for one tqdm bar."""
    return _CellOutput() if _is_interactive_notebook() else sys.stderr


def _is_interactive_notebook() -> bool:
    """papermill allows no input. Its bars stay on standard error, for the study's runner."""
    if "ipykernel" not in sys.modules:
        return False
    from IPython import get_ipython

    kernel: Any = getattr(get_ipython(), "kernel", None)
    if not hasattr(kernel, "get_parent"):
        return False
    request = kernel.get_parent()
    is_from_widget = request.get("header", {}).get("msg_type") == "comm_msg"
    return is_from_widget or bool(request.get("content", {}).get("allow_stdin"))


class _CellOutput:
    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        if not (line := _CURSOR_MOVES.sub("", text)):
            return
        content = {"text/plain": line} if line.strip() else {}  # tqdm erases with spaces
        if self._handle:
            self._handle.update(content, raw=True)
        elif content:
            self._handle = display(content, raw=True, display_id=True)

    def flush(self) -> None:
        """Each write is sent at once."""

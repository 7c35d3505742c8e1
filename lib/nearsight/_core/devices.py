"""CuPy, if there is a GPU to use it on."""

from functools import cache
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError, choose

THREADS = 128  # in a CUDA block


def find_cupy(device: str) -> Any:
    """The module for `cuda`, None for `cpu`, and whichever works for `auto`."""
    if not choose({"auto": True, "cpu": False, "cuda": True}, device, "device"):
        return None
    try:
        import cupy

        cupy.cuda.runtime.memGetInfo()
    except (ImportError, RuntimeError) as error:
        if device == "auto":
            return None
        if isinstance(error, ImportError):
            cause = "CuPy, which cannot be imported. In the checkout, run: pip install '.[gpu]'"
        else:
            cause = f"its driver, but CuPy says: {error}"
        raise NearsightError(f"device='cuda' needs an NVIDIA GPU and {cause}") from error
    return cupy


@cache
def compiled(xp: Any, source: Path, *options: str) -> Any:
    return xp.RawModule(code=source.read_text(), options=options)


def launch(module: Any, name: str, threads: int, *arguments: object) -> None:
    module.get_function(name)((-(-threads // THREADS),), (THREADS,), arguments)

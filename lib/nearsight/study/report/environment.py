"""The software and hardware behind a result."""

import platform
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

from nearsight import __version__
from nearsight._core.threads import thread_count

PACKAGES = (
    "numpy scipy scikit-learn numba openvino torch torchvision timm transformers pillow av "
    "pycocoevalcap faiss-cpu pandas matplotlib papermill"
)


def _first_line(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    process = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parent)
    return "" if process.returncode else (process.stdout + process.stderr).partition("\n")[0]


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "none"


def versions() -> dict[str, str]:
    in_checkout = _first_line("git", "ls-files", Path(__file__).name)
    commit = in_checkout and _first_line("git", "describe", "--always", "--dirty")
    return {
        "nearsight": f"{__version__} ({commit})" if commit else __version__,
        "python": platform.python_version(),
        "java": _first_line("java", "-version") or "none",
        **{package: _version(package) for package in PACKAGES.split()},
    }


def hardware() -> dict[str, str]:
    from llvmlite.binding import get_host_cpu_name

    gpu = _first_line("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": f"{get_host_cpu_name()}, {thread_count()} threads",
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "gpu": gpu or "none",
    }

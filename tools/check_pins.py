"""Check that the pins can be installed from wheels on each system and Python that we support.

Nothing is installed. uv only resolves the requirements, with its usual package index.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

PYTHONS = ("3.11.2", "3.12", "3.13", "3.14")
SYSTEMS = {
    "Linux x86": "x86_64-manylinux_2_28",
    "Linux Arm": "aarch64-manylinux_2_35",
    "macOS 14": "aarch64-apple-darwin",
    "Windows": "x86_64-pc-windows-msvc",
}


def problem(system: str, python: str) -> str:
    """Why the pins do not resolve there. It is empty if they do."""
    command = [
        *(sys.executable, "-m", "uv", "pip", "compile", "--quiet", "pyproject.toml"),
        *("--extra", "dev", "--constraint", "constraints.txt", "--only-binary", ":all:"),
        *("--python-platform", SYSTEMS[system], "--python-version", python),
    ]
    process = subprocess.run(
        command,
        cwd=Path(__file__).parents[1],
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},
        capture_output=True,
        text=True,
    )
    return f"{system}, Python {python}: {process.stderr}" if process.returncode else ""


if __name__ == "__main__":
    cases = list(product(SYSTEMS, PYTHONS))
    with ThreadPoolExecutor(2) as pool:
        problems = "\n".join(filter(None, pool.map(problem, *zip(*cases, strict=True))))
    if problems:
        sys.exit(problems)
    print(f"The pins resolve in all {len(cases)} cases.")

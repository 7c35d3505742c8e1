"""Find Java, and the Java programs that come with pycocoevalcap."""

import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

NO_JAVA = (
    "Java was not found, so METEOR is left out and an approximation of the PTB tokenizer is used. "
    "Install it with 'apt install default-jre-headless' or 'conda install -c conda-forge openjdk'."
)

# METEOR writes its numbers in Java's locale, and cannot read a decimal comma back.
JAVA = ["java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]


def has_java() -> bool:
    program = shutil.which("java")
    return program is not None and _runs(program)


@cache
def _runs(program: str) -> bool:
    """Return whether `java` works. macOS has a stub that only says that Java is missing."""
    return subprocess.run([program, "-version"], capture_output=True).returncode == 0


def jar(name: str) -> str:
    package = find_spec("pycocoevalcap")
    assert package and package.submodule_search_locations
    return str(Path(next(iter(package.submodule_search_locations)), name))

"""An earlier release as the peer. It is taken from git, and runs in processes of its own."""

import io
import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from nearsight._core.progress import log

COMMIT = "4f940cd"
PEER = f"release {COMMIT}"
LIBRARY = Path(__file__).parents[2]


@dataclass(frozen=True)
class Version:
    """A copy of the library, and a folder for its stores and its cache."""

    library: Path
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        paths = {"PYTHONPATH": self.library, "NEARSIGHT_CACHE": self.folder / "cache"}
        settings = {name: str(path) for name, path in paths.items()}
        return os.environ | settings | {"PYTHONDONTWRITEBYTECODE": ""}

    def command(self, *arguments: object) -> str:
        """Run `nearsight` as a whole process, and return what it prints."""
        command = [sys.executable, "-m", "nearsight", *map(str, arguments)]
        process = subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, encoding="utf-8"
        )
        if process.returncode:
            raise RuntimeError(process.stderr)
        return process.stdout

    @contextmanager
    def job(self, name: str, /, **settings: object) -> Iterator[Callable[[], object]]:
        """Start a job of `_jobs.py`. Each call of the function that this yields does it once."""
        script = Path(__file__).with_name("_jobs.py")
        command = [sys.executable, "-P", str(script), name, json.dumps(settings, default=str)]
        with subprocess.Popen(
            command, env=self.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        ) as process:

            def run() -> None:
                assert process.stdin and process.stdout
                with suppress(BrokenPipeError):
                    process.stdin.write(b"\n")
                if not process.stdout.readline():
                    raise RuntimeError(f"The job {name} failed in {self.library}.")

            yield run


def with_versions(benchmark: Callable[..., Iterator], *arguments: object) -> Iterator:
    """Run `benchmark(ours, earlier, *arguments)`. Without git's history, it is left out."""
    archive = b""
    with suppress(OSError):
        command = ["git", "archive", "--format=zip", COMMIT, "lib"]
        archive = subprocess.run(command, cwd=LIBRARY.parent, capture_output=True).stdout
    if not archive:
        log.warning("This is no git checkout with the commit %s, so there is no peer.", COMMIT)
        return
    with TemporaryDirectory() as scratch:
        ours, earlier = Path(scratch, "ours"), Path(scratch, "earlier")
        ours.mkdir()
        zipfile.ZipFile(io.BytesIO(archive)).extractall(earlier)
        yield from benchmark(Version(LIBRARY, ours), Version(earlier / "lib", earlier), *arguments)

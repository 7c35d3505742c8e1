"""A corpus on disk: a folder with one SQLite file, changed only in transactions.

The journal is SQLite's rollback journal, not its write-ahead log, so that reading writes nothing:
a corpus opens on a full or read-only disk. Readers wait only for the moment of a commit.
docs/corpus.md describes the tables.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight.captioning._tables import FORMAT_VERSION, Tables
from nearsight.encoders import Encoder
from nearsight.encoders.stored import encoder_metadata, matching_encoder

APPLICATION_ID = int.from_bytes(b"Nsco")
FILE_NAME = "corpus.sqlite"
BUSY_TIMEOUT = 1  # seconds that SQLite waits for a lock before we can notice Ctrl-C


class CorpusDatabase:
    """Opens transactions on a corpus. Each one gives its `Tables`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = expanded(folder).absolute()
        self.file = self.folder / FILE_NAME

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """One consistent view."""
        with self._transaction("BEGIN") as connection:
            yield self._existing(connection)

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """All of the changes or none. A second writer waits its turn."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            tables = self._existing(connection)
            tables.upgrade()
            yield tables
            tables.save()

    @contextmanager
    def creating(self, encoder: Encoder, frame: str) -> Iterator[Tables]:
        """Until this ends there is no corpus, so an interrupted build can simply be run again."""
        is_new = not self.folder.exists()
        if not is_new and not self.folder.is_dir():
            raise NearsightError(f"{self.folder} is a file. A corpus needs a folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with self._transaction("BEGIN IMMEDIATE", create=True) as connection:
                if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                    raise NearsightError(
                        f"{self.folder} already holds a corpus. Use 'corpus add' to extend it, or "
                        "choose another folder."
                    )
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                tables = Tables.create(connection, self.folder)
                tables.metadata |= encoder_metadata(encoder) | {"frame": frame}
                yield tables
                tables.save()
        except BaseException:
            with suppress(OSError):
                if is_new and not self.file.stat().st_size:
                    self.file.unlink()
                    self.folder.rmdir()
            raise

    def encoder(self) -> Encoder:
        """The encoder that the corpus was built with."""
        with self.reading() as tables:
            return matching_encoder(tables.metadata, None)

    def _existing(self, connection: sqlite3.Connection) -> Tables:
        kind, version = (
            self._when_free(connection, f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version")
        )
        if kind != APPLICATION_ID:
            raise NearsightError(
                f"{self.folder} holds no finished corpus. Make one with 'nearsight corpus build'."
            )
        if version > FORMAT_VERSION:
            raise NearsightError(
                f"{self.folder} has format {version}, from a newer Nearsight; this one reads "
                f"format {FORMAT_VERSION}. Upgrade to open it."
            )
        return Tables(connection, self.folder, version)

    @contextmanager
    def _transaction(self, begin: str, create: bool = False) -> Iterator[sqlite3.Connection]:
        if not create and not self.file.is_file():
            raise NearsightError(
                f"There is no corpus in {self.folder}. Make one with 'nearsight corpus build'."
            )
        try:
            connection = sqlite3.connect(self.file, timeout=BUSY_TIMEOUT, isolation_level=None)
            with closing(connection):  # closing without a commit rolls back
                if not create:  # changes stay in memory until the commit, so readers carry on
                    self._when_free(connection, "PRAGMA cache_spill = OFF")
                self._when_free(connection, begin)
                yield connection
                self._when_free(connection, "COMMIT")
        except sqlite3.OperationalError as error:
            raise NearsightError(f"{self.file}: {error}. What it held is safe.") from error
        except (sqlite3.DatabaseError, SafetensorError) as error:
            raise NearsightError(f"{self.file} is truncated or damaged: {error}.") from error

    def _when_free(self, connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
        """Retry while another process has the lock. If that process dies, its lock is freed."""
        attempts = 0
        while True:
            try:
                return connection.execute(statement)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            if (attempts := attempts + 1) == 3:
                log.warning("Waiting for another process to finish with %s.", self.folder)

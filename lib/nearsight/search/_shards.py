"""A row for each picture, in files of 1,024. An index that changes keeps the rows that it has."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight._storage.atomic import checkpoint, map_array

ROWS_PER_SHARD = 1024


@dataclass(frozen=True)
class Shards:
    folder: Path
    name: str
    n_rows: int

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._load, range(len(spans(self.n_rows, ROWS_PER_SHARD))))

    def read(self, rows: np.ndarray, width: int) -> np.ndarray:
        """Rows of bytes. They are read, not mapped: a process may not keep so many files open."""
        vectors = np.empty((len(rows), width), np.uint8)
        for vector, row in zip(vectors, rows.tolist(), strict=True):
            number, position = divmod(row, ROWS_PER_SHARD)
            n_rows = min(ROWS_PER_SHARD, self.n_rows - number * ROWS_PER_SHARD)
            with self._file(number).open("rb") as stream:
                stream.seek((position - n_rows) * width, os.SEEK_END)
                stream.readinto(vector.data)
        return vectors

    def store(
        self,
        sources: Sequence[Path | int],
        encode: Callable[[list[Path]], Iterable[np.ndarray]],
        earlier: Path | None,
        title: str,
    ) -> None:
        """Each source is a file to encode, or the number of a row in the folder `earlier`."""
        old = Shards(earlier or self.folder, self.name, 0)

        def assemble(shard_sources: Sequence[Path | int]) -> np.ndarray:
            files = [source for source in shard_sources if isinstance(source, Path)]
            new = iter(encode(files) if files else ())
            old_shards = {
                n: old._load(n)
                for n in {s // ROWS_PER_SHARD for s in shard_sources if isinstance(s, int)}
            }
            return np.stack(
                [
                    old_shards[s // ROWS_PER_SHARD][s % ROWS_PER_SHARD]
                    if isinstance(s, int)
                    else next(new)
                    for s in shard_sources
                ]
            )

        with progress(self.n_rows, title, "pictures") as bar:
            for number, span in enumerate(spans(self.n_rows, ROWS_PER_SHARD)):
                if list(sources[span]) == list(range(span.start, span.start + ROWS_PER_SHARD)):
                    with suppress(OSError):  # a disk without hard links gets a copy
                        self._file(number).hardlink_to(old._file(number))
                checkpoint(self._file(number), partial(assemble, sources[span]))
                bar.update(span.stop - span.start)

    def _file(self, number: int) -> Path:
        return self.folder / f"{self.name}-{number}.npy"

    def _load(self, number: int) -> np.ndarray:
        return map_array(self._file(number))

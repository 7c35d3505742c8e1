"""The stages of a long computation, kept so that an interrupted run can resume."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from nearsight._core.paths import expanded
from nearsight._storage.atomic import checkpoint, map_array
from nearsight._storage.fingerprint import fingerprint


class Checkpoints:
    """Arrays by name. They are `.npy` files in `folder`, or stay in memory if that is None."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self._arrays = folder, dict[str, np.ndarray]()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    @classmethod
    def under(cls, memory: str | Path | None, kind: str, *inputs: object) -> Self:
        """In a folder of `memory` that belongs to these inputs and their code alone."""
        if memory is None:
            return cls()
        return cls(expanded(memory).absolute() / f"{kind}-{fingerprint(*inputs)}")

    def __contains__(self, name: str) -> bool:
        return (self.folder / f"{name}.npy").exists() if self.folder else name in self._arrays

    def load(self, name: str) -> np.ndarray:
        return map_array(self.folder / f"{name}.npy") if self.folder else self._arrays[name]

    def array(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """The array of this name. It is computed only if it is not there."""
        if self.folder:
            return checkpoint(self.folder / f"{name}.npy", compute)
        if name not in self._arrays:
            self._arrays[name] = compute()
        return self._arrays[name]

    def arrays(self, names: list[str], compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        """The same for several arrays that are computed together."""
        if not all(name in self for name in names):
            for name, array in zip(names, compute(), strict=True):
                self.array(name, array.view)
        return [self.load(name) for name in names]

    def discard(self, name: str) -> None:
        self._arrays.pop(name, None)
        if self.folder:
            (self.folder / f"{name}.npy").unlink(missing_ok=True)

"""A stand-in for CuPy: NumPy arrays, and the kernels' own source compiled for the CPU."""

import contextlib
import ctypes
import re
import subprocess
import types
from pathlib import Path

import numpy as np


class DeviceArray(np.ndarray):
    def set(self, host, stream):
        assert (host.shape, host.dtype) == (self.shape, self.dtype) and self.flags.c_contiguous
        self[...] = host

    def get(self, stream, out, blocking):
        """Like an asynchronous copy, the data arrive only when the stream is synchronised."""
        assert (out.shape, out.dtype) == (self.shape, self.dtype) and not blocking
        out[...] = np.nan
        stream.pending.append((out, self.copy()))


class Stream(contextlib.nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__()
        self.pending = []

    def synchronize(self):
        while self.pending:
            np.copyto(*self.pending.pop())


class Module:
    def __init__(self, folder, code, options):
        names = re.findall(r"__global__ void (\w+)", code)
        source = code + "".join(f"LAUNCHER({name})\n" for name in names)
        library = folder / f"{'-'.join(names)}{''.join(options)}.so"
        header = Path(__file__).with_name("host.h")
        flags = [
            "-O1",
            "-shared",
            "-fPIC",
            "-fsanitize=alignment",
            "-fsanitize-undefined-trap-on-error",
        ]
        command = ["c++", *flags, *options, "-include", header, "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        self._library = ctypes.CDLL(library)

    def get_function(self, name):
        def launch(grid, block, arguments):
            values = list(map(_as_argument, arguments))
            addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            assert min(grid) > 0
            assert self._library[f"launch_{name}"](*grid, *block, addresses) == len(values)

        return launch


def _as_argument(value):
    if isinstance(value, DeviceArray):
        assert value.flags.c_contiguous
        return np.array(value.ctypes.data, np.uintp)
    assert isinstance(value, np.int32 | np.float32), "a host array, or a number of no fixed size"
    return np.array(value)


def _invalid_array(shape, dtype):
    """Stands in for `cupy.empty`. NaN or −1 makes a read of unwritten memory fail the test."""
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else -1, dtype).view(DeviceArray)


def make(folder):
    cupy = types.ModuleType("cupy")
    shared = "abs add copysign float32 float64 log maximum sqrt stack"
    vars(cupy).update({name: getattr(np, name) for name in shared.split()})
    cupy.stack = lambda *a, **k: np.stack(*a, **k).view(DeviceArray)
    cupy.ascontiguousarray = lambda array: array.copy(order="C")
    cupy.zeros = lambda *a: np.zeros(*a).view(DeviceArray)
    cupy.asarray = lambda array: np.array(array).view(DeviceArray)
    cupy.empty, cupy.asnumpy = _invalid_array, np.array
    cupy.RawModule = lambda code, options: Module(folder, code, options)
    cupy.get_default_memory_pool = lambda: types.SimpleNamespace(free_bytes=lambda: 0)
    cupy.cuda = types.SimpleNamespace(
        Stream=Stream,
        Device=lambda: types.SimpleNamespace(compute_capability="90"),
        get_current_stream=Stream,
        alloc_pinned_memory=bytearray,
        runtime=types.SimpleNamespace(getDevice=lambda: 0, memGetInfo=lambda: (1 << 33, 1 << 33)),
    )
    return cupy

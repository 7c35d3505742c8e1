"""Ways to run a network faster on a CPU. `nearsight bench encoding` measures them."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features

from nearsight.encoders._fused import in_bfloat16, in_float32, in_int16

WORTH_FREEZING = 48  # pictures, which take about as long as freezing does

Run = Callable[[torch.Tensor], Any]
SpeedUp = Callable[[torch.nn.Module], Run]


def has_bfloat16() -> bool:
    """In hardware. Emulated, it is several times slower than float32."""
    return bool(get_host_cpu_features().get("avx512bf16"))


def plain(model: torch.nn.Module) -> Run:
    return model


def frozen(model: torch.nn.Module, after: int = WORTH_FREEZING) -> Run:
    """Once it has seen enough pictures: batch norms folded in, and oneDNN's layouts throughout.

    The arithmetic stays float32, so features change only by rounding.
    """
    seen, current = 0, plain(model)

    def run(pictures: torch.Tensor) -> Any:
        nonlocal seen, current
        if seen >= after and current is model:
            with warnings.catch_warnings(action="ignore"):  # torch.compile would need a compiler
                current = torch.jit.optimize_for_inference(
                    torch.jit.trace(model, pictures[:1], check_trace=False)
                )
        seen += len(pictures)
        return current(pictures if current is model else pictures.contiguous())

    return run


def suited(family: str, device: str) -> SpeedUp:
    if device == "cpu" and family == "timm":
        return frozen
    if device != "cpu" or family != "siglip":
        return plain
    # AVX-512 multiplies as many floats at once as AVX2 does 16-bit integers.
    ways = {"avx512bf16": in_bfloat16, "avx512f": in_float32, "avx2": in_int16}
    return next((way for need, way in ways.items() if get_host_cpu_features().get(need)), plain)

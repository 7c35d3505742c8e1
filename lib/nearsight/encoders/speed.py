"""Ways to run a network faster on a CPU. `nearsight bench encoding` measures them."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features

from nearsight.encoders._fused import in_bfloat16, in_float32, in_int16

PICTURES_BEFORE_FREEZING = 48  # Freezing takes about as long as encoding this many pictures.

Run = Callable[[torch.Tensor], Any]
SpeedUp = Callable[[torch.nn.Module], Run]


def has_bfloat16() -> bool:
    """Return whether the CPU has bfloat16. Emulating it is several times slower than float32."""
    return bool(get_host_cpu_features().get("avx512bf16"))


def plain(model: torch.nn.Module) -> Run:
    return model


def frozen(model: torch.nn.Module, after: int = PICTURES_BEFORE_FREEZING) -> Run:
    """Freeze the model once it has encoded `after` pictures.

    Freezing folds the batch norms into the convolutions and uses oneDNN's memory layouts
    throughout. The arithmetic stays float32, so features change only by rounding.
    """
    n_seen, current = 0, plain(model)

    def run(pictures: torch.Tensor) -> Any:
        nonlocal n_seen, current
        if n_seen >= after and current is model:
            # torch.jit gives warnings, but torch.compile would need a C++ compiler.
            with warnings.catch_warnings(action="ignore"):
                current = torch.jit.optimize_for_inference(
                    torch.jit.trace(model, pictures[:1], check_trace=False)
                )
        n_seen += len(pictures)
        return current(pictures if current is model else pictures.contiguous())

    return run


def suited(family: str, device: str) -> SpeedUp:
    """Choose the speed-up for a family of networks on this machine."""
    # Other timm models are not frozen, since tracing is not right for every architecture.
    if device == "cpu" and family == "timm":
        return frozen
    if device != "cpu" or family != "siglip":
        return plain
    # AVX-512 multiplies as many floats at once as AVX2 does 16-bit integers.
    speed_ups = {"avx512bf16": in_bfloat16, "avx512f": in_float32, "avx2": in_int16}
    return next(
        (
            speed_up
            for cpu_feature, speed_up in speed_ups.items()
            if get_host_cpu_features().get(cpu_feature)
        ),
        plain,
    )

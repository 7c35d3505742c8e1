"""OpenVINO, the runtime that runs the named networks on a CPU."""

import sys
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import numpy as np

from nearsight._core.threads import thread_count

# OpenVINO's model converter reports each import to its makers. We do not need the converter, and
# OpenVINO imports without it. None in `sys.modules` makes an import fail.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
try:
    import openvino
    from openvino import opset13 as ops
finally:
    if sys.modules[_CONVERTER] is None:
        del sys.modules[_CONVERTER]

Node = Any
max_pool = openvino.opset1.max_pool  # Later versions also return the positions.


def constant(array: np.ndarray) -> Node:
    return ops.constant(np.ascontiguousarray(array), shared_memory=True)


def placeholder(shape: Sequence[int]) -> Node:
    """The input of a graph: a batch of any number of float32 arrays of this shape."""
    return ops.parameter([-1, *shape], np.float32)


def compile_graph(
    inputs: Node, outputs: Sequence[Node], allow_bfloat16: bool = False
) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Return a function from a batch to the values of `outputs`. Threads may share it."""
    core = openvino.Core()
    has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if allow_bfloat16 and has_bfloat16 else "f32",
        "INFERENCE_NUM_THREADS": thread_count(),
        "ENABLE_CPU_PINNING": False,  # Several processes would all be pinned to the same cores.
    }
    model = core.compile_model(openvino.Model(list(outputs), [inputs]), "CPU", settings)
    request, lock = model.create_infer_request(), Lock()

    def run(batch: np.ndarray) -> list[np.ndarray]:
        with lock:
            return list(request.infer([batch]).to_tuple())

    return run

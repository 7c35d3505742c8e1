"""Run SigLIP's towers with integer matrix products. Residual sums and norms stay in float32."""

from collections.abc import Callable
from typing import Any

import torch

from nearsight._core.threads import thread_count, thread_map
from nearsight.encoders import _int8, _int16

Step = Callable[[torch.Tensor], torch.Tensor]


def in_integers(tower: Any, is_fast: bool) -> Step:
    """Run a tower in 16-bit integers or, if `is_fast`, in 8-bit ones.

    Each of our threads takes a chunk of the batch through all layers. torch is limited to one
    thread meanwhile, so that the two thread pools do not compete.
    """
    run_chunk = torch.no_grad()(_tower(tower, _int8.Linear if is_fast else _int16.Linear))

    def run(inputs: torch.Tensor) -> torch.Tensor:
        previous_threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return torch.cat(thread_map(run_chunk, inputs.chunk(2 * thread_count())))
        finally:
            torch.set_num_threads(previous_threads)

    return run


def _block(layer: Any, kind: type) -> Step:
    def linear(*layers: Any, gelu: bool = False) -> Step:
        """Merge linear layers into one, whose output is their outputs concatenated."""
        weight = torch.cat([part.weight.detach() for part in layers])
        bias = torch.cat([part.bias.detach() for part in layers])
        run = kind(weight.numpy(), bias.numpy(), gelu)
        return lambda x: torch.from_numpy(run(x.flatten(0, 1).numpy())).unflatten(0, x.shape[:2])

    attention, n_heads = layer.self_attn, layer.self_attn.num_heads
    norm1, norm2 = layer.layer_norm1, layer.layer_norm2
    project_qkv, project_output = (
        linear(attention.q_proj, attention.k_proj, attention.v_proj),
        linear(attention.out_proj),
    )
    fc1, fc2 = linear(layer.mlp.fc1, gelu=True), linear(layer.mlp.fc2)

    def run(x: torch.Tensor) -> torch.Tensor:
        queries, keys, values = (
            project_qkv(norm1(x)).unflatten(2, (3, n_heads, -1)).permute(2, 0, 3, 1, 4)
        )
        attended = torch.nn.functional.scaled_dot_product_attention(queries, keys, values)
        x = x + project_output(attended.transpose(1, 2).flatten(2))
        return x.add_(fc2(fc1(norm2(x))))

    return run


def _tower(tower: Any, kind: type) -> Step:
    blocks = [_block(layer, kind) for layer in tower.encoder.layers]
    embed, head, reads_text = tower.embeddings, tower.head, hasattr(tower, "final_layer_norm")
    norm = tower.final_layer_norm if reads_text else tower.post_layernorm

    def run(inputs: torch.Tensor) -> torch.Tensor:
        x = embed(inputs).contiguous()
        for block in blocks:
            x = block(x)
        return head(norm(x[:, -1] if reads_text else x))

    return run

"""Run SigLIP's image and text towers with faster matrix products.

The weights are packed once, and the GELU is applied while a product is still in the CPU cache.
Residual sums and layer norms stay in float32.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from nearsight._core.threads import thread_count, thread_map
from nearsight.encoders import _int16

TYPICAL_BATCH_ROWS = 1536  # oneDNN packs the weights to suit this number of rows.

Step = Callable[[torch.Tensor], torch.Tensor]
# Builds a linear layer from its weight, its bias, and whether a GELU follows.
Product = Callable[[torch.Tensor, torch.Tensor, bool], Step]


def in_float32(tower: Any) -> Step:
    return _tower(tower, partial(_packed_product, torch.float32))


def in_bfloat16(tower: Any) -> Step:
    return _tower(tower, partial(_packed_product, torch.bfloat16))


def in_int16(tower: Any) -> Step:
    """Run a tower in 16-bit integers.

    Each of our threads takes a chunk of the batch through all layers. torch is limited to one
    thread meanwhile, so that the two thread pools do not compete.
    """
    run_chunk = torch.no_grad()(_tower(tower, _int16_product))

    def run(inputs: torch.Tensor) -> torch.Tensor:
        previous_threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return torch.cat(thread_map(run_chunk, inputs.chunk(2 * thread_count())))
        finally:
            torch.set_num_threads(previous_threads)

    return run


def _packed_product(
    dtype: torch.dtype, weight: torch.Tensor, bias: torch.Tensor, gelu: bool
) -> Step:
    packed, bias = (
        torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), TYPICAL_BATCH_ROWS),
        bias.to(dtype),
    )
    activation, variant = ("gelu", "tanh") if gelu else ("none", "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(
        x.to(dtype), packed, bias, activation, [], variant
    )


def _int16_product(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Step:
    linear = _int16.Linear(weight.numpy(), bias.numpy(), gelu)
    return lambda x: torch.from_numpy(linear(x.flatten(0, 1).numpy())).unflatten(0, x.shape[:2])


def _block(layer: Any, product: Product) -> Step:
    def linear(*layers: Any, gelu: bool = False) -> Step:
        """Merge linear layers into one, whose output is their outputs concatenated."""
        weight = torch.cat([part.weight.detach() for part in layers])
        return product(weight, torch.cat([part.bias.detach() for part in layers]), gelu)

    attention, n_heads = layer.self_attn, layer.self_attn.num_heads
    norm1, norm2, scale = layer.layer_norm1, layer.layer_norm2, attention.head_dim**-0.5
    project_qkv, project_output = (
        linear(attention.q_proj, attention.k_proj, attention.v_proj),
        linear(attention.out_proj),
    )
    fc1, fc2 = linear(layer.mlp.fc1, gelu=True), linear(layer.mlp.fc2)

    def run(x: torch.Tensor) -> torch.Tensor:
        queries, keys, values = (
            project_qkv(norm1(x)).unflatten(2, (3, n_heads, -1)).permute(2, 0, 3, 1, 4)
        )
        attended = (queries * scale @ keys.mT).softmax(-1) @ values
        x = x + project_output(attended.transpose(1, 2).flatten(2))
        return x.add_(fc2(fc1(norm2(x))))

    return run


def _tower(tower: Any, product: Product) -> Step:
    blocks = [_block(layer, product) for layer in tower.encoder.layers]
    embed, head, reads_text = tower.embeddings, tower.head, hasattr(tower, "final_layer_norm")
    norm = tower.final_layer_norm if reads_text else tower.post_layernorm

    def run(inputs: torch.Tensor) -> torch.Tensor:
        x = embed(inputs).contiguous()
        for block in blocks:
            x = block(x)
        return head(norm(x[:, -1] if reads_text else x))

    return run

"""SigLIP's towers with their matrix products in bfloat16. Sums of layers, and norms, stay float32.

The weights are packed for oneDNN once, and the GELU is applied while a product is still in cache.
"""

from collections.abc import Callable
from typing import Any

import torch

ROWS = 1536  # about those of a batch, which the packing is suited to

Step = Callable[[torch.Tensor], torch.Tensor]


def _linear(*layers: Any, gelu: bool = False) -> Step:
    """The outputs of several layers, side by side."""
    weight = torch.cat([own.weight.detach() for own in layers]).bfloat16()
    bias = torch.cat([own.bias.detach() for own in layers]).bfloat16()
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, ROWS)
    then, variant = ("gelu", "tanh") if gelu else ("none", "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.bfloat16(), packed, bias, then, [], variant)


def _block(layer: Any) -> Step:
    own, heads = layer.self_attn, layer.self_attn.num_heads
    first, second, scale = layer.layer_norm1, layer.layer_norm2, own.head_dim**-0.5
    split, join = _linear(own.q_proj, own.k_proj, own.v_proj), _linear(own.out_proj)
    widen, narrow = _linear(layer.mlp.fc1, gelu=True), _linear(layer.mlp.fc2)

    def run(x: torch.Tensor) -> torch.Tensor:
        queries, keys, values = split(first(x)).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        attended = (queries * scale @ keys.mT).softmax(-1) @ values
        x = x + join(attended.transpose(1, 2).flatten(2))
        return x.add_(narrow(widen(second(x))))

    return run


def fused(tower: Any) -> Step:
    blocks, embed, head = list(map(_block, tower.encoder.layers)), tower.embeddings, tower.head
    reads_text = hasattr(tower, "final_layer_norm")
    norm = tower.final_layer_norm if reads_text else tower.post_layernorm

    def run(inputs: torch.Tensor) -> torch.Tensor:
        x = embed(inputs).contiguous()
        for block in blocks:
            x = block(x)
        return head(norm(x[:, -1] if reads_text else x))

    return run

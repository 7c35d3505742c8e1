"""SigLIP's towers with faster matrix products. Sums of layers, and norms, stay float32.

The weights are packed once, and the GELU is applied while a product is still in cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from nearsight._core.threads import thread_count, thread_map
from nearsight.encoders import _int16

ROWS = 1536  # about those of a batch, which oneDNN's packing is suited to

Step = Callable[[torch.Tensor], torch.Tensor]
Product = Callable[[torch.Tensor, torch.Tensor, bool], Step]  # from weight, bias, and if GELU


def in_float32(tower: Any) -> Step:
    return _tower(tower, partial(_packed_product, torch.float32))


def in_bfloat16(tower: Any) -> Step:
    return _tower(tower, partial(_packed_product, torch.bfloat16))


def in_int16(tower: Any) -> Step:
    """Each of our threads takes a share of the batch through all layers, so torch's must rest."""
    run_share = torch.no_grad()(_tower(tower, _int16_product))

    def run(inputs: torch.Tensor) -> torch.Tensor:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return torch.cat(thread_map(run_share, inputs.chunk(2 * thread_count())))
        finally:
            torch.set_num_threads(usual)

    return run


def _packed_product(
    kind: torch.dtype, weight: torch.Tensor, bias: torch.Tensor, gelu: bool
) -> Step:
    packed, bias = torch.ops.mkldnn._reorder_linear_weight(weight.to(kind), ROWS), bias.to(kind)
    then, variant = ("gelu", "tanh") if gelu else ("none", "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.to(kind), packed, bias, then, [], variant)


def _int16_product(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Step:
    linear = _int16.Linear(weight.numpy(), bias.numpy(), gelu)
    return lambda x: torch.from_numpy(linear(x.flatten(0, 1).numpy())).unflatten(0, x.shape[:2])


def _block(layer: Any, product: Product) -> Step:
    def linear(*layers: Any, gelu: bool = False) -> Step:
        """The outputs of several layers, side by side."""
        weight = torch.cat([own.weight.detach() for own in layers])
        return product(weight, torch.cat([own.bias.detach() for own in layers]), gelu)

    own, heads = layer.self_attn, layer.self_attn.num_heads
    first, second, scale = layer.layer_norm1, layer.layer_norm2, own.head_dim**-0.5
    split, join = linear(own.q_proj, own.k_proj, own.v_proj), linear(own.out_proj)
    widen, narrow = linear(layer.mlp.fc1, gelu=True), linear(layer.mlp.fc2)

    def run(x: torch.Tensor) -> torch.Tensor:
        queries, keys, values = split(first(x)).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        attended = (queries * scale @ keys.mT).softmax(-1) @ values
        x = x + join(attended.transpose(1, 2).flatten(2))
        return x.add_(narrow(widen(second(x))))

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

"""The named networks as OpenVINO graphs, built straight from their published weights.

So a command starts without importing torch or transformers, and nothing has to be converted. The
tests compare each graph with its makers' code. Pictures come as (batch, 224, 224, 3).
"""

from itertools import count

import numpy as np

from nearsight.encoders._layers import FloatLayers
from nearsight.encoders._openvino import Node, constant, max_pool, ops
from nearsight.encoders._weights import VGG16_CONVOLUTIONS, Weights
from nearsight.encoders.catalogue import HEAD_SIZE, SIDE

_FC1 = "mlp.fc1.weight"
# A network's first layers stay in float32: rounding there costs the most accuracy. So do the small
# layers at its end, where it would gain no time.
_FLOAT = FloatLayers()


def vgg16(pictures: Node, weights: Weights, layers: FloatLayers) -> Node:
    """fc7, after its ReLU."""
    x = ops.transpose(pictures, [0, 3, 1, 2])
    for stage in VGG16_CONVOLUTIONS:
        for number in stage:
            kind = layers if number else _FLOAT
            x = ops.relu(kind.convolution(x, *weights.pair(f"features.{number}")))
        x = _max_pool(x, size=2, padding=0)
    x = ops.reshape(x, [0, 1, -1], True)
    for name in ("classifier.0", "classifier.3"):
        x = ops.relu(layers.linear(x, *weights.pair(name)))
    return ops.squeeze(x, [1])


def resnet(pictures: Node, weights: Weights, layers: FloatLayers) -> Node:
    """The mean of the last feature map."""

    def convolution(x: Node, name: str, norm: str, stride: int) -> Node:
        gain, shift = weights.pair(norm)  # The batch norm is folded into the convolution.
        gain = gain / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        weight = weights[f"{name}.weight"] * gain[:, None, None, None]
        kind = _FLOAT if name.startswith(("conv1", "layer1.0")) else layers
        return kind.convolution(x, weight, shift - gain * weights[f"{norm}.running_mean"], stride)

    x = ops.relu(convolution(ops.transpose(pictures, [0, 3, 1, 2]), "conv1", "bn1", 2))
    x = _max_pool(x, size=3, padding=1)
    depth = 3 if "layer1.0.conv3.weight" in weights else 2
    for stage in range(1, 5):
        for position, block in enumerate(_numbered(weights, f"layer{stage}", "conv1.weight")):
            stride, shortcut = 2 if stage > 1 and position == 0 else 1, x
            if f"{block}.downsample.0.weight" in weights:
                shortcut = convolution(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            for n in range(1, depth + 1):
                x = convolution(
                    x, f"{block}.conv{n}", f"{block}.bn{n}", stride if n == depth - 1 else 1
                )
                x = ops.relu(x + shortcut if n == depth else x)
    return ops.reduce_mean(x, [2, 3])


def dinov2(pictures: Node, weights: Weights, layers: FloatLayers) -> Node:
    """The class token."""
    x = _patches(pictures, *weights.pair("embeddings.patch_embeddings.projection"))
    positions = weights["embeddings.position_embeddings"]
    x = x + _resized_positions(
        positions[:, 1:], round(x.get_output_partial_shape(0)[1].get_length() ** 0.5)
    )
    x = ops.pad(x, [0, 1, 0], [0, 0, 0], "constant")
    first = np.zeros(
        (1, x.get_output_partial_shape(0)[1].get_length(), positions.shape[2]), np.float32
    )
    first[:, :1] = weights["embeddings.cls_token"] + positions[:, :1]
    x = x + constant(first)

    def scaled(name: str, scale: str) -> tuple[np.ndarray, np.ndarray]:
        (weight, bias), factors = weights.pair(name), weights[f"{scale}.lambda1"]
        return weight * factors[:, None], bias * factors

    for block in _numbered(weights, "encoder.layer", "norm1.weight"):
        names = [f"{block}.attention.attention.{part}" for part in ("query", "key", "value")]
        y = _self_attention(_norm(x, weights, f"{block}.norm1"), weights, names, layers)
        x = x + layers.linear(
            y, *scaled(f"{block}.attention.output.dense", f"{block}.layer_scale1")
        )
        y = layers.linear(_norm(x, weights, f"{block}.norm2"), *weights.pair(f"{block}.mlp.fc1"))
        y = ops.gelu(y, "erf")
        x = x + layers.linear(y, *scaled(f"{block}.mlp.fc2", f"{block}.layer_scale2"))
    return ops.gather(_norm(x, weights, "layernorm"), 0, 1)


def siglip(pictures: Node, weights: Weights, layers: FloatLayers) -> Node:
    """The picture tower. One learned query attends to all patches, and pools them."""
    x = _patches(pictures, *weights.pair("vision_model.embeddings.patch_embedding"))
    x = x + constant(weights["vision_model.embeddings.position_embedding.weight"])
    for number, block in enumerate(_numbered(weights, "vision_model.encoder.layers", _FC1)):
        x = _siglip_block(x, weights, block, layers if number else _FLOAT)
    x, head = _norm(x, weights, "vision_model.post_layernorm"), "vision_model.head"
    matrices = np.split(weights[f"{head}.attention.in_proj_weight"], 3)
    biases = np.split(weights[f"{head}.attention.in_proj_bias"], 3)
    query = constant(weights[f"{head}.probe"] @ matrices[0].T + biases[0])
    keys, values = (_FLOAT.linear(x, matrices[n], biases[n]) for n in (1, 2))
    x = _FLOAT.linear(_attention(query, keys, values), *weights.pair(f"{head}.attention.out_proj"))
    return ops.squeeze(x + _mlp(_norm(x, weights, f"{head}.layernorm"), weights, head, _FLOAT), [1])


def siglip_text(embeddings: Node, weights: Weights, layers: FloatLayers) -> Node:
    """The text tower, from the tokens' embeddings (batch, 64, d). It reads the last position."""
    x = embeddings + constant(weights["text_model.embeddings.position_embedding.weight"])
    *blocks, last_block = _numbered(weights, "text_model.encoder.layers", _FC1)
    for number, block in enumerate(blocks):
        x = _siglip_block(x, weights, block, layers if number else _FLOAT)
    x = _siglip_block(x, weights, last_block, layers, only_last=True)
    x = _norm(x, weights, "text_model.final_layer_norm")
    return ops.squeeze(_FLOAT.linear(x, *weights.pair("text_model.head")), [1])


def _siglip_block(
    x: Node, weights: Weights, block: str, layers: FloatLayers, only_last: bool = False
) -> Node:
    names = [f"{block}.self_attn.{part}_proj" for part in "qkv"]
    y = _self_attention(_norm(x, weights, f"{block}.layer_norm1"), weights, names, layers)
    if only_last:
        x, y, layers = ops.gather(x, [-1], 1), ops.gather(y, [-1], 1), _FLOAT
    x = x + layers.linear(y, *weights.pair(f"{block}.self_attn.out_proj"))
    return x + _mlp(_norm(x, weights, f"{block}.layer_norm2"), weights, block, layers)


def _mlp(x: Node, weights: Weights, block: str, layers: FloatLayers) -> Node:
    hidden = ops.gelu(layers.linear(x, *weights.pair(f"{block}.mlp.fc1")), "tanh")
    return layers.linear(hidden, *weights.pair(f"{block}.mlp.fc2"))


def _self_attention(x: Node, weights: Weights, names: list[str], layers: FloatLayers) -> Node:
    """`names` are the layers for the queries, keys and values. They run as one product."""
    weight, bias = (np.concatenate(parts) for parts in zip(*map(weights.pair, names), strict=True))
    return _attention(*ops.split(layers.linear(x, weight, bias), 2, 3).outputs())


def _attention(queries: Node, keys: Node, values: Node) -> Node:
    """Multi-head attention. All three are (batch, tokens, d)."""
    queries, keys, values = (
        ops.transpose(ops.reshape(part, [0, 0, -1, HEAD_SIZE], True), [0, 2, 1, 3])
        for part in (queries, keys, values)
    )
    scores = ops.matmul(queries, keys, False, True) * constant(
        np.full(1, HEAD_SIZE**-0.5, np.float32)
    )
    attended = ops.matmul(ops.softmax(scores, 3), values, False, False)
    return ops.reshape(ops.transpose(attended, [0, 2, 1, 3]), [0, 0, -1], True)


def _norm(x: Node, weights: Weights, name: str) -> Node:
    gain, shift = weights.pair(name)
    return ops.mvn(x, [2], True, 1e-6, "inside_sqrt") * constant(gain) + constant(shift)


def _patches(pictures: Node, weight: np.ndarray, bias: np.ndarray) -> Node:
    """Cut pictures into squares, and project each: (batch, squares, d)."""
    size = weight.shape[-1]
    n = SIDE // size
    rows = ops.transpose(ops.reshape(pictures, [0, n, size, n, 3 * size], True), [0, 1, 3, 2, 4])
    squares = ops.reshape(rows, [0, n * n, -1], True)
    return _FLOAT.linear(squares, weight.transpose(0, 2, 3, 1).reshape(len(weight), -1), bias)


def _resized_positions(positions: np.ndarray, side: int) -> Node:
    """DINOv2 learned its positions on a larger grid. They are resized as a picture would be."""
    n = round(positions.shape[1] ** 0.5)
    grid = constant(positions.reshape(1, n, n, -1).transpose(0, 3, 1, 2))
    resized = ops.interpolate(grid, np.array([side, side]), "cubic", "sizes", axes=np.array([2, 3]))
    return ops.transpose(ops.reshape(resized, [1, -1, side * side], False), [0, 2, 1])


def _max_pool(x: Node, size: int, padding: int) -> Node:
    return max_pool(x, [2, 2], [padding] * 2, [padding] * 2, [size] * 2)


def _numbered(weights: Weights, prefix: str, member: str) -> list[str]:
    """The names of the blocks `prefix.0`, `prefix.1` and so on that the weights have."""
    n_blocks = next(n for n in count() if f"{prefix}.{n}.{member}" not in weights)
    return [f"{prefix}.{n}" for n in range(n_blocks)]


GRAPHS = {"vgg16": vgg16, "timm": resnet, "dinov2": dinov2, "siglip": siglip}

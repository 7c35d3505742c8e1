"""SigLIP in plain NumPy, on weights that are mapped from their file.

A runtime takes a second to read and repack the weights, which is far longer than one picture or
query takes. Here nothing is prepared, so this is the quickest way to the first few answers.
"""

from collections.abc import Callable
from functools import partial
from itertools import count, takewhile

import numpy as np

from nearsight._core.threads import one_blas_thread, spans, thread_count, thread_map
from nearsight.encoders._weights import Weights, load_weights
from nearsight.encoders.catalogue import HEAD_SIZE, Network


def load(network: Network, tower: str) -> Callable[[np.ndarray], np.ndarray]:
    """The function takes preprocessed pictures or, for the tower "texts", tokens (n, 64)."""
    run = partial(_texts if tower == "texts" else _pictures, load_weights(network))

    def forward(batch: np.ndarray) -> np.ndarray:
        if len(batch) < thread_count():
            return run(batch)
        with one_blas_thread():
            return np.concatenate(thread_map(run, np.array_split(batch, thread_count())))

    return forward


def _pictures(weights: Weights, pictures: np.ndarray) -> np.ndarray:
    weight, bias = weights.pair("vision_model.embeddings.patch_embedding")
    size = weight.shape[-1]
    n = pictures.shape[1] // size
    patches = pictures.reshape(-1, n, size, n, size, 3).transpose(0, 1, 3, 5, 2, 4)
    x = _linear(patches.reshape(len(pictures), n * n, -1), weight.reshape(len(weight), -1), bias)
    x = _norm(_encoder(x, weights, "vision_model"), *weights.pair("vision_model.post_layernorm"))

    head = "vision_model.head"  # One learned query attends to all patches, and pools them.
    matrices = np.split(weights[f"{head}.attention.in_proj_weight"], 3)
    biases = np.split(weights[f"{head}.attention.in_proj_bias"], 3)
    pooled = _attention(*map(_linear, (weights[f"{head}.probe"], x, x), matrices, biases))
    x = _linear(pooled, *weights.pair(f"{head}.attention.out_proj"))
    return (x + _mlp(_norm(x, *weights.pair(f"{head}.layernorm")), weights, head))[:, 0]


def _texts(weights: Weights, tokens: np.ndarray) -> np.ndarray:
    x = weights["text_model.embeddings.token_embedding.weight"][tokens]
    x = _encoder(x, weights, "text_model", only_last=True)
    x = _norm(x, *weights.pair("text_model.final_layer_norm"))
    return _linear(x, *weights.pair("text_model.head"))[:, 0]


def _encoder(x: np.ndarray, weights: Weights, tower: str, only_last: bool = False) -> np.ndarray:
    """x is (batch, tokens, d). With `only_last`, only the last token's output is computed."""
    x = x + weights[f"{tower}.embeddings.position_embedding.weight"]
    names = (f"{tower}.encoder.layers.{number}" for number in count())
    blocks = list(takewhile(lambda block: f"{block}.mlp.fc1.weight" in weights, names))
    for block in blocks:
        y = _norm(x, *weights.pair(f"{block}.layer_norm1"))
        kept = slice(-1 if only_last and block == blocks[-1] else 0, None)
        projected = (
            _linear(part, *weights.pair(f"{block}.self_attn.{name}_proj"))
            for name, part in zip("qkv", (y[:, kept], y, y), strict=True)
        )
        y = _linear(_attention(*projected), *weights.pair(f"{block}.self_attn.out_proj"))
        x = x[:, kept] + y
        x += _mlp(_norm(x, *weights.pair(f"{block}.layer_norm2")), weights, block)
    return x


def _linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    product = x.reshape(-1, x.shape[-1]) @ weight.T
    product += bias
    return product.reshape(*x.shape[:-1], -1)


def _norm(x: np.ndarray, gain: np.ndarray, shift: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=-1, keepdims=True)
    x /= np.sqrt(np.vecdot(x, x)[..., None] / x.shape[-1] + 1e-6)
    x *= gain
    x += shift
    return x


def _attention(*inputs: np.ndarray) -> np.ndarray:
    queries, keys, values = (
        part.reshape(*part.shape[:2], -1, HEAD_SIZE).swapaxes(1, 2) for part in inputs
    )
    scores = queries * HEAD_SIZE**-0.5 @ keys.swapaxes(2, 3)
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(scores, out=scores)
    attended = (scores @ values / scores.sum(axis=-1, keepdims=True)).swapaxes(1, 2)
    return attended.reshape(*attended.shape[:2], -1)


def _mlp(x: np.ndarray, weights: Weights, block: str) -> np.ndarray:
    hidden = _linear(x, *weights.pair(f"{block}.mlp.fc1"))
    tokens = hidden.reshape(-1, hidden.shape[-1])
    for rows in (tokens[span] for span in spans(len(tokens), 16)):
        # The GELU with tanh, written as a sigmoid, on a few rows that stay in the cache.
        exponents = (rows * rows * -0.07135482 - 1.5957691) * rows
        rows /= 1 + np.exp(np.minimum(exponents, 80))
    return _linear(hidden, *weights.pair(f"{block}.mlp.fc2"))

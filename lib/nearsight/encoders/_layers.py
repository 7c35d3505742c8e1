"""The layers that hold nearly all of a network's arithmetic, in float32 and in 8-bit integers.

Eight bits are too few for a layer's input as it is, since a few channels are far larger than the
rest. So each channel is divided by a scale, and the weights are multiplied by that scale
(SmoothQuant, Xiao et al. 2023). The scales come from the range that each channel has on a few
calibration inputs. Then each token gets a scale of its own, and so does each row of the weights.
No scale depends on the other pictures in a batch.
"""

from collections.abc import Iterable

import numpy as np

from nearsight.encoders._openvino import Node, constant, ops

GELU_MINIMUM = -0.171
HEADROOM = 1.5  # for pictures whose activations are larger than those of calibration
TINY = 1e-20


class FloatLayers:
    def linear(self, x: Node, weight: np.ndarray, bias: np.ndarray) -> Node:
        """x (batch, tokens, n) and weight (m, n) -> (batch, tokens, m)."""
        return ops.matmul(x, constant(weight), False, True) + constant(bias[None, None])

    def convolution(self, x: Node, weight: np.ndarray, bias: np.ndarray, stride: int = 1) -> Node:
        """x (batch, n, height, width) and weight (m, n, k, k), padded by k // 2."""
        return _convolution(x, constant(weight), bias, stride)


class MeasuringLayers(FloatLayers):
    """`extremes` gets the least and the largest value of each input channel of each layer."""

    def __init__(self) -> None:
        self.extremes: list[Node] = []

    def linear(self, x: Node, weight: np.ndarray, bias: np.ndarray) -> Node:
        self._measure(x, [0, 1])
        return super().linear(x, weight, bias)

    def convolution(self, x: Node, weight: np.ndarray, bias: np.ndarray, stride: int = 1) -> Node:
        self._measure(x, [0, 2, 3])
        return super().convolution(x, weight, bias, stride)

    def _measure(self, x: Node, axes: list[int]) -> None:
        self.extremes += [ops.reduce_min(x, axes), ops.reduce_max(x, axes)]


class IntegerLayers(FloatLayers):
    """`extremes` are the values that `MeasuringLayers` gave for the same network."""

    def __init__(self, extremes: Iterable[np.ndarray]) -> None:
        self._extremes = iter(extremes)

    def linear(self, x: Node, weight: np.ndarray, bias: np.ndarray) -> Node:
        low, high = next(self._extremes), next(self._extremes)
        ranges = np.maximum(high, -low)
        # A channel that was quiet during calibration may be loud in another picture.
        scales = _smoothing(np.maximum(ranges, np.median(ranges[ranges > 0])), weight)
        if is_activation := low.min() >= GELU_MINIMUM:  # No level is then spent on negative values.
            shift = np.full_like(low, GELU_MINIMUM if low.min() < 0 else 0)
            x, bias = x - constant(shift), bias + weight @ shift
        x = x * constant(1 / scales)
        token_scales = ops.reduce_max(x if is_activation else ops.abs(x), [-1], keep_dims=True)
        token_scales = token_scales + constant(np.full(1, TINY, np.float32))
        x = _rounded(x / token_scales, 0 if is_activation else -128 / 127)
        product = ops.matmul(x, _rounded_rows(weight * scales), False, True)
        return product * token_scales + constant(bias[None, None])

    def convolution(self, x: Node, weight: np.ndarray, bias: np.ndarray, stride: int = 1) -> Node:
        """The input follows a ReLU. Its scale is fixed, so the layer before can round it."""
        _, high = next(self._extremes), next(self._extremes)
        ranges = np.maximum(high, high.max() / 4)
        scales = _smoothing(ranges, weight)
        scales = (scales * (ranges / scales).max() * HEADROOM)[None, :, None, None]
        x = _rounded(x * constant(1 / scales), 0)
        return _convolution(x, _rounded_rows(weight * scales), bias, stride)


def _convolution(x: Node, weight: Node, bias: np.ndarray, stride: int) -> Node:
    padding = [weight.shape[-1] // 2] * 2
    product = ops.convolution(x, weight, [stride] * 2, padding, padding, [1, 1])
    return product + constant(bias[None, :, None, None])


def _smoothing(ranges: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each input channel, √(its largest activation ÷ its largest weight)."""
    largest_weights = abs(weight).max(axis=(0, *range(2, weight.ndim)))
    return np.sqrt(ranges / np.maximum(largest_weights, 1e-5))


def _rounded(x: Node, low: float) -> Node:
    """Round to 256 levels from `low` to 1. OpenVINO then runs the next product in integers."""
    limits = [np.float32(low), np.float32(1)]
    return ops.fake_quantize(x, *limits, *limits, 256)


def _rounded_rows(weight: np.ndarray) -> Node:
    steps = abs(weight).max(axis=tuple(range(1, weight.ndim)), keepdims=True) / 127 + TINY
    return ops.convert(constant(np.rint(weight / steps).astype(np.int8)), "f32") * constant(steps)

"""Pretrained networks that turn pictures into features, and the cache behind them."""

from nearsight.encoders._encoder import Encoded, Encoder

__all__ = ["Encoded", "Encoder"]

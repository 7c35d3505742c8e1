"""Tone-map HDR pictures and frames (ITU-R BT.2100) to sRGB.

Without this they look grey and pale. Light is measured relative to the white of paper, which is
203 nits in PQ and a signal of 75% in HLG. Only the highlights are compressed.
"""

import numpy as np
from PIL import Image

PQ, HLG = 16, 18  # The H.273 numbers of the two HDR transfer functions.
KNEE = 0.8  # Light below this level is not compressed.
N_LEVELS = 4096

# From linear RGB in a wide gamut to linear sRGB, by the H.273 number of the gamut.
TO_SRGB = {
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    12: ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0983)),
}


def tone_map(picture: Image.Image, primaries: int, transfer: int) -> Image.Image:
    """Convert an RGB picture whose transfer function is `PQ` or `HLG` to sRGB."""
    light = _linear_light(np.linspace(0, 1, 256), transfer).astype(np.float32)[np.asarray(picture)]
    if primaries in TO_SRGB:
        light = light @ np.array(TO_SRGB[primaries], np.float32).T
    # All three channels are divided by the same number, so that the hue stays.
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(KNEE)
    excess = brightest - KNEE
    compressed = KNEE + (1 - KNEE) * excess / (excess + 1 - KNEE)
    light *= ((N_LEVELS - 1) * compressed / brightest)[..., None]
    levels = np.linspace(0, 1, N_LEVELS)
    srgb = np.where(levels < 0.0031308, 12.92 * levels, 1.055 * levels ** (1 / 2.4) - 0.055)
    table = (255 * srgb).round().astype(np.uint8)
    return Image.fromarray(table[light.clip(0).round().astype(np.uint16)])


def _linear_light(signal: np.ndarray, transfer: int) -> np.ndarray:
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        return 10_000 * ratio ** (1 / 0.1593017578) / 203
    upper_half = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, upper_half) / 0.265

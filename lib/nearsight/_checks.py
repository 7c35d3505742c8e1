"""Checks and limits that several parts share."""

from numbers import Integral

from nearsight._errors import NearsightError, choose

MAX_BITS = 65_536
MAX_CAPTION_LENGTH = 10_000  # characters


def check_count(value: int, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise NearsightError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def check_method(method: str) -> str:
    choose(dict.fromkeys(("paper", "best")), method, "method")
    return method


def check_bits(n_bits: int) -> int:
    if not isinstance(n_bits, Integral) or not 8 <= n_bits <= MAX_BITS or n_bits % 8:
        raise NearsightError(
            f"n_bits must be a multiple of 8 from 8 to {MAX_BITS:,}, not {n_bits!r}."
        )
    return int(n_bits)


def check_caption(caption: str) -> str:
    if not isinstance(caption, str):
        raise NearsightError(f"A caption must be text, not {caption!r}.")
    if len(caption) > MAX_CAPTION_LENGTH:
        raise NearsightError(
            f"A caption has {len(caption):,} characters; the limit is {MAX_CAPTION_LENGTH:,}."
        )
    return caption

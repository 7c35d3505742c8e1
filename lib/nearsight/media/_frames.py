"""Which frames stand for a clip (Du et al., section 3.1)."""

from fractions import Fraction

from nearsight._errors import NearsightError

MAX_FRAMES = 64

Frame = str | int


def check_frame(frame: Frame) -> str:
    """`first`, `middle`, or a number of evenly spaced frames. One such frame is the middle one."""
    name = str(frame).strip().lower()
    if name.isdecimal() and 1 <= int(name) <= MAX_FRAMES:
        return "middle" if int(name) == 1 else str(int(name))
    if name not in ("first", "middle"):
        raise NearsightError(
            f"The frame must be first, middle or a count from 1 to {MAX_FRAMES}, not {frame!r}."
        )
    return name


def moments(frame: Frame) -> list[Fraction]:
    """As shares of the running time. n frames are the middles of n equal parts."""
    name = check_frame(frame)
    if name == "first":
        return [Fraction(0)]
    count = 1 if name == "middle" else int(name)
    return [Fraction(2 * part + 1, 2 * count) for part in range(count)]

"""Draw a scene as a picture."""

import cmath
import math
import random

from PIL import Image, ImageColor, ImageDraw, ImageEnhance

from nearsight.datasets.demo.scenes import Scene, Thing

SIDE = 448  # Scenes are drawn at twice the final size, to get smooth edges.

HEX_COLOURS = {
    "red": "#d62f2f",
    "blue": "#2b5fd9",
    "yellow": "#f4d21f",
    "green": "#1f9440",
    "purple": "#8a3fc2",
    "orange": "#f28118",
}
BACKGROUNDS = {  # The colours of the sky, the middle distance, the ground and the clutter.
    "meadow": ("#a9d8f5", "#6fae58", "#8cc866", "#f5f0d0"),
    "beach": ("#bde6f7", "#2f94c4", "#eedca8", "#ffffff"),
    "snow": ("#c9d4df", "#dfe7ee", "#f6f9fc", "#9fb0c2"),
    "night": ("#121a3a", "#1c2544", "#2b3240", "#e8e8c8"),
    "desert": ("#f6d9a8", "#d39a58", "#e3b673", "#97683a"),
}

Outline = list[complex]


def _oval(centre: complex, width: float, height: float) -> Outline:
    angles = (step * math.tau / 24 for step in range(24))
    return [centre + complex(width * math.cos(angle), height * math.sin(angle)) for angle in angles]


def _box(corner: complex, opposite: complex) -> Outline:
    return [
        corner,
        complex(opposite.real, corner.imag),
        opposite,
        complex(corner.real, opposite.imag),
    ]


# Each shape is a list of (fill colour, outline), from back to front. A point is a complex number,
# with x to the right and y down. A fill of None stands for the colour of the thing itself.
SHAPES: dict[str, list[tuple[str | None, Outline]]] = {
    "ball": [(None, _oval(0, 0.85, 0.85)), ("white", _oval(0, 0.2, 0.85))],
    "kite": [
        ("#333333", [0.7j, 0.3 + 1j, 0.1 + 1.3j, 0.24 + 1j]),
        (None, [-1j, 0.65 - 0.35j, 0.75j, -0.65 - 0.35j]),
    ],
    "house": [
        (None, _box(-0.75 - 0.2j, 0.75 + 0.9j)),
        ("#5a3a2a", [-0.95 - 0.2j, -0.95j, 0.95 - 0.2j]),
        ("white", _box(-0.2 + 0.3j, 0.2 + 0.9j)),
    ],
    "tree": [("#5a3a2a", _box(-0.13, 0.13 + 1j)), (None, _oval(-0.3j, 0.72, 0.68))],
    "boat": [
        ("white", [-1j, 0.7 + 0.1j, 0.1j]),
        (None, [-1 + 0.2j, 1 + 0.2j, 0.6 + 0.75j, -0.7 + 0.75j]),
    ],
    "car": [
        (None, [-1 + 0.4j, -1 - 0.1j, -0.6 - 0.1j, -0.4 - 0.55j, 0.35 - 0.55j, 0.6, 1, 1 + 0.4j]),
        ("#222222", _oval(-0.55 + 0.42j, 0.24, 0.24)),
        ("#222222", _oval(0.55 + 0.42j, 0.24, 0.24)),
    ],
    "fish": [
        (None, [-0.4, -1 - 0.5j, -1 + 0.5j]),
        (None, _oval(0.2, 0.75, 0.48)),
        ("white", _oval(0.6 - 0.1j, 0.1, 0.1)),
    ],
    "star": [
        (None, [-1j * cmath.rect(0.42 if tip % 2 else 1, tip * math.pi / 5) for tip in range(10)])
    ],
}


def draw(scene: Scene) -> Image.Image:
    rng = random.Random(scene.seed)
    sky, distance, ground, clutter = BACKGROUNDS[scene.setting]
    picture = Image.new("RGB", (SIDE, SIDE), sky)
    canvas = ImageDraw.Draw(picture)

    def polygon(outline: Outline, fill: str | tuple[int, ...], edge: str | None = None) -> None:
        canvas.polygon([(SIDE * point.real, SIDE * point.imag) for point in outline], fill, edge)

    horizon = rng.uniform(0.25, 0.55)
    for paint, level in ((distance, horizon), (ground, horizon + rng.uniform(0.1, 0.25))):
        ridge = [complex(step / 6, level + rng.uniform(-0.03, 0.03)) for step in range(7)]
        polygon([*ridge, 1 + 1j, 1j], paint)
    for _ in range(rng.randrange(40)):
        size = rng.uniform(0.004, 0.014)
        polygon(_oval(complex(rng.random(), rng.random()), size, size), clutter)

    things: list[Thing] = [thing for thing in (scene.companion, *scene.subjects) if thing]
    for thing in things:
        colour = tuple(
            level + rng.randint(-20, 20) for level in ImageColor.getrgb(HEX_COLOURS[thing.colour])
        )
        pose, centre = cmath.rect(thing.radius, thing.tilt), complex(thing.x, thing.y)
        for fill, outline in SHAPES[thing.kind]:
            polygon([centre + pose * point for point in outline], fill or colour, "#222222")
    return ImageEnhance.Brightness(picture.reduce(2)).enhance(rng.uniform(0.8, 1.1))

"""Invent a scene: one to three things of the same kind, often one other thing, and a setting."""

import random
from dataclasses import dataclass, replace

KINDS = ("ball", "kite", "house", "tree", "boat", "car", "fish", "star")
COLOURS = ("red", "blue", "yellow", "green", "purple", "orange")
MOTIONS = {"left": -1, "right": 1, "up": -1j, "down": 1j}
SETTINGS = ("meadow", "beach", "snow", "night", "desert")


@dataclass(frozen=True)
class Thing:
    """An object in a scene. Positions and sizes are fractions of the picture's side."""

    kind: str
    colour: str
    x: float
    y: float
    radius: float
    tilt: float


@dataclass(frozen=True)
class Scene:
    setting: str
    subjects: tuple[Thing, ...]
    companion: Thing | None
    seed: int  # The seed for what captions never mention: light, horizon and clutter.

    @property
    def concepts(self) -> list[str]:
        """The scene's labels: every kind of thing in it, and the setting."""
        things = (*self.subjects, self.companion)
        return sorted({thing.kind for thing in things if thing} | {self.setting})


def invent(rng: random.Random) -> Scene:
    kind, other_kind = rng.sample(KINDS, 2)
    colour, count = rng.choice(COLOURS), rng.choice((1, 1, 1, 2, 2, 3))
    places = rng.sample([(0.28, 0.3), (0.72, 0.32), (0.3, 0.7), (0.7, 0.7)], 4)
    radius = rng.uniform(0.13, 0.26 if count == 1 else 0.18)

    def place(kind: str, colour: str, radius: float) -> Thing:
        x, y = (centre + rng.uniform(-0.06, 0.06) for centre in places.pop())
        return Thing(kind, colour, x, y, radius * rng.uniform(0.9, 1.1), rng.gauss(0, 0.2))

    subjects = tuple(place(kind, colour, radius) for _ in range(count))
    companion = place(other_kind, rng.choice(COLOURS), 0.11) if rng.random() < 0.5 else None
    return Scene(rng.choice(SETTINGS), subjects, companion, rng.getrandbits(32))


def moved(scene: Scene, motion: str, time: float) -> Scene:
    """Return the scene at a time from 0 to 1. At 0.5, the subjects are in their original places."""
    shift = MOTIONS[motion] * 0.6 * (time - 0.5)
    subjects = tuple(
        replace(
            thing,
            x=thing.x + shift.real,
            y=thing.y + shift.imag,
            tilt=thing.tilt + 0.4 * (time - 0.5),
        )
        for thing in scene.subjects
    )
    return replace(scene, subjects=subjects)

"""Write captions and tags for a scene.

Like real captions, they vary their words, leave things out and contain mistakes.
"""

import random

from nearsight.datasets.demo.scenes import COLOURS, Scene

NOUNS = {
    "ball": ("ball", "ball", "striped ball"),
    "kite": ("kite", "kite", "paper kite"),
    "house": ("house", "cottage", "hut"),
    "tree": ("tree", "tree", "round tree"),
    "boat": ("boat", "sailing boat", "yacht"),
    "car": ("car", "toy car", "vehicle"),
    "fish": ("fish", "fish", "toy fish"),
    "star": ("star", "star", "star shape"),
}
PLACES = {
    "meadow": ("in a meadow", "on the grass", "in a green field", "on a grassy hill"),
    "beach": ("on the beach", "by the sea", "at the seaside", "near the water"),
    "snow": ("in the snow", "on a winter day", "in a snowy field", "on the ice"),
    "night": ("at night", "in the dark", "under the night sky", "on a dark evening"),
    "desert": ("in the desert", "among the dunes", "on dry sand", "in a sandy landscape"),
}
NUMBERS = {1: ("a", "a", "one"), 2: ("two", "two", "a pair of"), 3: ("three", "several", "some")}
OPENINGS = ("", "", "", "", "a drawing of", "a picture showing", "we can see", "a cartoon with")
CLIP_OPENINGS = ("", "", "", "a clip of", "an animation of", "a video shows")
ACTIONS = {
    "left": ("moving left", "sliding to the left", "drifting by", "moving across the screen"),
    "right": ("moving right", "sliding to the right", "drifting by", "moving across the screen"),
    "up": ("rising", "floating up", "moving upwards"),
    "down": ("falling", "sinking down", "moving downwards"),
}
IRRELEVANT_TAGS = ("art", "cute", "favourite", "holiday", "mine", "old", "sketch", "sunday", "wow")
CONNECTORS = ("and", "next to", "near", "with")


def describe(scene: Scene, rng: random.Random, motion: str = "") -> str:
    def sometimes(probability: float, words: str) -> str:
        return words if rng.random() < probability else ""

    subject, count = scene.subjects[0], len(scene.subjects)
    noun = rng.choice(NOUNS[subject.kind])
    parts = [
        rng.choice(CLIP_OPENINGS if motion else OPENINGS),
        rng.choice(NUMBERS[count]),
        sometimes(
            0.3, rng.choice(("big", "large") if subject.radius > 0.18 else ("small", "little"))
        ),
        sometimes(0.75, subject.colour if rng.random() < 0.93 else rng.choice(COLOURS)),
        noun if count == 1 or subject.kind == "fish" else f"{noun}s",
    ]
    if motion:
        parts.append(sometimes(0.9, rng.choice(ACTIONS[motion])))
    if companion := scene.companion:
        colour, noun = sometimes(0.5, companion.colour), rng.choice(NOUNS[companion.kind])
        parts.append(sometimes(0.5, f"{rng.choice(CONNECTORS)} a {colour} {noun}"))
    parts.append(sometimes(0.8, rng.choice(PLACES[scene.setting])))
    sentence = " ".join(["", *" ".join(parts).split()]).replace(" a orange", " an orange")
    return f"{sentence.strip().capitalize()}."


def tags(scene: Scene, rng: random.Random) -> list[str]:
    """Return tags like Flickr's: often none, usually incomplete, and many of them irrelevant."""
    if rng.random() < 0.15:
        return []
    words = [rng.choice(NOUNS.get(name) or PLACES[name]).split()[-1] for name in scene.concepts]
    relevant = [word for word in (*words, scene.subjects[0].colour) if rng.random() < 0.5]
    return relevant + rng.sample((*IRRELEVANT_TAGS, *NOUNS), rng.randrange(4))

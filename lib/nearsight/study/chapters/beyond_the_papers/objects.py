"""CHAIR (Rohrbach et al. 2018): the share of captions that name a COCO category the photo lacks.

A photo has a category if it is annotated with it, or if one of its own captions names it. The
other words for each category are our own list, so the figures differ from published ones.
"""

import re
from collections.abc import Sequence

import numpy as np

from nearsight.captioning.words import plain_words
from nearsight.datasets import Item

OTHER_WORDS = {
    "person": "man men woman women boy girl child children kid people guy lady player skier surfer "
    "snowboarder skateboarder batter catcher baby toddler rider",
    "bicycle": "bike",
    "motorcycle": "motorbike scooter motor_bike dirt_bike",
    "airplane": "plane jet jetliner airliner aircraft",
    "car": "taxi suv",
    "train": "locomotive",
    "boat": "ship sailboat canoe",
    "bird": "duck goose geese parrot seagull pigeon",
    "cat": "kitten",
    "dog": "puppy puppies",
    "cow": "cattle bull calf",
    "sheep": "lamb",
    "fire hydrant": "hydrant",
    "traffic light": "stop_light stoplight traffic_signal",
    "suitcase": "luggage",
    "handbag": "purse",
    "skis": "ski",
    "sports ball": "ball",
    "baseball bat": "bat",
    "tennis racket": "racket racquet",
    "skateboard": "skate_board",
    "surfboard": "surf_board",
    "cup": "mug",
    "knife": "knives",
    "donut": "doughnut",
    "hot dog": "hotdog",
    "cake": "cupcake",
    "couch": "sofa",
    "dining table": "table desk",
    "tv": "television monitor",
    "cell phone": "phone cellphone smartphone",
    "refrigerator": "fridge",
    "oven": "stove",
    "teddy bear": "stuffed_animal stuffed_bear",
}
MIN_SHARED_CATEGORIES = 20


def has_coco_categories(items: Sequence[Item]) -> bool:
    labels = {label for item in items for label in item.labels}
    return len(labels & OTHER_WORDS.keys()) >= MIN_SHARED_CATEGORIES


def names_an_absent_object(captions: Sequence[str], items: Sequence[Item]) -> np.ndarray:
    """For each item, whether its caption does."""
    categories = {
        word.replace("_", " "): label
        for label in sorted({label for item in items for label in item.labels})
        for word in [label, *OTHER_WORDS.get(label, "").split()]
    }
    longest_first = sorted(categories, key=len, reverse=True)  # A hot dog is no dog.
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, longest_first))})(?:e?s)?\b")

    def named(*texts: str) -> set[str]:
        return {categories[word] for text in texts for word in pattern.findall(plain_words(text))}

    return np.array(
        [
            bool(named(caption) - named(*item.captions) - set(item.labels))
            for caption, item in zip(captions, items, strict=True)
        ]
    )

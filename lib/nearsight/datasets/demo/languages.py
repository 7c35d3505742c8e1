"""Scenes and search topics in English, German and French."""

import random

from nearsight.datasets.demo.describing import describe
from nearsight.datasets.demo.scenes import KINDS, SETTINGS, Scene

WORDS = {  # English, German, French; a topic takes the first of the alternatives
    "ball": ("ball", "Ball|Kugel", "balle|ballon"),
    "kite": ("kite", "Drachen|Papierdrachen", "cerf-volant"),
    "house": ("house", "Haus|Hütte", "maison|cabane"),
    "tree": ("tree", "Baum|Laubbaum", "arbre"),
    "boat": ("boat", "Boot|Segelboot", "bateau|voilier"),
    "car": ("car", "Auto|Wagen", "voiture|véhicule"),
    "fish": ("fish", "Fisch", "poisson"),
    "star": ("star", "Stern", "étoile"),
    "meadow": ("in a meadow", "auf einer Wiese|im Gras", "dans un pré|sur l'herbe"),
    "beach": ("on the beach", "am Strand|am Meer", "sur la plage|au bord de la mer"),
    "snow": ("in the snow", "im Schnee|im Winter", "dans la neige|en hiver"),
    "night": ("at night", "in der Nacht|im Dunkeln", "la nuit|dans le noir"),
    "desert": ("in the desert", "in der Wüste|im Sand", "dans le désert|sur le sable"),
}
LANGUAGES = ("en", "de", "fr")


def texts(scene: Scene, rng: random.Random) -> dict[str, str]:
    """In some of the languages, or none."""
    described = {"en": describe(scene, rng)}
    for column, joint in ((1, "und"), (2, "et")):
        subject, place, *other = (
            rng.choice(WORDS[name][column].split("|"))
            for name in (
                scene.subjects[0].kind,
                scene.setting,
                *([scene.companion.kind] if scene.companion else []),
            )
        )
        parts = [subject, *([joint, *other] if other and rng.random() < 0.5 else [])]
        described[LANGUAGES[column]] = " ".join(parts + [place] * (rng.random() < 0.7))
    return {language: text for language, text in described.items() if rng.random() < 0.5}


def topics() -> list[tuple[set[str], dict[str, str]]]:
    """The labels that make a scene relevant, and the query."""
    pairs = [(kind, SETTINGS[(n + turn) % 5]) for n, kind in enumerate(KINDS) for turn in (0, 2)]
    return [
        (
            set(pair),
            {
                language: " ".join(WORDS[name][column].partition("|")[0] for name in pair)
                for column, language in enumerate(LANGUAGES)
            },
        )
        for pair in pairs
    ]

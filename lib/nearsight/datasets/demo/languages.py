"""Scenes and search topics in English, German and French."""

import random

from nearsight.datasets.demo.describing import describe
from nearsight.datasets.demo.scenes import KINDS, SETTINGS, Scene

# The columns are English, German and French. `|` separates synonyms, and a topic uses the first.
WORDS = {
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
    """Describe a scene in a random subset of the languages, which may be empty."""
    descriptions = {"en": describe(scene, rng)}
    for column, conjunction in ((1, "und"), (2, "et")):
        subject, place, *companion = (
            rng.choice(WORDS[name][column].split("|"))
            for name in (
                scene.subjects[0].kind,
                scene.setting,
                *([scene.companion.kind] if scene.companion else []),
            )
        )
        parts = [subject, *([conjunction, *companion] if companion and rng.random() < 0.5 else [])]
        descriptions[LANGUAGES[column]] = " ".join(parts + [place] * (rng.random() < 0.7))
    return {language: text for language, text in descriptions.items() if rng.random() < 0.5}


def topics() -> list[tuple[set[str], dict[str, str]]]:
    """Return, for each topic, the labels that make a scene relevant and the query by language."""
    pairs = [
        (kind, SETTINGS[(n + offset) % 5]) for n, kind in enumerate(KINDS) for offset in (0, 2)
    ]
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

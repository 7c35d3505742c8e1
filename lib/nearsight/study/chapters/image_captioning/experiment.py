"""Captioning photos with each method (Du et al., section 4.4): tune k and m, then test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nearsight._core.progress import progress
from nearsight.metrics import CaptionScorer
from nearsight.study.experiments import (
    HASHERS,
    NN,
    SUPERVISED_NN,
    Method,
    outcome_of,
    predict,
    predict_grid,
)
from nearsight.study.report.claims import AS_GOOD, Claim, judge
from nearsight.study.report.gallery import Row, picture_of, strip
from nearsight.study.report.outcome import Outcome, scores_caption
from nearsight.study.runner.profiles import Profile
from nearsight.study.splits import Splits

HOLDS, COLLAPSES = 0.9, 0.8  # shares of its long codes' CIDEr that a hasher keeps with short ones


def methods(profile: Profile) -> list[Method]:
    lengths = (profile.long_bits, profile.short_bits)
    return [NN, SUPERVISED_NN, *(Method(name, bits) for bits in lengths for name in HASHERS)]


def sweep(photos: Splits, profile: Profile, seed: int) -> pd.DataFrame:
    """Every method's scores on the tuning split, for every k and m."""
    settings, runs = [], []
    for method in methods(profile):
        grid = predict_grid(method, photos.train, photos.tune, seed, profile.ks, profile.ms)
        for (k, m), captions in grid.items():
            settings.append({"method": str(method), "k": k, "m": m})
            runs.append(captions)
    scores = CaptionScorer(photos.tune.references).score_many(runs)
    return pd.DataFrame(
        setting | run.overall for setting, run in zip(settings, scores, strict=True)
    )


def best_setting(tuning: pd.DataFrame) -> tuple[int, int]:
    best = tuning.loc[tuning["CIDEr"].idxmax()]
    return int(best["k"]), int(best["m"])


def evaluate(
    photos: Splits, profile: Profile, tuning: pd.DataFrame, seeds: Sequence[int]
) -> dict[str, Outcome]:
    """The baselines, and each method at the k and m of its best tuning CIDEr."""
    scorer = CaptionScorer(photos.test.references)
    outcomes = {}
    with progress(len(methods(profile)), "Testing", "methods") as bar:
        for method in methods(profile):
            k, m = best_setting(tuning[tuning["method"] == str(method)])
            runs = [
                predict(method, photos.train, photos.test, seed, k, m)
                for seed in (seeds[:1] if method == NN else seeds)
            ]
            outcomes[str(method)] = outcome_of(runs, scorer)
            bar.update()
    return _baselines(photos, outcomes[str(NN)], scorer, seeds) | outcomes | _human(photos)


def _baselines(
    photos: Splits, exact: Outcome, scorer: CaptionScorer, seeds: Sequence[int]
) -> dict[str, Outcome]:
    assert exact.neighbours is not None
    stored, closest = photos.train.references, exact.neighbours[:, 0]
    random, nearby = [], []
    for rng in map(np.random.default_rng, seeds):
        anywhere = rng.integers(len(stored), size=len(photos.test))
        random.append([stored[i][rng.integers(len(stored[i]))] for i in anywhere])
        nearby.append([stored[i][rng.integers(len(stored[i]))] for i in closest])
    return {
        "Random caption": Outcome(scorer.score_many(random), random[0]),
        "Nearest photo's caption": Outcome(scorer.score_many(nearby), nearby[0]),
    }


def _human(photos: Splits) -> dict[str, Outcome]:
    """Each reference in turn against the others, since the first is often the longest."""
    references = [captions for captions in photos.test.references if len(captions) > 1]
    if len(references) < 2:
        return {}
    scores = [
        CaptionScorer(captions[:turn] + captions[turn + 1 :] for captions in references).score(
            [captions[turn] for captions in references]
        )
        for turn in range(min(5, *map(len, references)))
    ]
    return {"Held-out reference": Outcome(scores, [captions[0] for captions in references])}


def score_table(outcomes: dict[str, Outcome]) -> pd.DataFrame:
    """Table 3."""
    table = pd.DataFrame({"method": name} | outcome.row() for name, outcome in outcomes.items())
    return table.astype({"k": "Int64", "m": "Int64"})


def table_caption(photos: Splits, seeds: Sequence[int]) -> str:
    sizes = f"{len(photos.test):,} test pictures against a corpus of {len(photos.train):,}"
    return scores_caption(f"{photos.name}: {sizes} (the paper's Table 3).", len(seeds))


def examples(photos: Splits, outcome: Outcome, cases: np.ndarray) -> list[Row]:
    """Test pictures with their caption, a reference and their nearest neighbours."""
    assert outcome.neighbours is not None
    return [
        Row(
            picture_of(photos.test.items[case]),
            {
                "Chosen": outcome.captions[case],
                "Reference": photos.test.references[case][0],
                "CIDEr": f"{outcome.scores[0].cider[case]:.2f}",
            },
            {"Nearest": strip([photos.train.items[i] for i in outcome.neighbours[case, :5]])},
        )
        for case in cases
    ]


def claims(dataset: str, outcomes: dict[str, Outcome], profile: Profile) -> list[Claim]:
    def compare(text: str, first: Method, second: Method, **bounds: float) -> Claim:
        ciders = (outcomes[str(method)].cider for method in (first, second))
        return judge(text, dataset, f"CIDEr, {first} ÷ {second}", *ciders, **bounds)

    lsh, itq, sdh = (Method(name, profile.long_bits) for name in HASHERS)
    short = profile.short_bits
    return [
        *(
            compare(f"{method.family} is as good as NN", method, NN, above=AS_GOOD)
            for method in (lsh, itq, sdh)
        ),
        compare("SDH beats ITQ", sdh, itq, above=1),
        compare("ITQ beats LSH", itq, lsh, above=1),
        compare(f"At {short} bits SDH holds", Method("SDH", short), sdh, above=HOLDS),
        compare(f"At {short} bits LSH collapses", Method("LSH", short), lsh, below=COLLAPSES),
        compare("Our control: labels help without hashing", SUPERVISED_NN, NN, above=1),
        compare("Our control: SDH is as good as NN with labels", sdh, SUPERVISED_NN, above=AS_GOOD),
    ]


def finding(dataset: str, outcomes: dict[str, Outcome], bits: int) -> str:
    cider = {name: f"{outcome.cider.mean():.3f}" for name, outcome in outcomes.items()}
    return (
        f"On the {len(outcomes['NN'].captions):,} test pictures of {dataset}, exact search scores "
        f"CIDEr {cider['NN']}. At {bits} bits LSH scores {cider[f'LSH-{bits}']}, ITQ "
        f"{cider[f'ITQ-{bits}']} and SDH {cider[f'SDH-{bits}']}; exact search with SDH's labels "
        f"scores {cider['Supervised NN']}."
    )

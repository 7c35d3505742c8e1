"""Consensus against pycocoevalcap's BLEU on each pair."""

import math
import random
import time
from collections.abc import Iterator, Sequence

from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

from nearsight.captioning import consensus
from nearsight.captioning.words import plain_words
from nearsight.datasets.demo.describing import describe
from nearsight.datasets.demo.scenes import invent
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import race


def generated_captions(n: int, seed: int = 0) -> list[str]:
    """The demo's vocabulary is small, so these share many n-grams: the slow case for our index."""
    rng = random.Random(seed)
    return [describe(invent(rng), rng) for _ in range(n)]


def consensus_by_pairs(captions: Sequence[str], m: int) -> int:
    """The paper's rule on pycocoevalcap's n-gram counts, with each reference prepared only once."""
    texts = [plain_words(caption) for caption in captions]
    references = [cook_refs([text]) for text in texts]

    def bleu(text: str, reference: object) -> float:
        counts = cook_test(text, reference, eff="closest")
        matches, ngrams = counts["correct"], counts["guess"]
        smoothed = math.prod((matches[n] + (n > 0)) / (ngrams[n] + (n > 0)) for n in range(4))
        return math.exp(min(0, 1 - counts["reflen"] / counts["testlen"])) * smoothed**0.25

    sums = [
        sum(sorted(bleu(text, other) for j, other in enumerate(references) if j != i)[-m:])
        for i, text in enumerate(texts)
    ]
    return sums.index(max(sums))


def consensus_speed(n: int = 450, m: int = 50, rounds: int = 3) -> Iterator[Measurement]:
    captions = generated_captions(n)
    ours, theirs, agrees = [], [], True
    for _ in range(rounds):  # the peer takes seconds and needs no warming up
        start = time.perf_counter()
        winner = consensus_by_pairs(captions, m)
        theirs.append(time.perf_counter() - start)
        ours.append(race({"ours": lambda: consensus(captions, m)}, 1, least=0.3)["ours"][0])
        agrees &= winner == consensus(captions, m)
    case = f"Consensus of {n} captions, from raw text"
    yield Measurement.of(case, "pycocoevalcap's BLEU on each pair", "ms", ours, theirs, agrees)

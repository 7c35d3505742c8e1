"""Texts as the tokens that SigLIP's text tower reads."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from nearsight.encoders._weights import published_file
from nearsight.encoders.catalogue import N_TOKENS, Network


def tokenize(network: Network, texts: Sequence[str]) -> np.ndarray:
    return np.array([encoding.ids for encoding in _tokenizer(network).encode_batch(list(texts))])


@cache
def _tokenizer(network: Network) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(published_file(network, "tokenizer.json")))
    tokenizer.enable_truncation(N_TOKENS)
    # SigLIP was trained on fully padded texts and reads its output from the last position. The
    # first SigLIP pads with its end token.
    padding = tokenizer.token_to_id("<pad>" if "siglip2" in network.source else "</s>")
    tokenizer.enable_padding(length=N_TOKENS, pad_id=padding)
    return tokenizer

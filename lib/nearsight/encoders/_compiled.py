"""Compile a named network with OpenVINO, in float32 or, after calibration, in 8-bit integers."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from nearsight._storage.cache import cached
from nearsight.encoders._graphs import GRAPHS, siglip_text
from nearsight.encoders._layers import FloatLayers, IntegerLayers, MeasuringLayers
from nearsight.encoders._openvino import Node, compile_graph, placeholder
from nearsight.encoders._tokens import tokenize
from nearsight.encoders._weights import load_weights
from nearsight.encoders.catalogue import N_TOKENS, SIDE, Network
from nearsight.media.files import content_id

# These come with our dependencies. So a picture's features never depend on a user's other pictures.
CALIBRATION_PHOTOS = {
    "skimage": [
        *("data/astronaut.png", "data/camera.png", "data/chelsea.png", "data/coffee.png"),
        *("data/motorcycle_left.png", "data/rocket.jpg"),
    ],
    "sklearn": ["datasets/images/china.jpg", "datasets/images/flower.jpg"],
}
CALIBRATION_TEXTS = (
    "harbour",
    "a photo of a sunset",
    "two children are flying a kite on a windy beach .",
    "an old man in a green coat reads a newspaper on a bench, while pigeons walk around his feet",
    "a plate with rice, beans and grilled fish on a wooden table.",
    "ein roter zug fährt über eine brücke",
    "trois femmes dansent dans la rue",
    "someone explains how to repair a bicycle in 5 steps",
)


def compile_network(
    network: Network, weights: Path | None, tower: str, in_integers: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """The function takes preprocessed pictures or, for the tower "texts", tokens (n, 64)."""
    layers = FloatLayers()
    if in_integers:
        extremes = _calibrate(network, weights, content_id(weights) if weights else None, tower)
        layers = IntegerLayers(extremes.values())
    inputs, output = _graph(network, weights, tower, layers)
    # bfloat16 keeps SigLIP's cosine at 0.9999, but would change what `--method paper` gives.
    run = compile_graph(inputs, [output], network.family == "siglip")
    prepare = _token_embeddings(network).__getitem__ if tower == "texts" else np.asarray
    return lambda batch: run(prepare(batch))[0]


def _token_embeddings(network: Network) -> np.ndarray:
    """It stays out of the graph, which would copy it: SigLIP 2's has 0.8 GB."""
    return load_weights(network)["text_model.embeddings.token_embedding.weight"]


def _graph(
    network: Network, weights: Path | None, tower: str, layers: FloatLayers
) -> tuple[Node, Node]:
    arrays = load_weights(network, weights)
    if tower == "texts":
        inputs = placeholder([N_TOKENS, network.n_features])
        return inputs, siglip_text(inputs, arrays, layers)
    inputs = placeholder([SIDE, SIDE, 3])
    return inputs, GRAPHS[network.family](inputs, arrays, layers)


@cached
def _calibrate(
    network: Network, weights: Path | None, weights_id: str | None, tower: str
) -> dict[str, np.ndarray]:
    """`weights_id` is there for the cache's key."""
    layers = MeasuringLayers()
    inputs, _ = _graph(network, weights, tower, layers)
    if tower == "texts":
        batch = _token_embeddings(network)[tokenize(network, CALIBRATION_TEXTS)]
    else:
        batch = np.stack([network.prepare(photo) for photo in _calibration_photos()])
    extremes = compile_graph(inputs, layers.extremes)(batch)
    return {f"extreme-{number}": values for number, values in enumerate(extremes)}


def _calibration_photos() -> list[Image.Image]:
    photos = []
    for package, names in CALIBRATION_PHOTOS.items():
        specification = find_spec(package)
        assert specification and specification.origin
        for name in names:
            with Image.open(Path(specification.origin).parent / name) as photo:
                photos.append(photo.convert("RGB"))
    return photos

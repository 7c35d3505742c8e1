"""Ways to encode faster, each against the plain network. Features must keep a cosine of 0.998."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from nearsight._core.arrays import unit_length
from nearsight._core.threads import thread_count, thread_map
from nearsight.encoders.catalogue import BATCH_SIZES, DECODED_SIDE, NETWORKS, Network
from nearsight.media.pictures import MAX_PIXELS, load_reduced
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import race

Forward = Callable[[np.ndarray], np.ndarray]
MIN_COSINE, PHONE = 0.998, (4032, 3024)


def encoding(
    pictures: Sequence[Any], names: Sequence[str] = ("resnet50", "siglip"), rounds: int = 3
) -> Iterator[Measurement]:
    from nearsight.encoders import networks, speed

    photos = [Image.fromarray(np.asarray(picture)) for picture in pictures[: BATCH_SIZES["cpu"]]]
    for name in names:
        network, options = NETWORKS[name], dict[str, Any]()
        load, batch = partial(networks.load, network, None, "cpu"), _prepared(network, photos)
        if network.family == "timm":
            options["frozen for oneDNN (shipped)"] = partial(speed.frozen, after=0)
        else:
            options["int8"] = _in_int8
        if speed.has_bfloat16():
            options["bfloat16"] = _autocast
        if network.family == "siglip":
            shipped = speed.suited(network.family, "cpu")
            options[f"fused {shipped.__name__.replace('_', ' ')} (shipped)"] = shipped
        if find_spec("onnxruntime") and find_spec("onnx"):
            options["ONNX Runtime"] = partial(_in_onnx_runtime, batch)
        plain = load(speed.plain)
        for option, speed_up in options.items():
            functions = partial(load(speed_up), batch), partial(plain, batch)
            yield _compare(f"{name}, {option}", "torch in float32", *functions, len(batch), rounds)
        yield _decoding(
            name,
            photos,
            load(partial(speed.frozen, after=0) if network.family == "timm" else None),
            rounds,
        )


def _prepared(network: Network, photos: Sequence[Image.Image]) -> np.ndarray:
    return np.stack([network.prepare(photo) for photo in photos])


def _compare(
    case: str, peer: str, ours: Callable[[], Any], theirs: Callable[[], Any], n: int, rounds: int
) -> Measurement:
    """An option that is not shipped is only reported, so it cannot fail the benchmark."""
    cosine = (unit_length(ours()) * unit_length(theirs())).sum(axis=1).min()
    seconds = race({"ours": ours, "peer": theirs}, rounds)
    agrees = bool(cosine >= MIN_COSINE) if "shipped" in case else None
    case = f"Encoding a photo: {case}; least cosine {cosine:.4f}"
    return Measurement.of(case, peer, "ms", seconds["ours"] / n, seconds["peer"] / n, agrees)


def _decoding(
    name: str, photos: Sequence[Image.Image], forward: Forward, rounds: int
) -> Measurement:
    """Enlarged to a phone's 12 megapixels, with a sensor's noise, so that files are as large."""
    noise = np.random.default_rng(0).integers(-6, 7, (*PHONE[::-1], 3), np.int16)
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.jpg") for number in range(len(photos))]
        for file, photo in zip(files, photos, strict=True):
            pixels = (np.asarray(photo.resize(PHONE)) + noise).clip(0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(file, quality=90)

        def encode(side: int) -> np.ndarray:
            prepare = NETWORKS[name].prepare
            return forward(
                np.stack(thread_map(lambda file: prepare(load_reduced(file, side)), files))
            )

        case = f"{name} from a 12-megapixel JPEG decoded at a quarter (shipped)"
        functions = partial(encode, DECODED_SIDE), partial(encode, MAX_PIXELS)
        return _compare(case, "decoding it whole", *functions, len(files), rounds)


def _autocast(model: Any) -> Any:
    import torch

    return torch.autocast("cpu", torch.bfloat16)(model.forward)


def _in_int8(model: Any) -> Any:
    import torch

    with warnings.catch_warnings(action="ignore"):
        return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, torch.qint8)


def _in_onnx_runtime(batch: np.ndarray, model: Any) -> Any:
    import onnxruntime
    import torch

    graph, options = io.BytesIO(), onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = torch.from_numpy(batch).permute(0, 3, 1, 2)
        torch.onnx.export(model, (example,), graph, dynamo=False, input_names=["x"])  # type: ignore[arg-type]
    session = onnxruntime.InferenceSession(graph.getvalue(), options, ["CPUExecutionProvider"])
    return lambda x: torch.from_numpy(session.run(None, {"x": x.contiguous().numpy()})[-1])

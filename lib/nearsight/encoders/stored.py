"""How a stored corpus, model or index uses its encoder, and checks that it is the right one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.progress import OnSkip, ignore
from nearsight.encoders._encoder import Encoded, Encoder
from nearsight.encoders._features_file import FeaturesFile
from nearsight.encoders._function import Function, PictureFunction
from nearsight.encoders._samples import are_close, sketch
from nearsight.encoders._timm import TimmNetwork
from nearsight.encoders.names import names_function
from nearsight.media.files import content_ids
from nearsight.media.frames import Frame
from nearsight.media.photos import survey

EncoderLike = str | Path | Function | Encoder


def as_encoder(encoder: EncoderLike, device: str = "auto", precision: str | None = None) -> Encoder:
    """An `Encoder` keeps its own device and precision."""
    if not isinstance(encoder, Encoder):
        return Encoder(encoder, device=device, precision=precision or "exact")
    if precision not in (None, encoder.precision):
        raise NearsightError(f"{encoder!r} does not have the precision {precision}.")
    return encoder


def precision_of(metadata: Mapping[str, Any]) -> str | None:
    """The precision of a store's features. None under the method `paper`, which has none."""
    return metadata.get("precision", "exact") if "encoder" in metadata else None


def encoder_metadata(encoder: Encoder) -> dict[str, Any]:
    weights, source = encoder._weights and str(encoder._weights.absolute()), encoder._source
    metadata: dict[str, Any] = {"encoder": encoder.name, "fingerprint": encoder.fingerprint}
    if isinstance(source, TimmNetwork):
        metadata["pinned_encoder"] = encoder._pinned_name
    if isinstance(source, FeaturesFile):
        metadata["features_file"] = str(source.path)
    if isinstance(source, FeaturesFile | PictureFunction):
        metadata["n_features"] = source.n_features
        metadata["samples"] = {name: sketch(row).tolist() for name, row in source.samples().items()}
    return metadata | {"weights": weights, "precision": encoder.precision}


def is_users_encoder(metadata: Mapping[str, Any]) -> bool:
    """Whether a store was built with a function or a features file. Neither reads text."""
    return "samples" in metadata


def is_without_pictures(metadata: Mapping[str, Any]) -> bool:
    """Whether a store was built from a features file."""
    return "features_file" in metadata


def reads_pictures(encoder: Encoder) -> bool:
    return not isinstance(encoder._source, FeaturesFile)


def matching_encoder(
    metadata: Mapping[str, Any],
    encoder: EncoderLike | None,
    kind: str = "corpus",
    device: str = "auto",
    precision: str | None = None,
) -> Encoder:
    """Return the encoder that the metadata names. Other features would not be comparable.

    Its precision may differ, which is good enough for a query. None is that of the store.
    """
    stored_precision = precision_of(metadata) or "exact"
    if not isinstance(encoder, Encoder):
        precision = precision or stored_precision
    name = metadata["encoder"]
    if is_users_encoder(metadata):
        return as_encoder(_matching_users_encoder(metadata, encoder, kind), device, precision)
    if encoder is None or encoder == name:
        if metadata["weights"] and not Path(metadata["weights"]).is_file():
            remedy = "Say where they are with --weights" if kind == "corpus" else "Put them back"
            raise NearsightError(
                f"The {kind} was built with the weights {metadata['weights']}, which are not "
                f"there. {remedy}."
            )
        pinned_name = metadata.get("pinned_encoder", name)
        if names_function(pinned_name):  # Only a user may cause code to be imported.
            raise NearsightError(f"The {kind} is damaged: {pinned_name} is not a network.")
        encoder = Encoder(
            pinned_name, weights=metadata["weights"], device=device, precision=precision or "exact"
        )
    encoder = as_encoder(encoder, device, precision)
    if encoder._fingerprint_at(stored_precision) != metadata["fingerprint"]:
        raise _mismatch(kind, name, "other weights" if encoder.name == name else encoder.name)
    return encoder


def check_can_add(metadata: Mapping[str, Any], encoder: Encoder | None, kind: str) -> None:
    if encoder and encoder.precision != (stored := precision_of(metadata)):
        raise NearsightError(
            f"The {kind} holds features of the precision {stored}, so {encoder.precision} ones "
            f"cannot be added. Use that precision, or build another {kind}."
        )


def optional_encoder(
    metadata: Mapping[str, Any],
    encoder: EncoderLike | None,
    kind: str,
    device: str = "auto",
    precision: str | None = None,
) -> Encoder | None:
    """Return the matching encoder of a model or an index, or None under the method `paper`."""
    if "encoder" in metadata:
        return matching_encoder(metadata, encoder, kind, device, precision)
    if encoder is not None:
        raise NearsightError(f"The {kind} was built with --method paper, and takes no encoder.")
    return None


def _matching_users_encoder(
    metadata: Mapping[str, Any], encoder: EncoderLike | None, kind: str
) -> Encoder:
    """Any function or features file will do that agrees with the stored samples."""
    name = metadata["encoder"]
    if encoder is None and not is_without_pictures(metadata):
        raise NearsightError(
            f"The {kind} was built with the function {name}, and never stores or imports code. "
            "Pass the function again: encoder=FUNCTION in Python, or --encoder MODULE:FUNCTION."
        )
    if encoder is None:
        encoder = Path(metadata["features_file"])
        if not encoder.is_file():
            raise NearsightError(
                f"The {kind} was built from {encoder}, which is not there. Name a features file "
                "with --encoder."
            )
    encoder = as_encoder(encoder)
    source, sketches = encoder._source, metadata["samples"]
    is_same_kind = reads_pictures(encoder) != is_without_pictures(metadata)
    if not isinstance(source, FeaturesFile | PictureFunction) or not is_same_kind:
        raise _mismatch(kind, name, encoder.name)
    if source.n_features != metadata["n_features"]:
        counts = f"{source.n_features:,} features in place of {metadata['n_features']:,}"
        raise _mismatch(kind, name, f"this {encoder.name}, which gives {counts}")
    for sample, row in source.samples(list(sketches)).items():
        if not are_close(sketches[sample], sketch(row)):
            raise _mismatch(kind, name, f"this {encoder.name}, which gives {sample} other features")
    return encoder


def _mismatch(kind: str, name: str, other: str) -> NearsightError:
    return NearsightError(
        f"The {kind} was built with {name} and cannot be used with {other}. Use its own encoder, "
        f"or build another {kind}."
    )


def _listed_content_ids(
    encoder: Encoder | None, files: Sequence[Path]
) -> list[str | UnreadableFile] | None:
    """For a features file, return each file's content id or error. For other encoders, None."""
    if encoder is None or not isinstance(source := encoder._source, FeaturesFile):
        return None
    return [source.content_id(row) if isinstance(row, int) else row for row in source.rows(files)]


def identify(encoder: Encoder | None, files: Sequence[Path]) -> list[str | UnreadableFile]:
    """Return each file's content id, or its error."""
    return _listed_content_ids(encoder, files) or content_ids(files)


def survey_for(
    encoder: Encoder | None, files: Sequence[Path], skip: OnSkip
) -> Iterator[tuple[int, str, int]]:
    """Do what `survey` does. With a features file, nothing is opened and there are no pixels."""
    if (contents := _listed_content_ids(encoder, files)) is None:
        yield from survey(files, skip)
        return
    for position, content in enumerate(contents):
        if isinstance(content, str):
            yield position, content, 0
        else:
            skip(str(content))


def encode_quietly(
    encoder: Encoder,
    files: list[Path],
    frame: Frame,
    advance: Callable[[int], object] = ignore,
) -> Encoded:
    """Encode like `Encoder.encode`, but let the caller report progress and skipped files."""
    return encoder._encode(files, frame, advance)


def encode_frames(encoder: Encoder, frames: Sequence[Image.Image]) -> np.ndarray:
    """Return the mean feature of frames in memory, with shape (1, n_features). It is not cached."""
    return encoder._of_frames(frames)


def features_of(files: Sequence[Path], encoder: Encoder | None) -> np.ndarray:
    """Return features in their stored form: float16, and from the key frames of a clip.

    The caller has just read these files, so one that is now unreadable raises an error.
    """
    assert encoder is not None
    encoded = encoder.encode(files, "key")
    if encoded.skipped:
        raise NearsightError(
            f"{next(iter(encoded.skipped.values()))}. Remove it, and run this again."
        )
    return encoded.features.astype(np.float16)

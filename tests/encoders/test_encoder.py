import shutil
import threading

import numpy as np
import pytest

from nearsight import NearsightError
from nearsight.encoders import Encoder, _encoder

pytestmark = pytest.mark.usefixtures("empty_cache")


def counting_encoder(name="resnet18", on_batch=lambda batch_sizes: None):
    """Return an encoder whose network only samples pixels, and a list of its batch sizes."""
    encoder, batch_sizes = Encoder(name), []

    def forward(pictures):
        on_batch(batch_sizes)
        batch_sizes.append(len(pictures))
        return pictures.reshape(len(pictures), -1)[:, ::71][:, : encoder.n_features]

    encoder._forward, encoder._device = forward, "cpu"
    return encoder, batch_sizes


def test_the_cache_follows_content_and_settings(make_pictures, tmp_path):
    files = make_pictures(3)
    first = counting_encoder()[0].encode(files).features
    copy = shutil.copy(files[0], tmp_path / "renamed.png")
    make_pictures(1)  # other pixels under the first name

    encoder, batch_sizes = counting_encoder()
    again = encoder.encode([copy, *files, files[0]]).features
    assert batch_sizes == [1]
    np.testing.assert_array_equal(again[[0, 2, 3]], first)
    np.testing.assert_array_equal(again[1], again[4])
    assert (again[1] != first[0]).any()

    other, batch_sizes = counting_encoder("dinov2")
    other.encode(files)
    assert batch_sizes == [3]


def test_an_interrupted_run_resumes(make_pictures):
    def interrupt(batch_sizes):
        if len(batch_sizes) == 2:
            raise KeyboardInterrupt

    files = make_pictures(20)
    with pytest.raises(KeyboardInterrupt):
        counting_encoder(on_batch=interrupt)[0].encode(files)
    encoder, batch_sizes = counting_encoder()
    assert len(encoder.encode(files).features) == 20
    assert batch_sizes == [4]


def test_decoding_overlaps_inference(make_pictures, monkeypatch):
    files, reached, load = make_pictures(9), threading.Event(), _encoder.iterate_frames
    inferring, overlapped = threading.Event(), []

    def load_during_inference(file, frame, side):
        if file == files[-1]:
            inferring.wait(10)
            reached.set()
        return load(file, frame)

    def wait_for_decoding(batch_sizes):
        inferring.set()
        overlapped.append(reached.wait(10))

    monkeypatch.setattr(_encoder, "iterate_frames", load_during_inference)
    counting_encoder(on_batch=wait_for_decoding)[0].encode(files)
    assert overlapped == [True, True]


def test_bad_files_are_named_and_skipped(make_pictures, tmp_path, caplog):
    good, cut, last = make_pictures(3)
    cut.write_bytes(cut.read_bytes()[:200])
    encoder = counting_encoder()[0]
    encoded = encoder.encode([tmp_path / "gone.png", good, cut, last])
    assert encoded.kept == [1, 3]
    np.testing.assert_array_equal(encoded.features, encoder.encode([good, last]).features)
    assert "gone.png: No such file" in encoded.skipped[0]
    assert f"Skipped {cut}: " in caplog.text
    assert encoder.encode([cut]).features.shape == encoder.encode([]).features.shape == (0, 512)


def test_refuses():
    with pytest.raises(NearsightError, match="Choose from: vgg16, resnet18"):
        Encoder("alexnet")
    with pytest.raises(NearsightError, match="Only vgg16"):
        Encoder("resnet18", weights="weights.pth")
    with pytest.raises(NearsightError, match="No such file"):
        Encoder("vgg16", weights="weights.pth")

"""A corpus keeps a hasher object as plain arrays, or refuses it before encoding."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA, KernelPCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import SparseRandomProjection

from nearsight import NearsightError
from nearsight.captioning import Corpus, _intake, build_corpus, labels_from_captions
from nearsight.captioning.database import CorpusDatabase
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.hashing import ITQ, LSH, SDH

ITEMS = [Item(str(n), f"{n}.jpg", (f"a {('dog', 'cat', 'car')[n % 3]}",)) for n in range(60)]


class UncentredLSH(LSH):
    def fit(self, X, y=None):
        super().fit(X).mean_[:] = 0
        return self


class SquaringLSH(LSH):
    def _embed(self, features):
        return features**2


@pytest.fixture
def encoder(tmp_path, rng):
    features = rng.normal(0.3, 1, (60, 40))
    features[59] = features[0]  # for `clean` to find
    np.savez(tmp_path / "f.npz", files=[item.file for item in ITEMS], features=features)
    return Encoder(tmp_path / "f.npz")


def assert_hashed_as_by(hasher, folder, n_fitted=None):
    """The stored codes are those of `hasher`, fitted to the first items."""
    with CorpusDatabase(folder).reading() as tables:
        slots, index = tables.slots().tolist(), tables.index()
        features = tables.features(slots)
        labels = labels_from_captions(*tables.captions_and_categories(slots[:n_fitted]))[0]
    output = clone(hasher).fit(features[:n_fitted], labels).transform(features)
    codes = output if output.dtype == np.uint8 else np.packbits(output > 0, axis=1)
    np.testing.assert_array_equal(index.hasher.transform(features), codes)
    assert not index.index.search(codes, 1)[0].any()


@pytest.mark.parametrize(
    "hasher",
    [
        LSH(24, random_state=np.int64(5)),
        ITQ(16, n_iter=2, random_state=1),
        SDH(16, n_anchors=9, kernel_width=0.5, random_state=2),
    ],
    ids=repr,
)
def test_settings_survive_every_change(hasher, encoder, tmp_path):
    build_corpus(folder := tmp_path / "corpus", ITEMS, encoder=encoder, hasher=hasher)
    assert_hashed_as_by(hasher, folder)
    assert len(Corpus(folder).clean(remove=True).duplicates) == 1
    assert_hashed_as_by(hasher, folder)
    Corpus(folder).undo()
    assert_hashed_as_by(hasher, folder)
    Corpus(folder).refit(bits=32)
    assert_hashed_as_by(clone(hasher).set_params(n_bits=32), folder)
    Corpus(folder).refit(hasher="itq")
    Corpus(folder).refit()
    assert_hashed_as_by(ITQ(32, random_state=0), folder)


@pytest.mark.parametrize(
    "hasher",
    [
        PCA(20),
        make_pipeline(StandardScaler(), PCA(16, whiten=True)),
        SparseRandomProjection(16, density=0.5, random_state=0),
        UncentredLSH(16, random_state=0),
    ],
    ids=lambda hasher: type(hasher).__name__,
)
def test_another_hasher_is_kept_as_it_was_fitted(hasher, encoder, tmp_path):
    build_corpus(folder := tmp_path / "corpus", ITEMS[:40], encoder=encoder, hasher=hasher)
    (corpus := Corpus(folder)).add(ITEMS)
    assert len(corpus.clean(remove=True).duplicates) == 1
    assert_hashed_as_by(hasher, folder, 40)
    assert corpus.info()["hasher"] == type(hasher).__name__
    with pytest.raises(NearsightError, match="Pass it again"):
        corpus.refit()
    corpus.refit(hasher=hasher)
    assert_hashed_as_by(hasher, folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hasher": KernelPCA(16, kernel="rbf", gamma=1)}, "cannot keep KernelPCA"),
        ({"hasher": SquaringLSH(16)}, "cannot keep SquaringLSH"),
        ({"hasher": PCA(48)}, "cannot be fitted"),
        ({"hasher": PCA}, "a scikit-learn transformer"),
        ({"hasher": ITQ(16, n_iter=0)}, "n_iter"),
        ({"hasher": ITQ(12)}, "multiple of 8"),
        ({"hasher": ITQ(16), "bits": 32}, "Leave out bits"),
        ({"hasher": LSH(random_state=np.random.RandomState())}, "only as a number"),
    ],
)
def test_what_cannot_be_kept_is_refused_at_once(options, message, encoder, tmp_path, monkeypatch):
    build_corpus(tmp_path / "old", ITEMS, encoder=encoder)
    info = Corpus(tmp_path / "old").info()
    monkeypatch.delattr(_intake, "encode_quietly")
    with pytest.raises(NearsightError, match=message):
        build_corpus(tmp_path / "new", ITEMS, encoder=encoder, **options)
    with pytest.raises(NearsightError, match=message):
        Corpus(tmp_path / "old").refit(**options)
    assert not (tmp_path / "new").exists() and Corpus(tmp_path / "old").info() == info

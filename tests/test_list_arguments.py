"""A mapping or a string must not pass for a list: it would give its keys or its letters."""

import numpy as np
import pandas as pd
import pytest

from nearsight import NearsightError
from nearsight.annotation import FisherKernels, KernelAnnotator, build_model, tag_distances
from nearsight.captioning import bleu_matrix, build_corpus, consensus, labels_from_captions
from nearsight.datasets import Dataset, Item
from nearsight.encoders import Encoder
from nearsight.fisher import FisherEncoder
from nearsight.hashing import SDH
from nearsight.media import write_sidecar
from nearsight.metrics import annotation_scores, coco_results
from nearsight.search import Document, FeedbackRanker, build_index

BY_ID = {"a": "a dog", "b": "a cat"}
X = np.eye(2)

TAKE_A_LIST = {
    "bleu_matrix": bleu_matrix,
    "consensus": lambda values: consensus(values, 1),
    "labels_from_captions": labels_from_captions,
    "tag_distances": tag_distances,
    "FisherKernels": lambda values: FisherKernels().fit(values),
    "FisherEncoder": lambda values: FisherEncoder().fit(values),
    "KernelAnnotator": lambda values: KernelAnnotator().fit(X, values),
    "SDH": lambda values: SDH(8).fit(X, values),
    "documents": lambda values: FeedbackRanker().fit(values),
    "names": lambda values: FeedbackRanker().fit(["a", "b"], names=values),
    "concepts": lambda values: build_model("unused", Dataset("pets", {}, concepts=values)),
    "annotation_scores": lambda values: annotation_scores(X, values),
}
OTHER_SLIPS = {
    "encode_texts": lambda: Encoder("siglip").encode_texts(BY_ID),
    "keywords": lambda: write_sidecar("a.jpg", keywords={"dog": 0.9, "cat": 0.1}),
    "Item.captions": lambda: build_corpus("corpus", [Item("a", "a.jpg", captions=BY_ID)]),
    "Item.tags": lambda: build_corpus("corpus", [Item("a", "a.jpg", tags=[{"tag": "dog"}])]),
    "Document.texts": lambda: build_index("index", [Document("a", texts=["en"])]),
    "ids": lambda: coco_results("12", ["a dog", "a cat"]),
    "captions": lambda: coco_results([1, 2], "ab"),
    "columns": lambda: bleu_matrix(pd.DataFrame({"caption": ["a dog"]})),
    "label names": lambda: annotation_scores([["dog", "cat"], ["cat", "sky"]], X),
}


@pytest.mark.parametrize("values", [BY_ID, "ab"], ids=["mapping", "string"])
@pytest.mark.parametrize("name", TAKE_A_LIST)
def test_a_mapping_or_a_string_is_refused(name, values, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NearsightError, match=r"must (be|have)|takes a list"):
        TAKE_A_LIST[name](values)


@pytest.mark.parametrize("name", OTHER_SLIPS)
def test_other_slips_are_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NearsightError, match=r"must be a|Expected a"):
        OTHER_SLIPS[name]()

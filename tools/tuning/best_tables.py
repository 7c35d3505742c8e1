"""Print single tables of notebook 08, on tuning data or on test data, with any settings.

    python tools/tuning/best_tables.py compose flickr8k coco --data DIR discount=0.5
    python tools/tuning/best_tables.py search coco-search multi30k --data DIR --split test

The defaults of the best methods were chosen on `--split tune`. For multi30k that means
keyword_topics.tsv, which is model-written. For mirflickr it is the last 1,000 training photos.
"""

import argparse
import re
from ast import literal_eval
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from nearsight.annotation import KernelAnnotator
from nearsight.annotation.labelled import concept_matrix
from nearsight.datasets import Item, load_dataset
from nearsight.datasets.documents import LANGUAGES, Qrels, Topics, read_qrels
from nearsight.datasets.search_collections import load_documents, load_topics
from nearsight.encoders import Encoder
from nearsight.metrics import CaptionScorer
from nearsight.search import Document
from nearsight.study.chapters.beyond_the_papers import (
    ablation,
    captions,
    composing,
    generating,
    search,
    sentences,
    tags,
)
from nearsight.study.chapters.image_search.judged import Judged
from nearsight.study.runner.profiles import PROFILES

Options = argparse.Namespace
PROFILE = PROFILES["small"]


def tasks(options: Options) -> list[captions.Task]:
    """Whichever split is asked for takes the place of the test items."""
    datasets = [load_dataset(options.data / name) for name in options.names]
    more = load_dataset(options.data / options.add).split("all") if options.add else []
    return [
        captions.Task(
            dataset.name,
            dataset.split("train") + more,
            {"test": dataset.split(options.split)[: options.first]},
            options.encoder,
            PROFILE.long_bits,
        )
        for dataset in datasets
    ]


def compose(options: Options) -> pd.DataFrame:
    settings = {"text_encoder": options.text_encoder} | options.settings
    results = [composing.compare(task, "test", settings) for task in tasks(options)]
    if options.audit:
        composing.audit_sheet(results, 200, options.seed).to_csv(options.audit)
    return composing.table(results)


def prompts(options: Options) -> pd.DataFrame:
    items = [item for task in tasks(options) for item in task.test]
    texts = [generating.generate(PROFILE.generator, items, p)[0] for p in generating.PROMPTS]
    runs = CaptionScorer(item.captions for item in items).score_many(texts)
    return pd.DataFrame({"prompt": generating.PROMPTS, "CIDEr": [r.cider.mean() for r in runs]})


def keyword_judgements(data: Path, documents: list[Document]) -> tuple[Topics, Qrels]:
    """A photo is relevant if three of its five Flickr8k captions match the topic's rule.

    Each pattern between " & " must match at the start of a word.
    """
    table = pd.read_csv(Path(__file__).with_name("keyword_topics.tsv"), sep="\t", dtype=str)
    table, ids = table.set_index("id"), {document.id for document in documents}
    items = [i for i in load_dataset(data / "flickr8k").split("all") if i.file.stem in ids]

    def is_relevant(item: Item, rule: str) -> bool:
        patterns = [re.compile(rf"\b(?:{part})") for part in rule.split(" & ")]
        return sum(all(p.search(text.lower()) for p in patterns) for text in item.captions) >= 3

    qrels = {
        topic: {item.file.stem: 1 for item in items if is_relevant(item, rule)}
        for topic, rule in table["rule"].items()
    }
    return table[list(LANGUAGES)].to_dict("index"), qrels


def documents_of(folder: Path) -> list[Document]:
    return load_documents(folder / "documents.jsonl", "all", print)


def fusion(options: Options) -> pd.DataFrame:
    tables = {}
    for name in options.names:
        documents = documents_of(folder := options.data / name)
        folder = folder / "tune" if options.split == "tune" else folder
        if folder.exists():
            topics, qrels = load_topics(folder / "topics.tsv"), read_qrels(folder / "qrels.txt")
        else:
            topics, qrels = keyword_judgements(options.data, documents)
        ranker = search.fit(documents, options.encoder, np.ones(len(documents), bool))
        judged = Judged(name, ranker.set_params(**options.settings), documents, topics, qrels)
        tables[name] = ablation.table(search.fusion_steps(judged), "MAP")
    return pd.concat(tables)


def labelled(options: Options) -> tuple[list[Item], list[Item]]:
    dataset = load_dataset(options.data / options.names[0])
    train = dataset.split("train")
    return (
        (train[:-1000], train[-1000:])
        if options.split == "tune"
        else (train, dataset.split("test"))
    )


def landmarks(options: Options) -> pd.DataFrame:
    (train, test), rows = labelled(options), []
    items, n = train + test, len(train)
    X, Y = options.encoder.encode(item.file for item in items).features, concept_matrix(items)[1]
    tag_lists = [item.tags for item in items]
    for name, max_exact in (("every photo", n), ("landmarks", 1)):
        annotator = KernelAnnotator(max_exact=max_exact, **options.settings)
        scores = annotator.fit(X[:n], Y[:n], tag_lists[:n]).decision_function(X[n:], tag_lists[n:])
        rows.append({"distances to": name, "MAP": average_precision_score(Y[n:], scores)})
    return pd.DataFrame(rows)


TABLES: dict[str, Callable[[Options], pd.DataFrame]] = {
    "compose": compose,
    "prompts": prompts,
    "peer": lambda o: generating.table(
        tasks(o), PROFILE.generator, PROFILE.n_generated, o.text_encoder
    ),
    "precision": lambda o: captions.precisions(tasks(o)[0]),
    "search": fusion,
    "sentences": lambda o: sentences.table(
        sentences.described_in_all(documents_of(o.data / o.names[0])),
        [Encoder("siglip"), Encoder("siglip2")],
    ),
    "names": lambda o: tags.by_names(*labelled(o), o.encoder),
    "landmarks": landmarks,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("words", nargs="+", help="datasets, and settings as NAME=VALUE")
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--split", choices=("tune", "test"), default="tune")
    parser.add_argument("--add", help="a dataset to mix into the corpus, such as photos for clips")
    parser.add_argument("--first", type=int, help="use only this many items of the split")
    parser.add_argument("--encoder", type=Encoder, default=PROFILE.best_encoder)
    parser.add_argument("--text-precision", default="exact", help="for reading the finalists")
    parser.add_argument("--audit", type=Path, help="write shuffled captions to this CSV")
    parser.add_argument("--seed", type=int, default=0, help="for choosing those captions")
    options = parser.parse_intermixed_args()
    options.names = [word for word in options.words if "=" not in word]
    pairs = (word.split("=", 1) for word in options.words if "=" in word)
    settings: dict[str, Any] = {name: literal_eval(value) for name, value in pairs}
    options.settings = settings
    options.text_encoder = Encoder(options.encoder.name, precision=options.text_precision)
    print(TABLES[options.table](options).to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()

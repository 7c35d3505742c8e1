"""Collections with topics and judgements, indexed into the cache, and runs scored on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import ir_measures
import pandas as pd

from nearsight._core.errors import NearsightError
from nearsight._core.progress import log
from nearsight._storage.artifacts import MANIFEST
from nearsight._storage.cache import cache_folder, source_digest
from nearsight._storage.fingerprint import digest
from nearsight.datasets.demo import demo_dataset, demo_table, languages
from nearsight.datasets.documents import LANGUAGES, Document, Qrels, Topics, read_qrels
from nearsight.datasets.search_collections import load_documents, load_topics
from nearsight.datasets.text_files import nearby
from nearsight.search import Searcher, build_index
from nearsight.search._fusion import Weights
from nearsight.search._queries import EmptyQuery
from nearsight.search._ranking import Settings
from nearsight.study.chapter import Chapter

MEASURES = {"MAP": "AP", "P@10": "P@10", "P@20": "P@20", "MAP of the top 50": "AP@50"}
REMEDY = (
    "Name a table or a folder with topics.tsv and qrels.txt beside it. ImageCLEF's Wikipedia "
    "collection needs registration: see https://www.imageclef.org/wikidata."
)


@dataclass
class Judged:
    name: str
    searcher: Searcher
    documents: list[Document]
    topics: Topics
    qrels: Qrels
    _scores: dict[object, pd.DataFrame] = field(default_factory=dict)

    @property
    def languages(self) -> list[str]:
        return [key for key in LANGUAGES if any(key in own for own in self.topics.values())]

    def ranked(
        self, topic: str, settings: Settings | Weights, only: Sequence[str] = LANGUAGES
    ) -> list[Document]:
        query = {key: text for key, text in self.topics[topic].items() if key in only}
        try:
            if isinstance(settings, Weights):
                ranking = self.searcher._fuse(query, settings)
            else:
                ranking = self.searcher._rank(query, settings)
            return [self.documents[n] for n in ranking.documents]
        except EmptyQuery:
            return []

    def scores(self, settings: Settings | Weights, only: Sequence[str] = LANGUAGES) -> pd.DataFrame:
        """A row for each topic, and a column for each of `MEASURES`."""
        if (key := (settings, tuple(only))) not in self._scores:
            run = {
                topic: {
                    own.id: -float(rank)
                    for rank, own in enumerate(self.ranked(topic, settings, only))
                }
                for topic in self.topics
            }
            names = {ir_measures.parse_measure(own): name for name, own in MEASURES.items()}
            columns = {name: dict.fromkeys(self.topics, 0.0) for name in MEASURES}
            for result in ir_measures.iter_calc(
                names, self.qrels, {t: own for t, own in run.items() if own}
            ):
                columns[names[result.measure]][result.query_id] = result.value
            self._scores[key] = pd.DataFrame(columns)
        return self._scores[key]


def open_collections(chapter: Chapter, only_one: bool = False) -> list[Judged]:
    """One that is absent is noted. A chapter that takes `only_one` can also do with none."""
    names = chapter.profile.collections
    present = [name for name in names if name == "demo" or (chapter.data / name).exists()]
    if not present and not only_one:
        raise NearsightError(f"There is no collection {chapter.data / names[0]}. {REMEDY}")
    for name in (name for name in names if name not in present):
        chapter.note(f"The collection {name} is not under the data folder, and is left out.")
    return [_open(name, chapter) for name in present[: 1 if only_one else None]]


def _open(name: str, chapter: Chapter) -> Judged:
    source = demo_table(name) if name == "demo" else chapter.data / name
    folder = source if source.is_dir() else source.parent
    topics, qrels = _demo_judgements() if name == "demo" else _judgements(folder)
    title = "Generated scenes" if name == "demo" else folder.name
    documents = load_documents(source, "all", partial(log.warning, "Skipped %s"))
    key = digest([[own.id, own.name, dict(own.texts), _stamp(own.file)] for own in documents])
    chapter.record_data(
        title,
        len(documents),
        digest([[own.id, dict(own.texts)] for own in documents]),
        topics=len(topics),
    )

    code = source_digest(
        "fisher",
        *(f"search/_{own}.py" for own in ("bm25", "compounds", "files", "pictures", "words")),
    )
    index = cache_folder() / f"search-{digest(key, code, chapter.profile.n_components)}"
    if not (index / MANIFEST).exists():
        build_index(index, documents, method="paper", n_components=chapter.profile.n_components)
    return Judged(title, Searcher(index), documents, topics, qrels)


def _stamp(file: Path | None) -> list[object]:
    return (
        [str(file), file.stat().st_size, file.stat().st_mtime_ns] if file and file.exists() else []
    )


def _judgements(folder: Path) -> tuple[Topics, Qrels]:
    """Only the topics that have something relevant."""
    topics, qrels = nearby(folder, "*topics*.*", "cran.qry*"), nearby(folder, "*qrel*.*")
    if not topics or not qrels:
        raise NearsightError(f"{folder} lacks topics or judgements. {REMEDY}")
    grades = read_qrels(qrels)
    judged = {
        key: own for key, own in load_topics(topics).items() if any(grades.get(key, {}).values())
    }
    if len(judged) < 2:
        raise NearsightError(f"{qrels} judges fewer than two of the topics in {topics}.")
    return judged, {key: grades[key] for key in judged}


def _demo_judgements() -> tuple[Topics, Qrels]:
    items, topics = demo_dataset("demo").split("all"), dict(enumerate(languages.topics(), start=1))
    qrels = {
        str(key): {item.id: 1 for item in items if labels <= set(item.labels)}
        for key, (labels, _) in topics.items()
    }
    return {str(key): texts for key, (_, texts) in topics.items()}, qrels

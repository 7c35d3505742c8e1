"""Adding documents to those of an index. A picture is known by its contents, not by its path."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nearsight._core.progress import log, progress
from nearsight._core.threads import spans
from nearsight._storage.fingerprint import digest
from nearsight.datasets.documents import Document, joined
from nearsight.encoders import Encoder
from nearsight.encoders.stored import identify
from nearsight.search._files import Entry


def new_entries(
    documents: Sequence[Document], from_metadata: bool, encoder: Encoder | None
) -> list[Entry]:
    """`from_metadata` says that the texts were read from the files themselves."""
    entries: list[Entry] = []
    with progress(len(documents), "Identifying", "files") as bar:
        for span in spans(len(documents), 1024):
            files = [document.file for document in documents[span] if document.file]
            contents = dict[Path | None, object](zip(files, identify(encoder, files), strict=True))
            for document in documents[span]:
                texts = {language: text for language, text in document.texts.items() if text}
                languages = frozenset(texts if from_metadata else ())
                # An unreadable file is reported when its picture is read.
                content = found if isinstance(found := contents.get(document.file), str) else ""
                entries.append(Entry(replace(document, texts=texts), content, languages, -1, True))
            bar.update(span.stop - span.start)
    return entries


def is_missing(entry: Entry) -> bool:
    """Whether its file is gone, or another picture has taken that file's place."""
    file = entry.document.file
    return not os.access(file, os.F_OK) if file else bool(entry.content)


class Merger:
    """The entries of an index, while new ones are matched with them."""

    def __init__(self, stored: list[Entry], from_metadata: bool) -> None:
        self._from_metadata = from_metadata
        self._entries = {entry.document.id: entry for entry in stored}
        self._ids_by_file, self._ids_by_content = defaultdict(list), defaultdict(list)
        for name, entry in self._entries.items():
            self._ids_by_file[entry.document.file].append(name)
            self._ids_by_content[entry.content].append(name)
        self._content_at: dict[Path | None, str] = {}

    def merge(self, new: list[Entry]) -> list[Entry]:
        """The surest matches go first, so that two photos can even swap their names."""
        self._content_at = {e.document.file: e.content for e in new if e.content}
        for match in (self._unchanged, self._moved, self._copied):
            new = [entry for entry in new if not match(entry)]
        for entry in new:
            self._insert(entry)
        return list(self._entries.values())

    def _unchanged(self, new: Entry) -> bool:
        """The same document. A file that cannot be read replaces no picture."""
        name, file = new.document.id, new.document.file
        for old in map(self._entries.get, [name, *(self._ids_by_file[file] if file else ())]):
            if old is None:
                continue
            if new.content and old.content:
                is_same = new.content == old.content and old.document.file == file
            else:
                is_same = not file or old.document.file == file or not _has_picture(old)
            if is_same:
                self._update(old, new)
                return True
        return False

    def _moved(self, new: Entry) -> bool:
        for old in self._with_content_of(new):
            has_same_id = old.document.id == new.document.id and not self._from_metadata
            if has_same_id or is_missing(old) or self._is_displaced(old):
                self._update(old, new)
                return True
        return False

    def _copied(self, new: Entry) -> bool:
        """A second file with a stored picture adds only text, unless it was given its own id."""
        document = new.document
        is_named_by_path = Path(document.file or "").as_posix().endswith(document.id)
        if not (is_named_by_path or self._from_metadata) or not (
            olds := self._with_content_of(new)
        ):
            return False
        old, texts = olds[0], dict(olds[0].document.texts)
        for language, text in document.texts.items():
            texts[language] = joined(
                dict.fromkeys(f"{texts.get(language, '')}\n{text}".split("\n"))
            )
        languages = old.metadata_languages | (new.metadata_languages - old.document.texts.keys())
        self._put(replace(old, metadata_languages=languages), texts=texts)
        return True

    def _insert(self, new: Entry) -> None:
        name, file = new.document.id, new.document.file
        stored = map(self._entries.get, self._ids_by_file[file] if file else ())
        for old in [old for old in stored if old and old.document.file == file and not old.is_new]:
            self._displace(old, new)
        if name in self._entries:
            name = self._free_id(name, new)
            log.warning(
                f"Another file has the id {new.document.id}, so {file} is stored as {name}."
            )
        self._put(new, id=name)

    def _displace(self, old: Entry, new: Entry) -> None:
        """Another picture is at its path. Text that would be lost stays, without a file."""
        del self._entries[old.document.id]
        given_again = new.document.texts.keys() - new.metadata_languages
        if old.document.texts.keys() - old.metadata_languages - given_again:
            name = old.document.name or Path(old.document.file or "").name
            self._put(old, id=self._free_id(old.document.id, old), file=None, name=name)

    def _update(self, old: Entry, new: Entry) -> None:
        """New text replaces the old in its language. A description that was deleted goes."""
        is_read = self._from_metadata and new.content
        outdated = new.document.texts.keys() | (old.metadata_languages if is_read else set())
        kept = {key: text for key, text in old.document.texts.items() if key not in outdated}
        updated = replace(
            old,
            content=old.content or new.content,
            metadata_languages=(old.metadata_languages - outdated) | new.metadata_languages,
            is_new=old.row < 0 and new.document.file is not None,
        )
        self._put(
            updated,
            file=new.document.file or old.document.file,
            texts=kept | dict(new.document.texts),
            name=new.document.name or old.document.name,
        )

    def _with_content_of(self, new: Entry) -> list[Entry]:
        """The one with the same id, or else the same file name, comes first."""
        names = self._ids_by_content[new.content] if new.content else ()
        file_name = Path(new.document.file or "").name
        return sorted(
            (self._entries[name] for name in names),
            key=lambda old: (
                old.document.id != new.document.id,
                Path(old.document.file or "").name != file_name,
            ),
        )

    def _is_displaced(self, old: Entry) -> bool:
        return self._content_at.get(old.document.file, old.content) != old.content

    def _free_id(self, name: str, entry: Entry) -> str:
        name = f"{name}~{digest(entry.content, str(entry.document.file))[:8]}"
        return self._free_id(name, entry) if name in self._entries else name

    def _put(self, entry: Entry, **changes: Any) -> None:
        document = replace(entry.document, **changes)
        self._entries[document.id] = replace(entry, document=document)


def _has_picture(entry: Entry) -> bool:
    return bool(entry.content or entry.document.file)

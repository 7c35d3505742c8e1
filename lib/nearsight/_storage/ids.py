"""Ids, as a corpus, a model and an index all treat them."""

from collections.abc import Iterable

from nearsight._core.progress import OnSkip, SkipReport, ignore


def distinct_ids(ids: str | Iterable[str]) -> list[str]:
    """One id or several, each once and as text."""
    return list(dict.fromkeys([ids] if isinstance(ids, str) else map(str, ids)))


def report_unknown(ids: Iterable[str], store: str, kind: str, on_skip: OnSkip = ignore) -> None:
    """Report the ids that could not be removed, as skipped files are reported."""
    skip = SkipReport(on_skip)
    for unknown in ids:
        skip(f"{unknown}: the {store} has no {kind} with this id")

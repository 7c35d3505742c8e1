"""Ids, as a corpus, a model and an index all treat them."""

from collections.abc import Iterable, Sequence

from nearsight._core.progress import OnSkip, SkipReport, ignore


def distinct_ids(ids: str | Iterable[str]) -> list[str]:
    """One id or several, each once and as text."""
    return list(dict.fromkeys([ids] if isinstance(ids, str) else map(str, ids)))


def id_text(value: object) -> str:
    """Return an id as text, so that 42, "42" and the 42.0 of a spreadsheet are the same id."""
    is_whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if is_whole else str(value).strip()


def some_ids(ids: Sequence[str], n_shown: int = 10) -> str:
    """List the first ids for a message, and count the rest."""
    rest = f" and {len(ids) - n_shown:,} more" if len(ids) > n_shown else ""
    return ", ".join(ids[:n_shown]) + rest


def report_unknown(ids: Iterable[str], store: str, kind: str, on_skip: OnSkip = ignore) -> None:
    """Report the ids that could not be removed, as skipped files are reported."""
    skip = SkipReport(on_skip)
    for unknown in ids:
        skip(f"{unknown}: the {store} has no {kind} with this id")

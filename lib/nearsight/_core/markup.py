"""Users' text in pages and spreadsheets, where it has to stay text."""

from typing import TypeVar

import jinja2

T = TypeVar("T")

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("nearsight._core", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def spreadsheet_text(value: T) -> T | str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value

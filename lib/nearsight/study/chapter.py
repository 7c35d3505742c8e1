"""A notebook's first cell: its parameters in, and its settings, inputs and page out."""

from typing import Any, NamedTuple

from nearsight.study.inputs import Inputs
from nearsight.study.report.page import Page
from nearsight.study.report.recorder import Recorder
from nearsight.study.runner.profiles import Settings, settings_for


class Chapter(NamedTuple):
    settings: Settings
    inputs: Inputs
    page: Page


def open_chapter(
    name: str, profile: str, data: str, output: str, seed: int, weights: str = "", **overrides: Any
) -> Chapter:
    """`overrides` replace values of the profile. If `output` is empty, nothing is saved."""
    settings = settings_for(profile, data, seed, weights, **overrides)
    page = Page(Recorder(name, output, settings.profile_values(), settings.seeds))
    page.note(settings.notice)
    return Chapter(settings, Inputs(settings, page), page)

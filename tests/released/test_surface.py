"""A program written against a release keeps working. The JSON files must never be regenerated."""

import json
from pathlib import Path

import pytest
from released import surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))


@pytest.fixture(scope="module")
def current():
    return surface.describe()


@pytest.fixture(params=RELEASES, ids=lambda file: file.stem)
def released(request):
    return json.loads(request.param.read_text())


def made_optional(parameter, old):
    """A parameter that was required may gain a default: every old call gives it."""
    required = " ".join([*parameter.split(" ")[:2], "required"])
    return required if required in old else parameter


def accepts_old_calls(old, new):
    """Old parameters keep their place, kind and default. New ones are optional."""
    new = [made_optional(parameter, old) for parameter in new]
    positional = [parameter for parameter in old if " POSITIONAL" in parameter]
    added = [parameter for parameter in new if parameter not in old]
    return (
        new[: len(positional)] == positional
        and set(old) <= set(new)
        and not any(p.endswith(" required") and " VAR_" not in p for p in added)
    )


@pytest.mark.parametrize(
    ("new", "is_accepted"),
    [
        (["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY 2", "c KEYWORD_ONLY 3"], True),
        (["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY 2", "c KEYWORD_ONLY required"], False),
        (["c POSITIONAL_OR_KEYWORD 3", "a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY 2"], False),
        (["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY 3"], False),
        (["a POSITIONAL_OR_KEYWORD 1"], False),
    ],
)
def test_the_guard_tells_an_addition_from_a_break(new, is_accepted):
    assert accepts_old_calls(["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY 2"], new) == is_accepted


def test_names_arguments_and_defaults_stay(released, current):
    broken = {
        name: current["python"].get(name)
        for name, old in released["python"].items()
        if name not in current["python"] or not accepts_old_calls(old, current["python"][name])
    }
    assert broken == {}


@pytest.mark.parametrize("section", ["commands", "notebooks"])
def test_flags_and_notebook_parameters_stay(section, released, current):
    for name, old in released[section].items():
        new = current[section][name]
        new = new | {
            key: old[key] for key in old if new.get(key) == old[key].replace(" required ", " None ")
        }
        assert {key: new.get(key) for key in old} == old, name
        assert [key for key in new.keys() - old if " required " in new[key]] == [], name

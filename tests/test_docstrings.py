"""Every public name has a NumPy-style docstring, its examples run, and docs/api is made of them."""

import dataclasses
import doctest
import inspect

import api_reference
import pytest
from sklearn.base import BaseEstimator

OBJECTS = {
    f"{module}.{name}": value
    for modules in api_reference.PAGES.values()
    for module in modules
    for name, value in api_reference.public_objects(module)
    if value.__name__ == name
}
METHODS = {
    f"{name}.{method}": member
    for name, value in OBJECTS.items()
    if inspect.isclass(value)
    for method, member in api_reference.public_methods(value).items()
}
EXAMPLES = [name for name, value in (OBJECTS | METHODS).items() if ">>>" in (value.__doc__ or "")]


def faults(value):
    sections = api_reference.sections(value)
    if isinstance(value, property) or (inspect.isclass(value) and issubclass(value, Exception)):
        return [] if sections[""] else ["no summary"]
    title = "Attributes" if dataclasses.is_dataclass(value) else "Parameters"
    described = {
        name.lstrip("*")
        for names, kind, text in api_reference.entries(sections.get(title, ""))
        for name in names.split(", ")
        if text or kind == "ignored"
    }
    signature = inspect.signature(value)
    found = [
        f"{name} is not described" for name in signature.parameters.keys() - described - {"self"}
    ]
    found += [
        f"{name} does not exist"
        for name in described
        if not (name in signature.parameters or hasattr(value, name))
    ]
    returns = inspect.isfunction(value) and signature.return_annotation not in (None, "None")
    if returns and not sections.keys() & {"Returns", "Yields"} and "[None]" not in str(signature):
        found.append("no Returns")
    return found + ["no summary"] * (not sections[""])


def test_a_generated_or_incomplete_docstring_is_noticed():
    def function(a) -> int:
        """A summary.

        Parameters
        ----------
        b : int
            It was renamed.
        """

    assert faults(dataclasses.make_dataclass("Plain", ["a"])) == ["a is not described"]
    assert faults(function) == ["a is not described", "b does not exist", "no Returns"]


def test_every_parameter_and_field_is_described():
    found = {name: faults(value) for name, value in (OBJECTS | METHODS).items()}
    assert {name: messages for name, messages in found.items() if messages} == {}


def test_every_estimator_has_an_example():
    classes = {name: value for name, value in OBJECTS.items() if inspect.isclass(value)}
    estimators = {name for name, cls in classes.items() if issubclass(cls, BaseEstimator)}
    assert len(estimators) > 10 and estimators - set(EXAMPLES) == set()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner = OBJECTS.get(name) or OBJECTS[name.rpartition(".")[0]]
    text = (OBJECTS | METHODS)[name].__doc__
    test = doctest.DocTestParser().get_doctest(text, {owner.__name__: owner}, name, None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("title", api_reference.PAGES)
def test_the_reference_is_up_to_date(title):
    written = (api_reference.FOLDER / f"{title}.md").read_text(encoding="utf-8")
    assert written == api_reference.page(api_reference.PAGES[title]), "Run 'make api'."

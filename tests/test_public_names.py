"""What users may rely on. A line of public_names.txt may gain options, but must never go."""

import argparse
import inspect

import dryas
from dryas.cli.main import _parser
from tests.programs import ROOT

PINNED = ROOT / "tests" / "public_names.txt"


def members(name, value):
    yield name, value
    if isinstance(value, type):
        for base in reversed([b for b in value.__mro__ if b.__module__.startswith("dryas")]):
            own = {**dict.fromkeys(vars(base).get("__annotations__", ())), **vars(base)}
            yield from ((f"{name}.{key}", each) for key, each in own.items() if key[0] != "_")


def public():
    for module in dryas, dryas.apps, dryas.dvm, dryas.sklearn:
        for name in module.__all__:
            yield from members(f"{module.__name__}.{name}", getattr(module, name))


def facts_of(name, value):
    """One line for each thing that a program can depend on."""
    yield name
    is_made_by_users = name.rpartition(".")[2] in ("Aggregator", "KMeans", "Space", "Store")
    if inspect.isfunction(value) or is_made_by_users:
        parameters = [p for p in inspect.signature(value).parameters.values() if p.name != "self"]
        for position, each in enumerate(parameters):
            place = "keyword" if each.kind is each.KEYWORD_ONLY else position
            yield f"{name} {place}: {each.replace(annotation=each.empty)}"


def flags_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags_of(command)
        else:
            yield from (f"{parser.prog} {flag}" for flag in action.option_strings)


def surface():
    return {*(line for each in public() for line in facts_of(*each)), *flags_of(_parser())}


def test_no_public_name_has_gone_or_changed_and_every_new_one_is_pinned():
    pinned = set(PINNED.read_text().splitlines())
    now_optional = {line.partition("=")[0] for line in surface()}  # which breaks no call
    assert sorted(pinned - surface() - now_optional) == [], "programs depend on these"
    assert sorted(surface() - pinned) == [], "add these to public_names.txt, if they are for good"


def test_public_functions_have_docstrings():
    functions = [(name, each) for name, each in public() if inspect.isfunction(each)]
    assert [name for name, each in functions if not each.__doc__] == []


def test_each_commands_help_has_an_example():
    (commands,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        assert f"dryas {name} " in command.description.partition("example")[2]

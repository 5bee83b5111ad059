"""What users may rely on. A line leaves the fixture only with an upgrade step in CHANGELOG.md."""

import importlib
import inspect
import json
import re
from enum import Enum

import attrs
import click

from enbr_adapters.cli.main import main as cli
from enbr_adapters.files import adoptions
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason
from enbr_core.settings.sources import _ALSO_SPELT, _DEPLOYMENT, ENVIRONMENT
from enbr_core.settings.step_input import FIELDS
from enbr_function.main import main as function
from tests.support.stores import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
MANUAL = "\n".join(page.read_text() for page in PAGES)
#: Their fields are no promise.
OPAQUE = ("Settings", "Snapshot")
INTERNAL = ("enbr_core.Plan.store_check", "enbr_core.Plan.role")


def signature(name, thing):
    parameters = inspect.signature(thing).parameters.values()
    shown = (
        f"{'*' * (p.kind is p.KEYWORD_ONLY)}{p.name}{'?' * (p.default is not p.empty)}"
        for p in parameters
    )
    return f"python {name}({', '.join(shown)})"


def python_names():
    for package in ("enbr_core", "enbr_core.testing", "enbr_adapters", "enbr_function"):
        module = importlib.import_module(package)
        for name in getattr(module, "__all__", ()):
            thing, path = getattr(module, name), f"{package}.{name}"
            if name in OPAQUE:
                yield f"python {path}"
            elif attrs.has(thing):
                fields = (f"{path}.{field.name}" for field in attrs.fields(thing))
                yield from (f"python {field}" for field in fields if field not in INTERNAL)
            elif inspect.isfunction(thing):
                yield signature(path, thing)
            else:
                yield f"python {path}"
                if isinstance(thing, type) and issubclass(thing, Enum) and thing is not Reason:
                    yield from (f"python {path}.{member.name}" for member in thing)
                if name == "Protector":
                    yield signature(path, thing)
                for member, value in vars(thing).items():
                    if inspect.isfunction(value) and not member.startswith(("_", "test_")):
                        yield signature(f"{path}.{member}", value)


def flags(name, command):
    yield f"command {name}"
    for option in (p for p in command.params if isinstance(p, click.Option)):
        yield from (f"command {name} {flag}" for flag in option.opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for below in command.list_commands(context):
            yield from flags(f"{name} {below}", command.get_command(context, below))


def adoption_fields():
    forms = (adoptions._Target, adoptions._Id, adoptions._NestedXr)
    names = {field.name for form in forms for field in attrs.fields(form)}
    return {re.sub("_(.)", lambda match: match[1].upper(), name) for name in names}


def named_things():
    annotations = [v for v in vars(ann).values() if isinstance(v, str) and v.startswith(ann.PREFIX)]
    on_xrs = [*_DEPLOYMENT, *_ALSO_SPELT.values()]
    return {
        "annotation": {*(name.removeprefix(ann.PREFIX) for name in annotations), *on_xrs} - {""},
        "input": FIELDS,
        "variable": ENVIRONMENT,
        "reason": [reason.value for reason in Reason],
        # A report's remarks take their codes from the same list.
        "remark": [reason.value for reason in Reason],
        "metric": [
            m.name for m in WebhookMetrics().registry.collect() if m.name.startswith("enbr_")
        ],
    }


def chart_values(schema, path=""):
    for name, below in schema.get("properties", {}).items():
        yield from list(chart_values(below, f"{path}{name}.")) or [path + name]


def promises():
    schema = json.loads((ROOT / "deploy/chart/values.schema.json").read_text())
    things = named_things() | {
        "chart": chart_values(schema),
        "adoption": adoption_fields(),
    }
    named = (f"{kind} {name}" for kind, names in things.items() for name in names)
    return sorted({*python_names(), *flags("enbr", cli), *flags("enbr-function", function), *named})


def test_the_public_surface_is_the_one_promised():
    assert promises() == (ROOT / "tests/fixtures/promises.txt").read_text().splitlines()


def test_the_manual_names_every_setting_reason_and_metric():
    names = [name for found in named_things().values() for name in found]

    assert [name for name in names if f"`{name}" not in MANUAL and f"/{name}" not in MANUAL] == []

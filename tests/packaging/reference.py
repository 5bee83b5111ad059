"""Fills in the tables of docs/reference.md from the code. Run it with `make reference`."""

import inspect
import re
from collections import defaultdict

import click
import yaml

from enbr_adapters.cli.main import main as cli
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_core.model import annotations as ann
from enbr_core.model.finding import ACCEPTABLE, Effect, Reason
from enbr_core.settings import sources
from enbr_core.settings.step_input import FIELDS
from enbr_function.main import main as function
from tests.support.stores import ROOT

PAGE = ROOT / "docs/reference.md"
CHART = ROOT / "deploy/chart"
#: The settings that `resolve_settings` takes from the deployment or the input, and never the XR.
NOT_ANNOTATIONS = {
    "store",
    "control-plane-id",
    "lock-settings",
    "recreatable",
    "allowed-namespaces",
    "webhook",
}


def table(header, rows):
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in (header, *rows))
    first, *rest = (f"| {line} |".replace("  ", " ") for line in lines)
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def code(*names):
    return ", ".join(f"`{name}`" for name in names if name)


def described(thing, pattern):
    """Yield the heading above each line that matches, its name, and its `#:` comment."""
    heading, comment = "", []
    for line in map(str.strip, inspect.getsource(thing).splitlines()):
        if line.startswith("#: "):
            comment.append(line[3:])
            continue
        if line.startswith("# "):
            heading = line[2:]
        elif match := re.match(pattern, line):
            yield heading, match[1], " ".join(comment)
        comment = []


def required(name, meaning):
    assert meaning, f"Say what {name} means, in a `#:` comment above it."
    return meaning


def settings():
    [schema] = (ROOT / "package/input").iterdir()
    version = yaml.safe_load(schema.read_text())["spec"]["versions"][0]
    inputs = version["schema"]["openAPIV3Schema"]["properties"]
    rows, unused = [], dict(FIELDS)
    for _, name, meaning in described(sources, r'"([a-z-]+)": "\w*",'):
        field = re.sub("-(.)", lambda match: match[1].upper(), name)
        field = "enabled" if name == "enable-external-store" else field
        names = code(name, sources._ALSO_SPELT.get(name)) + " †" * (name in NOT_ANNOTATIONS)
        variable = sources._DEPLOYMENT[name]
        field = field if unused.pop(field, None) else ""
        rows.append((names, code(field), code(variable), required(name, meaning)))
    rows += [("", code(field), "", inputs[field]["description"]) for field in unused]
    return table(("Setting", "Input field", "Variable", "What it sets"), rows)


def annotations(heading):
    found = described(ann, r'\w+ = PREFIX \+ "(.+)"')
    rows = [(code(name), required(name, text)) for under, name, text in found if under == heading]
    return table(("Annotation", "What it holds"), rows)


def codes():
    groups = defaultdict(list)
    for heading, name, meaning in described(Reason, r'\w+ = \(?"(\w+)"'):
        reason = Reason(name)
        effect = "trouble" if reason.effect is Effect.TROUBLE else ""
        effect = "risk" if reason in ACCEPTABLE else effect
        groups[heading].append((code(name), effect, required(name, meaning)))
    return "\n\n".join(
        f"### {heading}\n\n{table(('Code', 'Class', 'Meaning'), rows)}"
        for heading, rows in groups.items()
    )


def commands_of(group=cli, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands_of(command, f"{name} ")
        elif name != "webhook":
            yield prefix + name, command


def flags_of(command):
    """Yield each flag as it is typed, and what its help says."""
    context = click.Context(command)
    for option in command.params:
        if isinstance(option, click.Option) and option.name != "version":
            typed, text = option.get_help_record(context)[0], option.help
            default = option.show_default if isinstance(option.show_default, str) else None
            if default is None and not option.is_flag:
                given = option.to_info_dict()["default"]
                default = given and code(*(given if isinstance(given, list) else [given]))
            text += f" The default is {default}." if default else ""
            text += f" It is also read from `{option.envvar}`." if option.envvar else ""
            yield code(typed), text


def takers():
    found = defaultdict(list)
    for name, command in commands_of():
        for flag in flags_of(command):
            found[flag].append(name)
    return found


def commands():
    rows, shared = [], {flag for flag, names in takers().items() if len(names) > 1}
    for name, command in commands_of():
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        summary = re.split(r"(?<=\.)\s", command.help)[0]
        rows.append((f"**{code(' '.join([name, *arguments]))}**", summary))
        rows += [flag for flag in flags_of(command) if flag not in shared]
    return table(("Command, and its own flags", "What it does"), rows)


def shared_flags():
    rows, every = [], [name for name, _ in commands_of()]
    for (typed, text), names in takers().items():
        others = [name for name in every if name not in names]
        if len(others) < len(names):
            rows.append((typed, text, f"All but {code(*others)}" if others else "All"))
        elif len(names) > 1:
            rows.append((typed, text, code(*names)))
    return table(("Flag", "What it does", "Commands"), rows)


def server_flags():
    servers = {"function": function, "webhook": cli.get_command(None, "webhook")}
    found = defaultdict(list)
    for name, command in servers.items():
        for flag in flags_of(command):
            found[flag].append(name)
    rows = [(flag[0], "both" if len(on) > 1 else on[0], flag[1]) for flag, on in found.items()]
    return table(("Flag", "Server", "What it does"), sorted(rows, key=lambda row: row[1]))


def exit_codes():
    listed = re.search(r"Exit codes: (.*)\.", cli.help)[1].split(", ")
    return table(("Exit code", "Meaning"), [item.split(" ", 1) for item in listed])


def chart_values():
    """A value that has no comment in values.yaml shares a row with the others beside it."""
    rows, bare, path, comment = [], defaultdict(list), [], []
    for line in (CHART / "values.yaml").read_text().splitlines():
        if line.strip().startswith("#"):
            comment.append(line.strip().lstrip("# "))
            continue
        if match := re.fullmatch(r"( *)(\w+): ?(.*)", line):
            path[len(match[1]) // 2 :] = [match[2]]
            default = "" if match[3] in ('""', "[]", "{}") else match[3]
            if comment:
                rows.append((code(".".join(path)), code(default), " ".join(comment)))
            elif match[3]:
                bare[default].append(".".join(path))
        comment = []
    rows += [(code(*names), code(default), "") for default, names in bare.items()]
    return table(("Value", "Default", "What it sets"), rows)


def metrics():
    families = (m for m in WebhookMetrics().registry.collect() if m.name.startswith("enbr_"))
    rows = [(code(m.name + "_total" * (m.type == "counter")), m.documentation) for m in families]
    return table(("Metric", "What it measures"), rows)


def alerts():
    files = (CHART / "templates/monitoring.yaml", CHART / "files/alerts.yaml")
    text = re.sub(r'\{\{.*?\}\}(" \}\})?', "…", "".join(path.read_text() for path in files))
    rule = (
        r"- alert: (\w+).*?for: (\w+).*?severity: (\w+).*?^( *)summary: ([^\n]*(?:\n\4 +[^\n]*)*)"
    )
    rows = [
        (code(name), severity, after, " ".join(summary.removeprefix(">-").split()))
        for name, after, severity, _, summary in re.findall(rule, text, re.DOTALL | re.MULTILINE)
    ]
    return table(("Alert", "Severity", "After", "What it says"), rows)


TABLES = {
    "settings": settings,
    "your annotations": lambda: annotations("Annotations that you set"),
    "enbr's annotations": lambda: annotations("Annotations that enbr sets"),
    "commands": commands,
    "shared flags": shared_flags,
    "exit codes": exit_codes,
    "server flags": server_flags,
    "chart values": chart_values,
    "codes": codes,
    "metrics": metrics,
    "alerts": alerts,
}


def filled_in(page):
    for name, make in TABLES.items():
        start, end = f"<!-- generated: {name} -->\n", "<!-- end -->\n"
        before, _, rest = page.partition(start)
        page = f"{before}{start}{make()}\n{end}{rest.split(end, 1)[1]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(filled_in(PAGE.read_text()))

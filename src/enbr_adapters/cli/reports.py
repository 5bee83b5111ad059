"""A report's nodes as text and as JSON. A name is never cut."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import TextWrapper

import click
from attrs import asdict

from enbr_adapters.cli.printing import one_line, say
from enbr_core.cluster.preview import Preview
from enbr_core.cluster.report import Node
from enbr_core.cluster.roles import RoleStatus
from enbr_core.model.finding import Finding, Reason

_BRANCHES = ("├─ ", "└─ ", "│  ")
_PLAIN_BRANCHES = ("|- ", "`- ", "|  ")
_WRAPPER = TextWrapper(100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def say_tree(root: Node, *, only_risks: bool = False) -> None:
    say("\n".join(tree_lines(root, only_risks=only_risks)))


def tree_lines(root: Node, *, only_risks: bool = False) -> Iterator[str]:
    utf = (sys.stdout.encoding or "utf-8").lower().startswith("utf")
    branches = _BRANCHES if utf else _PLAIN_BRANCHES
    return map(one_line, _lines(root, "", "", branches, only_risks))


def _lines(
    node: Node,
    first: str,
    rest: str,
    branches: Sequence[str],
    only_risks: bool,
    said: Sequence[Finding] = (),
) -> Iterator[str]:
    """`said` is the remarks on the node above, which are not repeated for each of its resources."""
    yield f"{first}{title(node)}: {node.state}"
    children = [child for child in node.children if has_risk(child) or not only_risks]
    margin = rest + (branches[2] if children else "   ")
    # That an ID was restored goes without saying.
    for remark in node.remarks:
        if remark.reason is not Reason.RESTORED and remark not in said:
            yield from (margin + line for line in _remark_lines(remark))
    yield from (margin + line for line in (node.preview.lines() if node.preview else ()))
    for child in children:
        last = child is children[-1]
        below = rest + ("   " if last else branches[2])
        yield from _lines(child, rest + branches[last], below, branches, only_risks, node.remarks)


def title(node: Node) -> str:
    name = "/".join(filter(None, (node.namespace if not node.resource else "", node.name)))
    if node.record or not node.resource:
        name = " ".join(filter(None, (name, node.external_name and f"= {node.external_name}")))
    else:
        name = node.external_name or name
    what = f"{node.kind} {name}".strip()
    return f"{node.resource} ({what})" if node.resource else what


def has_risk(node: Node) -> bool:
    """Whether there is something at or below a node that is not safe, even if it is accepted."""
    return any(finding.unsafe or finding.accepted for finding in node.findings())


def label(remark: Finding) -> str:
    return f"{remark.reason} (accepted)" if remark.accepted else remark.reason


def _remark_lines(remark: Finding) -> Iterator[str]:
    yield f"{label(remark)}: {remark.message}"
    if remark.remedy and not remark.accepted:
        yield f"Remedy: {remark.remedy}"


def say_remarks(remarks: Iterable[Finding]) -> None:
    for remark in remarks:
        say(_WRAPPER.fill(one_line(" ".join(_remark_lines(remark)))))


def tally(roots: Iterable[Node], states: Iterable[str]) -> dict[str, int]:
    """Count resources by state, with every state present."""
    counts = Counter(leaf.state for root in roots for leaf in root.leaves())
    return {str(state): counts[state] for state in states}


def in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {state}" for state, n in counts.items() if n) or "no resources"


def verdict(
    roots: Sequence[Node],
    remarks: Sequence[Finding],
    counts: Mapping[str, int],
    words: tuple[str, str] = ("Safe", "Not safe"),
) -> str:
    """The last line. It names the unsafe remarks, since the counts alone may look fine."""
    said = [*remarks, *(finding for root in roots for finding in root.findings())]
    unsafe = ", ".join(sorted({remark.reason for remark in said if remark.unsafe}))
    accepted = ", ".join(sorted({remark.reason for remark in said if remark.accepted}))
    judgement = f"{words[1]} ({unsafe})" if unsafe else words[0]
    line = f"{judgement}: {in_words(counts)}."
    return f"{line} Accepted: {accepted}." if accepted else line


def remarks_json(remarks: Iterable[Finding]) -> list[dict[str, object]]:
    return [
        {
            "reason": remark.reason,
            "message": remark.message,
            "remedy": remark.remedy,
            "unsafe": remark.unsafe,
            "accepted": remark.accepted,
        }
        for remark in remarks
    ]


def role_json(status: RoleStatus) -> dict[str, object]:
    return {
        "clusterId": status.cluster_id,
        "role": status.role,
        "controlPlaneId": status.control_plane_id,
        "active": status.record.active,
        "activeSince": status.record.active_since,
        "handoverTo": status.record.handover_to,
        "rewound": status.rewound,
    }


def _json(node: Node) -> dict[str, object]:
    return {
        "kind": node.kind,
        "namespace": node.namespace,
        "name": node.name,
        "resource": node.resource,
        "externalName": node.external_name,
        "key": node.record,
        "state": node.state,
        "safe": node.safe,
        "remarks": remarks_json(node.remarks),
        "resources": [_json(child) for child in node.children],
        **(_preview_json(node.preview) if node.preview else {}),
    }


def _preview_json(preview: Preview) -> dict[str, object]:
    return {"differences": list(map(asdict, preview.differences)), "notShown": preview.unseen}


def say_report(head: Mapping[str, object], roots: Sequence[Node]) -> None:
    """Print one JSON document, a root at a time: a fleet's would not fit in memory whole."""
    click.echo(json.dumps(head, indent=2).removesuffix("\n}") + ',\n  "roots": [')
    for root in roots:
        click.echo(f"    {json.dumps(_json(root))}{'' if root is roots[-1] else ','}")
    click.echo("  ]\n}")

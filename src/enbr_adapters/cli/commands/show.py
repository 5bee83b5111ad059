"""`enbr show`."""

from typing import Any

import click

from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.printing import note, one_line, say, say_json, say_table, warn
from enbr_core.model.record import Record
from enbr_core.planner.records import Records, State, StoreItem, is_alias
from enbr_core.ports import Stored, Unreadable
from enbr_core.record_edits.reading import item_at, prefixes_around, unreadable_beside

_ENTRIES = {
    "RESOURCE": "resource",
    "KIND": "kind",
    "EXTERNAL NAME": "externalName",
    "NAME": "resourceName",
    "STORED": "storedAt",
}
_HISTORY = {
    "RESOURCE": "resource",
    "EXTERNAL NAME": "externalName",
    "NAME": "resourceName",
    "CAUSE": "cause",
    "WHEN": "at",
}


@command("show")
@click.argument("key")
async def show(ctx: Context, key: str) -> int:
    """Show a record's entries and history. Sealed values are named, never printed.

    \b
    Example:
      enbr show team-a/db/example.org/v1/XDatabase/db-x7k2p --cluster-id prod
    """
    key = key.strip()
    records = await ctx.records(*prefixes_around(key))
    item = item_at(records, key)
    view = {"key": key, "state": records.state(key), "related": _related(records, item)}
    if known := item.record if isinstance(item, Stored) else item.intact:
        view |= _contents(known)
    problems = [str(each.error) for each in unreadable_beside(records, key)]
    if ctx.as_json:
        say_json(ctx.where() | view | {"warnings": problems})
    else:
        _print(view)
    code = warn(problems)
    _suggest(ctx, view)
    return code


def _related(records: Records, item: StoreItem) -> list[str]:
    """The keys that bring an item's state about."""
    if isinstance(item, Unreadable):
        return []
    if is_alias(item.key):
        return list(item.record.targets)
    later = records.successor(item.key)
    return [later] if later else records.rivals(item.key)


def _contents(record: Record) -> dict[str, Any]:
    entries = [
        {
            "resource": resource,
            "group": entry.group,
            "kind": entry.kind,
            "externalName": entry.external_name,
            "resourceName": entry.resource_name,
            "storedAt": entry.stored_at,
            "childKey": entry.child_key,
            "sealedKeys": sorted(entry.sealed),
            "secrets": [
                {"role": s.role, "externalName": s.external_name, "sealedKeys": sorted(s.tokens)}
                for s in entry.secrets
                if s.tokens
            ],
            "movedTo": entry.moved_to,
            "unproven": entry.unproven,
            "unapproved": entry.unapproved,
            "onlyObserved": entry.only_observed,
            "creationBegan": entry.creation.began if entry.creation else "",
        }
        for resource, entry in sorted(record.entries.items())
    ]
    history = [
        {
            "resource": past.resource,
            "externalName": past.external_name,
            "resourceName": past.resource_name,
            "cause": past.cause,
            "at": past.at,
        }
        for past in reversed(record.history)
    ]
    return {"entries": entries, "history": history}


def _print(view: dict[str, Any]) -> None:
    facts = [("Key", view["key"]), ("State", view["state"])]
    label = {State.SUPERSEDED: "Moved to", State.RIVAL: "Rival"}.get(view["state"], "Points to")
    facts += [(label, other) for other in view["related"]]
    for entry in view.get("entries", ()):
        said = {
            "Nested XR": entry["childKey"],
            "Sealed": ", ".join(entry["sealedKeys"]),
            "Secrets": "; ".join(
                f"{s['role']} of {s['externalName']!r} ({', '.join(s['sealedKeys'])})"
                for s in entry["secrets"]
            ),
            "Moved": entry["movedTo"] and f"to {entry['movedTo']}",
            "Unproven": entry["unproven"] and "held until its provider finds it",
            "Waiting": entry["unapproved"] and "held until `enbr adopt FILE --approve`",
            "Observed": entry["onlyObserved"] and "restored only under [Observe]",
            "Creating": entry["creationBegan"]
            and f"Creation began at {entry['creationBegan']}: look for it in the cloud",
        }
        facts += [(label, f"{entry['resource']}: {text}") for label, text in said.items() if text]
    for label, value in facts:
        say(one_line(f"{label + ':':<11}{value}"))
    for title, part, columns in (
        ("Entries", "entries", _ENTRIES),
        ("History, latest first", "history", _HISTORY),
    ):
        if rows := view.get(part):
            say(f"\n{title}:")
            say_table(list(columns), ([row[name] for name in columns.values()] for row in rows))


def _suggest(ctx: Context, view: dict[str, Any]) -> None:
    changed = [past["resource"] for past in view.get("history", ()) if past["externalName"]]
    if view["related"]:
        ctx.suggest("show", view["related"][0])
    elif "entries" not in view:
        note("If you have no export to import it from, you can purge it. Its names are then lost.")
        ctx.suggest("purge", view["key"], "--dry-run")
    elif view["state"] is State.CORRUPT:
        note(
            "The names above are intact, but the function does not use a corrupt record. To repair "
            "it with them, export the store and import that file with --overwrite."
        )
        ctx.suggest("export")
    elif changed:
        ctx.suggest("rollback", view["key"], "--resource", changed[0], "--dry-run")
    else:
        ctx.suggest("status")

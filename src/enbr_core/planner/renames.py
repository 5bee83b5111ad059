"""Carrying entries to another resource key or another XR."""

from collections import Counter

from attrs import evolve

from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, fatal, normal, warning
from enbr_core.model.generated import changing_texts, is_earlier_form, is_volatile
from enbr_core.model.kinds import FoundBy, is_helper, is_listed
from enbr_core.model.record import NO_ENTRY, Entry, Record
from enbr_core.model.snapshot import Resource, Snapshot
from enbr_core.model.wording import purge
from enbr_core.planner.scope import dies_with_object
from enbr_core.planner.unused import is_taken, unclaimed_keys
from enbr_core.settings.resolve import Settings

_CLAIMED = "another desired resource claims that name too. Let only one have it."
_SOURCES = ("previous-key", "restore-from")


def seal_context(identity: str, resource: str, entry: Entry) -> str:
    """What an entry's sealed values are bound to, besides their own keys."""
    return entry.sealed_for or f"{identity}\n{resource}"


def _portable(identity: str, resource: str, entry: Entry) -> Entry:
    if not entry.sealed:
        return entry
    return evolve(entry, sealed_for=seal_context(identity, resource, entry))


def detach(record: Record) -> Record:
    """Return a record's entries and history, fit to be stored for another identity."""
    entries = {key: _portable(record.identity, key, item) for key, item in record.entries.items()}
    return Record(entries=entries, history=record.history)


def rename_entry(record: Record, old: str, new: str) -> Record:
    """Move an entry, with its history, to another resource key."""
    entries = dict(record.entries)
    entries[new] = _portable(record.identity, old, entries.pop(old))
    history = tuple(evolve(p, resource=new) if p.resource == old else p for p in record.history)
    return evolve(record, entries=entries, history=history)


def declared_renames(
    snapshot: Snapshot, settings: Settings
) -> tuple[dict[str, str], list[Finding]]:
    """Return the renames that the composition declares and that are safe, as new key by old."""
    declared = {
        new: old
        for new, desired in snapshot.desired.items()
        if (old := desired.annotations.get(ann.PREVIOUS_RESOURCE_NAME, "").strip()) not in ("", new)
    }
    claims = Counter(declared.values())
    safe, findings = {}, []
    for new, old in sorted(declared.items()):
        before = snapshot.observed.get(old)
        if old in snapshot.desired or claims[old] > 1:
            problem = _CLAIMED
        elif before and dies_with_object(before) and not _disposable(before, settings):
            problem = (
                f"Crossplane would delete {old!r} and what it stands for. Go back to the old name, "
                "make the resource orphan, and then rename it."
            )
        else:
            safe[old] = new
            continue
        findings.append(_unsafe(old, new, problem))
    return safe, findings


def without_taken(
    moves: dict[str, str], record: Record, snapshot: Snapshot
) -> tuple[dict[str, str], list[Finding]]:
    """Refuse the renames whose old resource a partial snapshot leaves out, and the XR still has."""
    taken = [old for old in moves if is_taken(record.entries.get(old, NO_ENTRY), snapshot)]
    safe = {old: new for old, new in moves.items() if old not in taken}
    return safe, [_unsafe(old, moves[old], _CLAIMED) for old in taken]


def _unsafe(old: str, new: str, problem: str) -> Finding:
    message = f"Resource {new!r} takes over from {old!r}, but {problem}"
    return fatal(Reason.RENAME_UNSAFE, message, new)


def _disposable(resource: Resource, settings: Settings) -> bool:
    """Whether deleting a resource loses nothing. That is not so of a Secret or a volume."""
    group, kind = resource.group, resource.kind
    remote = settings.found_by(resource) is FoundBy.REMOTE_NAME
    return remote or is_helper(group, kind) or is_listed(group, kind, settings.recreatable)


def named_after_xr(record: Record, source: str, snapshot: Snapshot) -> dict[str, str]:
    """Return the keys that hold an earlier XR's name or UID, where this one wants its own."""
    name, found = snapshot.composite.name, {}
    if not record.entries or snapshot.desired.keys() <= record.entries.keys():
        return {}
    # A record that was copied for an earlier resource no longer says where it came from.
    told = (snapshot.composite.annotations.get(each, "").strip() for each in _SOURCES)
    earlier = [key.rpartition("/")[2] for key in (*told, *record.moved_from, source) if key]
    unused = unclaimed_keys(record, snapshot) - snapshot.observed.keys()
    for new in sorted(snapshot.desired.keys() - record.entries.keys()):
        candidates = (new.replace(name, old) for old in reversed(earlier))
        if old := next((key for key in candidates if key in unused), None):
            found[old] = new
    return _derived(record, snapshot, unused - found.keys(), set(found.values())) | found


def _derived(
    record: Record, snapshot: Snapshot, unused: set[str], done: set[str]
) -> dict[str, str]:
    """Pair keys that differ only in the UID or the root's name, if just one fits."""
    new_keys = snapshot.desired.keys() - record.entries.keys() - snapshot.observed.keys() - done
    changing = changing_texts(snapshot.composite, keeps_name=False)
    if not snapshot.source.whole:
        # A key that this very XR gives may be that of a resource which is yet to be created.
        unused = {old for old in unused if not is_volatile(old, changing)}
    pairs = {
        (old, new)
        for new in new_keys
        if is_volatile(new, changing)
        for old in unused
        if record.entries[old].kind in ("", snapshot.desired[new].kind)
        and is_earlier_form(old, new, snapshot.composite)
    }
    uses = Counter(key for pair in pairs for key in pair)
    return {old: new for old, new in sorted(pairs) if uses[old] == uses[new] == 1}


def apply_renames(record: Record, safe: dict[str, str]) -> tuple[Record, list[Finding]]:
    """Move each entry whose new key has none yet."""
    findings = []
    for old, new in safe.items():
        if old in record.entries and new not in record.entries:
            record = rename_entry(record, old, new)
            findings.append(normal(Reason.ENTRY_RENAMED, f"Moved entry {old!r} to {new!r}.", new))
        elif _rivals(record.entries.get(old), record.entries.get(new)):
            message = (
                f"Resource {new!r} takes over from {old!r}, but each has its own entry, so that of "
                f"{new!r} is used. Remove the wrong one with {purge('NAME')}."
            )
            findings.append(warning(Reason.UNUSED_ENTRY, message, new))
    return record, findings


def _rivals(old: Entry | None, new: Entry | None) -> bool:
    return bool(old and new and old.external_name not in ("", new.external_name))

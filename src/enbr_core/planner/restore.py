"""Acting on `decide`: putting stored names on the resources that have none."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from enbr_core.model import annotations as ann
from enbr_core.model.decision import Decision, Outcome
from enbr_core.model.finding import Finding, Reason, Severity, fatal, normal, warning
from enbr_core.model.manifest import preserved_names
from enbr_core.model.plan import NO_EDIT, Edit
from enbr_core.model.record import NO_ENTRY, Entry, Record
from enbr_core.model.snapshot import Resource, Snapshot, same_name
from enbr_core.model.wording import quoted, set_id
from enbr_core.planner.borrowed import may_restore, ownership_mark
from enbr_core.planner.decide import Arrival, decide
from enbr_core.planner.draft import Draft
from enbr_core.planner.evidence import created_nothing_else, is_given_up
from enbr_core.planner.mode import Mode
from enbr_core.planner.unused import unused_keys

#: Of the resources that restore-only stops, the cause is given for this many.
_CAUSES_SHOWN = 5


def restore(draft: Draft, tagged: Mapping[str, str]) -> Draft:
    """Fill in what neither desired nor observed state has, whatever the backup scope.

    `tagged` has, by resource, the IDs that AWS tags gave where the record has none.
    """
    snapshot, decisions, edits = draft.snapshot, {}, {}
    findings = list(_unused_entries(draft.record, snapshot))
    arrival = Arrival(draft.mode, draft.settings, snapshot.source.whole, snapshot.rebuild)
    in_use = {(item.group, item.kind, item.name) for item in snapshot.observed.values()}

    for key, desired in snapshot.desired.items():
        observed, entry = snapshot.live(key), draft.record.entries.get(key, NO_ENTRY)
        if key in tagged:
            entry = evolve(entry, external_name=tagged[key], kind="", group="")
        if observed is None:
            decision = decide(key, desired, entry, arrival)
        elif needed := _decide_again(key, observed, entry, arrival, draft):
            decision = needed
        else:
            continue
        decisions[key] = decision
        if decision.finding and decision.finding.severity >= Severity.WARNING:
            findings.append(decision.finding)

        edit = name_edit(decision, desired, observed, entry, draft.now)
        # After a rename the old object is still being deleted, and an apply would land on it.
        if observed is None and (desired.group, desired.kind, entry.resource_name) not in in_use:
            edit |= _generated_name(desired, entry, draft.now)
        if edit != NO_EDIT and decision.outcome is not Outcome.STOPPED:
            edits[key] = edit
            if key not in tagged:  # The search has said where it found the name.
                findings.append(_restored(key, edit, live=observed is not None))
    return evolve(draft.adding(_with_one_stop(findings, draft), edits), decisions=decisions)


def _decide_again(
    key: str, observed: Resource, entry: Entry, arrival: Arrival, draft: Draft
) -> Decision | None:
    """Decide for an object that exists, if it has lost its name or its entry has moved away."""
    desired = draft.snapshot.desired[key]
    has_lost_name = entry.external_name not in ("", observed.known_name) and (
        lacks_name(desired, observed) or observed.shows_placeholder
    )
    if not (entry.moved_to or (has_lost_name and may_restore(entry, desired))):
        return None
    is_own = has_lost_name and not entry.only_observed
    if is_own and is_given_up(observed, entry.external_name, draft.now):
        return None
    if has_lost_name and not created_nothing_else(observed, entry):
        return Decision(Outcome.UNKNOWN, finding=_creation_begun(key, entry))
    # Stopping the pipeline would not keep the provider of a live object from creating.
    decision = decide(key, desired, entry, evolve(arrival, mode=Mode.ACTIVE))
    if entry.moved_to and decision.finding:
        return evolve(decision, finding=evolve(decision.finding, severity=Severity.WARNING))
    return decision


def lacks_name(desired: Resource, observed: Resource | None) -> bool:
    return not desired.external_name and not (observed and observed.known_name)


def name_edit(
    decision: Decision, desired: Resource, observed: Resource | None, entry: Entry, now: str
) -> Edit:
    """The edit that has a provider adopt the cloud resource that was decided on."""
    if not (name := decision.name):
        is_stated = observed is None and same_name(desired.external_name, entry.external_name)
        return _preserved(entry, desired) if is_stated and may_restore(entry, desired) else NO_EDIT
    annotations = {
        ann.EXTERNAL_NAME: name,
        ann.STORED_EXTERNAL_NAME: name,
        ann.EXTERNAL_NAME_RESTORED: now,
        **ownership_mark(entry, desired),
    }
    if desired.external_name:
        annotations[ann.OVERRIDDEN_NAME] = desired.external_name
    # If the provider has begun to create it since this was observed, the apply must fail.
    version = observed.resource_version if observed else ""
    return Edit(annotations, version) | _preserved(entry, desired)


def _generated_name(desired: Resource, entry: Entry, now: str) -> Edit:
    if desired.name or not (entry.resource_name and may_restore(entry, desired)):
        return NO_EDIT
    stamps = {ann.STORED_RESOURCE_NAME: entry.resource_name, ann.RESOURCE_NAME_RESTORED: now}
    return Edit(stamps, name=entry.resource_name)


def _preserved(entry: Entry, desired: Resource) -> Edit:
    """Give back the listed annotations, but for those that the composition sets itself."""
    names = preserved_names(desired.annotations.get(ann.PRESERVE_ANNOTATIONS, ""))
    wanted = (entry.annotations.keys() & names) - dict(desired.extras.preserved).keys()
    return Edit({name: entry.annotations[name] for name in sorted(wanted)}) if wanted else NO_EDIT


def _restored(key: str, edit: Edit, *, live: bool) -> Finding:
    names = (edit.name, edit.annotations.get(ann.EXTERNAL_NAME))
    said = " as ".join(map(repr, filter(None, names))) or "its annotations"
    remedy = f"To have a new one created instead, run {set_id(key, new=True)}." if live else ""
    return normal(Reason.RESTORED, f"Restored resource {key!r}: {said}.", key, remedy=remedy)


def _creation_begun(key: str, entry: Entry) -> Finding:
    return warning(
        Reason.CREATION_BEGUN,
        f"The provider has begun to create resource {key!r}, so its stored external name "
        f"{entry.external_name!r} was not restored.",
        key,
        remedy="Check the cloud for a duplicate, and choose the one that you keep with "
        f"{set_id(key, to='ID')}.",
    )


def _with_one_stop(findings: list[Finding], draft: Draft) -> list[Finding]:
    """Say once what restore-only stops. With a wrong cluster id, that is every resource."""
    stops = [finding for finding in findings if finding.reason is Reason.RESTORE_INCOMPLETE]
    if not stops:
        return findings
    stops.sort(key=lambda stop: stop.resource)
    why = draft.mode.why_it_stops
    message = (
        f"{why}, and the record {draft.found.source or draft.me.key} under cluster id "
        f"{draft.settings.cluster_id!r} cannot restore {quoted(stop.resource for stop in stops)}. "
        + " ".join(stop.message for stop in stops[:_CAUSES_SHOWN])
    )
    others = (finding for finding in findings if finding.reason is not Reason.RESTORE_INCOMPLETE)
    return [*others, fatal(Reason.RESTORE_INCOMPLETE, message, remedy=stops[0].remedy)]


def _unused_entries(record: Record, snapshot: Snapshot) -> Iterator[Finding]:
    new = {
        key: desired
        for key, desired in snapshot.desired.items()
        if not (key in record.entries or desired.external_name or snapshot.live(key))
    }
    unused = {k: record.entries[k] for k in sorted(unused_keys(record, snapshot))} if new else {}
    for key, desired in new.items():
        if alike := [old for old, entry in unused.items() if _could_be(entry, desired)]:
            yield warning(
                Reason.UNUSED_ENTRY,
                f"Resource {key!r} is new, and the store has an unused {desired.kind} under "
                f"{quoted(alike)}.",
                key,
                remedy=f"If it was renamed, annotate it with {ann.PREVIOUS_RESOURCE_NAME}, so "
                "that it adopts the old one. If that is gone for good, run `enbr prune`.",
            )


def _could_be(entry: Entry, desired: Resource) -> bool:
    if not entry.kind:  # The Go function stores none.
        return bool(entry.external_name) and desired.managed
    return bool(entry.external_name or entry.child_key) and entry.kind == desired.kind

"""Holding resources, so that their provider can neither create, change nor delete anything.

Every hold is the same: `managementPolicies: [Observe]`, and an annotation that says why. That lets
it outlast a store that is down and a replica that restarts. The first row that applies counts.

    hold          applies while
    ------------  ----------------------------------------------------------------------------
    standby       another control plane is active, unless the object acts only on this cluster
    other-name    the object shows another ID than the stored one, or one that may be borrowed
    unapproved    the store does not show an approval of an ID that `enbr adopt` stored
    unproven      its provider has not found an ID that a person gave
    observe-only  its XR asks for that
    unproven      its provider has not found a restored ID, under `adoption: verify`
"""

from collections.abc import Mapping
from contextlib import suppress

from attrs import evolve

from enbr_core.calls import Steps
from enbr_core.errors import EnbrError
from enbr_core.model import annotations as ann
from enbr_core.model.decision import Hold
from enbr_core.model.finding import Finding, Reason, note, warning
from enbr_core.model.kinds import FoundBy
from enbr_core.model.plan import NO_EDIT, Edit
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.model.role import Role
from enbr_core.model.snapshot import Policies, Resource, Snapshot, same_name
from enbr_core.model.wording import set_id, subject
from enbr_core.planner.borrowed import must_ask
from enbr_core.planner.draft import Draft
from enbr_core.planner.evidence import is_behind
from enbr_core.planner.mode import Mode
from enbr_core.planner.role import read_role
from enbr_core.settings.resolve import Settings
from enbr_core.settings.validate import Adoption


def can_hold(desired: Resource, settings: Settings) -> bool:
    """Whether a hold applies to a resource. One that is paused stays paused."""
    paused = desired.policies is not None and desired.policies.management == ()
    return desired.managed and not paused and not settings.is_recreatable(desired)


def acts_on_this_cluster(resource: Resource, settings: Settings) -> bool:
    """A standby needs such an Object or Release, for a Secret or a ProviderConfig that it makes."""
    return ann.LOCAL in resource.annotations and settings.found_by(resource) is FoundBy.REMOTE_NAME


def hold_for(
    desired: Resource,
    observed: Resource | None,
    entry: Entry,
    mode: Mode,
    settings: Settings,
    *,
    restored: bool,
    has_other_name: bool = False,
) -> Hold | None:
    """The table above. `restored` says that the resource gets its stored ID with this apply."""
    if not can_hold(desired, settings):
        return None
    if mode is Mode.STANDBY and not acts_on_this_cluster(observed or desired, settings):
        return Hold.STANDBY
    if has_other_name:
        return Hold.OTHER_NAME
    has_its_id = restored or observed or desired.external_name == entry.external_name
    if (entry.unapproved and has_its_id) or _has_lost_entry(observed, entry):
        return Hold.UNAPPROVED
    if entry.unproven and has_its_id:
        return Hold.UNPROVEN
    if settings.observe_only:
        return Hold.OBSERVE_ONLY
    if _verifies(desired, settings) and (restored or _is_unverified(observed)):
        return Hold.UNPROVEN
    return None


def _has_lost_entry(observed: Resource | None, entry: Entry) -> bool:
    """A move, a purge or a lost store is no approval."""
    if observed is None or observed.hold != Hold.UNAPPROVED:
        return False
    return entry.external_name != observed.known_name


def _verifies(desired: Resource, settings: Settings) -> bool:
    # A Helm release may have to be installed anew, and what only observes can create nothing.
    is_exempt = settings.found_by(desired) is FoundBy.REMOTE_NAME or desired.only_observes
    return settings.adoption is Adoption.VERIFY and not is_exempt


def _is_unverified(observed: Resource | None) -> bool:
    """Once an object has had its own policies, it is never held for verification again."""
    if observed is None or observed.ready:
        return False
    return observed.only_observes and ann.EXTERNAL_NAME_RESTORED in observed.annotations


def hold_resources(draft: Draft) -> Draft:
    """Decide which resources are held, given the mode and the record."""
    snapshot, settings = draft.snapshot, draft.settings
    holds, findings = {}, []
    for key, desired in snapshot.desired.items():
        if not can_hold(desired, settings):
            continue
        observed, entry = snapshot.live(key), draft.record.entries.get(key, NO_ENTRY)
        restored = ann.EXTERNAL_NAME in draft.restores.get(key, NO_EDIT).annotations
        doubt = _doubt_about_name(key, observed, draft, restored=restored) if observed else None
        hold = hold_for(
            desired,
            observed,
            entry,
            draft.mode,
            settings,
            restored=restored,
            has_other_name=doubt is not None,
        )
        if hold is None:
            continue
        holds[key] = hold
        if doubt:
            findings.append(doubt)
        elif entry.unproven or (hold is Hold.UNPROVEN and observed):
            findings.append(_unproven(key, entry, observed))
        elif entry.unapproved or hold is Hold.UNAPPROVED:
            findings.append(awaits_approval(key))
    # An approval changes only the store, so the next reconcile must read that again.
    unfinished = draft.unfinished or Hold.UNAPPROVED in holds.values()
    return evolve(draft.adding(findings), holds=holds, unfinished=unfinished)


def _doubt_about_name(
    key: str, observed: Resource, draft: Draft, *, restored: bool
) -> Finding | None:
    if not restored and _would_duplicate(key, observed, draft):
        return _other_name(key, observed, draft.record.entries[key])
    if must_ask(draft.snapshot.desired[key], observed, draft.borrowed.get(key)):
        return _borrowed(key, observed.external_name)
    return None


def _would_duplicate(key: str, observed: Resource, draft: Draft) -> bool:
    """Whether its provider, on finding nothing under the name shown, would create a second one."""
    desired, entry = draft.snapshot.desired[key], draft.record.entries.get(key, NO_ENTRY)
    given_up = observed.annotations.get(ann.DISCARD_EXTERNAL_NAME, "").strip()
    if entry.external_name in ("", observed.known_name, given_up):
        return False
    # A composition that sets another name on a live object does so on purpose, and is obeyed.
    chosen = (
        same_name(desired.external_name, observed.external_name) and not observed.creation_begun
    )
    # While it was held, another control plane may have replaced what it still shows as Ready.
    strict = ann.HELD in observed.annotations or draft.mode.stops_creation
    if is_behind(observed, key, draft.record) and (strict or not (observed.ready or chosen)):
        return True
    return strict and not observed.ready


def holds_without_record(snapshot: Snapshot, settings: Settings) -> Steps[dict[str, Hold] | None]:
    """Decide for an XR that is off or set up wrongly. Neither gets it past a standby's holds."""
    role = Role.NONE
    if settings.control_plane_id and (settings.enabled or shows_standby(snapshot)):
        role = Role.UNKNOWN
        with suppress(EnbrError):
            role = (yield from read_role(settings)) if settings.located else role
    if role is Role.STANDBY:
        return _hold_all(snapshot, settings, Hold.STANDBY)
    released = role in (Role.NONE, Role.ACTIVE) and not (settings.enabled or settings.problems)
    return {} if released else None


def shows_standby(snapshot: Snapshot) -> bool:
    return any(
        item.annotations.get(ann.HELD) == Hold.STANDBY for item in snapshot.observed.values()
    )


def _hold_all(snapshot: Snapshot, settings: Settings, why: Hold) -> dict[str, Hold]:
    xrs = {key for key, item in snapshot.observed.items() if item.child_key}
    desired = snapshot.desired.items()
    return {key: why for key, item in desired if key not in xrs and can_hold(item, settings)}


def hold_edits(
    snapshot: Snapshot, settings: Settings, holds: Mapping[str, Hold] | None
) -> dict[str, Edit]:
    """Return the edits for `holds` or, given None, those that leave each resource as it is."""
    edits = {}
    if settings.observe_only:  # This needs no store, and holds even while enbr is off.
        wanted = _hold_all(snapshot, settings, Hold.OBSERVE_ONLY)
        edits = {key: hold_edit(why, key, snapshot) for key, why in wanted.items()}
    if holds is not None:
        return edits | {key: hold_edit(why, key, snapshot) for key, why in holds.items()}
    for key, desired in snapshot.desired.items():
        if observed := snapshot.live(key):
            why = observed.annotations.get(ann.HELD)
            edit = hold_edit(why, key, snapshot) if why else edits.get(key, NO_EDIT)
            # Crossplane's view may predate a hold or its end. Such an apply must fail.
            fenced = settings.control_plane_id and desired.managed
            edits[key] = edit | Edit(resource_version=observed.resource_version if fenced else "")
    return {key: edit for key, edit in edits.items() if edit != NO_EDIT}


def hold_edit(why: str, key: str, snapshot: Snapshot) -> Edit:
    saves_id = must_save_id(snapshot.live(key), snapshot.desired[key].policies)
    return Edit({ann.HELD: str(why)}, observe_only=True, saves_id=saves_id)


def must_save_id(observed: Resource | None, own: Policies | None) -> bool:
    """Whether a hold must let the provider save an ID, as the resource's own policies would."""
    return bool(observed and observed.awaits_id) and (own or Policies()).late_initializes


def withhold_for_holds(snapshot: Snapshot, edits: Mapping[str, Edit]) -> frozenset[str]:
    """Return the new resources to leave out, where a stop would keep a hold from a live one.

    After a fatal result Crossplane applies nothing, so that resource would go on changing the
    cloud. Leaving the new ones out creates nothing either, and the stop returns once it is held.
    """
    live = {key: item for key in snapshot.desired if (item := snapshot.live(key))}
    # An apply that goes through also deletes what is no longer desired, and that is not held.
    if not snapshot.source.whole or snapshot.observed.keys() - live.keys():
        return frozenset()
    held = (key for key in live if key in edits and ann.HELD in edits[key].annotations)
    lacking = any(ann.HELD not in live[key].annotations for key in held)
    return frozenset(snapshot.desired.keys() - live.keys() if lacking else ())


def _unproven(key: str, entry: Entry, observed: Resource | None) -> Finding:
    name = entry.external_name or (observed.external_name if observed else "")
    remedy = (
        "If that is gone for good, set adoption to immediate, and the provider creates a new one."
    )
    origin = ""
    if entry.unproven:
        origin = ", which `enbr adopt` stored"
        remedy = f"If that ID is wrong, correct it with {set_id(key, to='ID')}."
    has_looked = observed is not None and observed.ready is not None
    return (warning if has_looked else note)(
        Reason.ADOPTION_PENDING,
        f"Resource {key!r} is held at managementPolicies [Observe] until its provider finds "
        f"{name!r}{origin}.",
        key,
        remedy=remedy,
    )


def awaits_approval(key: str) -> Finding:
    return note(
        Reason.APPROVAL_PENDING,
        f"{subject(key)} is held at managementPolicies [Observe] until you approve its adoption.",
        key,
        remedy="Run `enbr adopt FILE --approve`, which first shows what its provider would change.",
    )


def _borrowed(key: str, name: str) -> Finding:
    return warning(
        Reason.ADOPTION_PENDING,
        f"Resource {key!r} has {name!r}, which Crossplane is only known to have observed, so it is "
        "held at managementPolicies [Observe].",
        key,
        remedy=f"To have a new one created, run {set_id(key, new=True)}. To import this one, run "
        f"{set_id(key, to=name)}.",
    )


def _other_name(key: str, observed: Resource, entry: Entry) -> Finding:
    shown = f"the external name {observed.known_name!r}" if observed.known_name else "no name"
    return warning(
        Reason.ADOPTION_PENDING,
        f"Resource {key!r} shows {shown}, while the store has {entry.external_name!r}. It is held "
        "at managementPolicies [Observe], so that nothing is created.",
        key,
        remedy=f"To adopt the stored name, run {set_id(key)}. To give that name up, set "
        f"{ann.DISCARD_EXTERNAL_NAME} on the resource to it.",
    )

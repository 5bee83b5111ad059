"""What happens to a resource that is applied to a cluster which lacks it.

This is the one decision. The function, the webhook and `enbr krm` act on it. `rebuild` asks it
about a resource that exists, for the XR's condition, the metric, `enbr status` and `enbr drill`.

First, which external name does the resource get?

    the entry has                   the manifest                 it gets
    ------------------------------  ---------------------------  ---------------------------
    been moved away                 anything                     a stop
    no ID, and a creation begun     states none                  a stop
    no ID                           anything                     the manifest's, if any
    an ID that was only observed    may change it                the manifest's, if any
    an ID                           states or discards that ID   the manifest's, if any
    an ID                           states another name          see `_in_conflict`
    the ID of another kind          states none                  a stop
    an ID                           states none                  the stored ID

Then, what does its controller do with that?

    its kind is found by            with the stored name         without it
    ------------------------------  ---------------------------  ---------------------------
    nothing, or it is an XR         HARMLESS                     HARMLESS
    its spec                        ADOPTED                      ADOPTED
    an ID in its status             WOULD_CREATE                 WOULD_CREATE
    a name on another cluster       ADOPTED                      by whether that name changes
    its external name               ADOPTED                      WOULD_CREATE
    something else                  UNKNOWN                      WOULD_CREATE, if it is new

An ID does not count as adopted while its entry notes a creation, which may have replaced it.

Last, restore-only and a standby turn WOULD_CREATE into STOPPED.
"""

from attrs import evolve, frozen

from enbr_core.model import annotations as ann
from enbr_core.model.decision import Decision, Outcome
from enbr_core.model.finding import Finding, Reason, Severity, fatal, note, warning
from enbr_core.model.kinds import FoundBy, is_listed, is_named_after_object, plain_group
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.model.snapshot import Resource
from enbr_core.model.wording import purge, subject
from enbr_core.planner.borrowed import may_restore
from enbr_core.planner.creations import began_earlier
from enbr_core.planner.holds import hold_for
from enbr_core.planner.mode import Mode
from enbr_core.planner.preserve_keys import preserves
from enbr_core.settings.resolve import Settings
from enbr_core.settings.validate import NameConflict

_PURGE_ENTRY = purge("NAME")


@frozen
class Arrival:
    """The circumstances in which a resource is applied."""

    mode: Mode
    settings: Settings
    #: The function sees every apply of it, so it can give it its generated name, and go on sending
    #: a stored name in place of the composition's. The webhook and `enbr krm` can do neither.
    has_step: bool = True
    #: The cluster is known to be a rebuilt one, whatever its role.
    rebuild: bool = False

    def is_rebuild_for(self, entry: Entry) -> bool:
        """Whether the entry was stored by another control plane than this one."""
        elsewhere = entry.control_plane not in ("", self.settings.control_plane_id)
        return self.rebuild or elsewhere or self.mode is Mode.STANDBY


def decide(key: str, resource: Resource, entry: Entry, arrival: Arrival) -> Decision:
    """Decide for the resource `key` of a composition. Pass `NO_ENTRY` if the record has none."""
    name, objection = _external_name(key, resource, entry, arrival)
    if objection and objection.severity is Severity.FATAL:
        return Decision(Outcome.STOPPED, finding=objection)

    if objection is None:
        outcome, finding = _outcome(key, resource, entry, name, arrival)
    else:
        outcome, finding = Outcome.UNKNOWN if name else Outcome.WOULD_CREATE, objection
    if outcome is Outcome.WOULD_CREATE and arrival.mode.stops_creation:
        return Decision(Outcome.STOPPED, finding=creation_stopped(finding, arrival.mode))

    mode, settings = arrival.mode, arrival.settings
    hold = hold_for(resource, None, entry, mode, settings, restored=bool(name))
    return Decision(outcome, name, hold, finding)


def _external_name(
    key: str, resource: Resource, entry: Entry, arrival: Arrival
) -> tuple[str, Finding | None]:
    """Return the stored name, if the resource gets it, and anything that speaks against that."""
    stored, stated = entry.external_name, resource.external_name
    if entry.moved_to:
        return "", _moved(key, entry)
    if entry.creation and not (stored or stated or arrival.settings.is_recreatable(resource)):
        return "", began_earlier(key, entry.creation)
    if stored in ("", stated) or not may_restore(entry, resource):
        return "", None
    is_discarded = resource.annotations.get(ann.DISCARD_EXTERNAL_NAME, "").strip() == stored
    if is_discarded and not entry.only_observed:
        return "", None
    if stated and not (resource.managed and _stored_name_wins(entry, arrival)):
        return "", _in_conflict(key, resource, stored, arrival)

    # The Go function stores no kind. A nested XR's kind may change, and its name is no cloud ID.
    is_comparable = bool(entry.kind) and (resource.managed or not entry.child_key)
    if is_comparable and entry.kind != resource.kind:
        return "", _other_kind(key, resource, entry)
    if is_comparable and plain_group(entry.group) not in ("", plain_group(resource.group)):
        return stored, _other_group(key, resource, entry)
    return stored, None


def _stored_name_wins(entry: Entry, arrival: Arrival) -> bool:
    wins = arrival.settings.stored_name_wins(rebuild=arrival.is_rebuild_for(entry))
    return wins and arrival.has_step


def _in_conflict(key: str, resource: Resource, stored: str, arrival: Arrival) -> Finding | None:
    """The manifest states another name than the stored one, and the stored one has not won.

    name-conflict            in a rebuild     otherwise
    -----------------------  ---------------  ---------------
    unset, with roles        stored, or stop  stop
    stored                   stored, or stop  stored, or stop     (it stops where no step runs)
    stop                     stop             stop
    composition, or no roles the manifest's   the manifest's      (with a warning)
    """
    settings = arrival.settings
    is_idle = settings.is_recreatable(resource) or settings.is_found_by_spec(resource)
    if is_idle or not resource.managed:
        return None
    adopt = "leave the name out of the manifest or the composition"
    if arrival.has_step:
        adopt = "set nameConflict: stored, or have the composition leave the name out"
    stops = arrival.mode.stops_creation or settings.name_conflict is not NameConflict.COMPOSITION
    return (fatal if stops else warning)(
        Reason.NAME_OVERRIDDEN,
        f"{subject(key)} comes with the external name {resource.external_name!r}, but the store "
        f"has {stored!r}.",
        key,
        remedy=f"To adopt the stored one, {adopt}. To give it up, run {_PURGE_ENTRY}.",
    )


def _outcome(
    key: str, resource: Resource, entry: Entry, name: str, arrival: Arrival
) -> tuple[Outcome, Finding]:
    """Say what the resource's controller does, given the stored `name` or none."""
    settings = arrival.settings
    found_by = settings.found_by(resource)

    # An XR creates nothing itself, and each of its resources gets a decision of its own.
    if not resource.managed and (entry.child_key or resource.is_xr):
        return Outcome.HARMLESS, _needs_nothing(key, "is an XR")
    if found_by is FoundBy.NOTHING:
        is_vouched_for = is_listed(resource.group, resource.kind, settings.recreatable)
        if entry is NO_ENTRY and preserves(resource) and not is_vouched_for:
            return Outcome.WOULD_CREATE, _needs_nothing(key, "has no entry")
        return Outcome.HARMLESS, _needs_nothing(key, "needs no external name")
    if settings.is_found_by_spec(resource):
        return Outcome.ADOPTED, _needs_nothing(key, "names what it stands for in its spec")
    if found_by is FoundBy.STATUS:
        return Outcome.WOULD_CREATE, unrestorable(key, resource, found_by)
    if found_by is FoundBy.REMOTE_NAME:
        return _on_other_cluster(key, resource, entry, name, arrival)

    if entry is NO_ENTRY:
        return Outcome.WOULD_CREATE, _needs_nothing(key, "has no entry")
    if resource.managed and not (name or resource.external_name):
        return Outcome.WOULD_CREATE, _nameless(key, resource, entry)
    if found_by is not FoundBy.EXTERNAL_NAME:
        return Outcome.UNKNOWN, unrestorable(key, resource, found_by)
    return _unless_replaced(key, entry, name)


def _unless_replaced(key: str, entry: Entry, name: str) -> tuple[Outcome, Finding]:
    if entry.creation:  # Its provider may still look, since the gate lets it create nothing.
        return Outcome.UNKNOWN, evolve(began_earlier(key, entry.creation), severity=Severity.NOTE)
    return Outcome.ADOPTED, _adopted(key, name)


def _on_other_cluster(
    key: str, resource: Resource, entry: Entry, name: str, arrival: Arrival
) -> tuple[Outcome, Finding]:
    """A Release or an Object finds its copy by a name, and under another makes a second one."""
    own_name = resource.name or (entry.resource_name if arrival.has_step else "")
    if is_named_after_object(resource.group, resource.kind):
        was, now = entry.resource_name, own_name
    else:
        was = entry.external_name or ("" if resource.external_name else entry.resource_name)
        now = name or resource.external_name or own_name
    if was in ("", now):
        # With no entry, it is new or its name is in Git. Installing it again does no harm.
        return Outcome.ADOPTED if now else Outcome.HARMLESS, _adopted(key, name)
    return Outcome.WOULD_CREATE, note(
        Reason.VOLATILE_NAME,
        f"{subject(key)} was called {was!r}, and its name would change.",
        key,
        remedy="Pin that name in the Composition, since any other makes a second copy.",
    )


def unrestorable(key: str, resource: Resource, found_by: FoundBy) -> Finding:
    """Say why an external name is not enough for a kind."""
    vouch = f"If it is safe to create again, add {resource.kind}.{resource.group} to recreatable."
    if found_by is FoundBy.STATUS:
        return note(
            Reason.NOT_RESTORABLE,
            f"{subject(key)} has a controller that ignores the external name and keeps the ID in "
            "its status, so a rebuild creates another.",
            key,
            remedy=f"Have its spec name what it stands for. {vouch}",
        )
    return note(
        Reason.IDENTITY_UNKNOWN,
        f"{subject(key)} is of a kind that is not found by an external name, so enbr cannot tell "
        "what a rebuild would do.",
        key,
        remedy=vouch,
    )


def creation_stopped(cause: Finding, mode: Mode) -> Finding:
    way_out = "remove restore-only (require-restore)"
    if mode is Mode.STANDBY:
        way_out = "make this standby the active one with `enbr activate --take-over --force`"
    remedy = (
        "Check the cluster id, the store and any restore-from or override annotation. If its "
        f"kind is safe to create again, add that to recreatable. If it is new, {way_out}."
    )
    stop = evolve(cause, severity=Severity.FATAL, reason=Reason.RESTORE_INCOMPLETE, unsafe=True)
    return evolve(stop, remedy=remedy)


def _needs_nothing(key: str, why: str) -> Finding:
    return note(Reason.NOTHING_TO_RESTORE, f"{subject(key)} {why}.", key)


def _adopted(key: str, name: str) -> Finding:
    if not name:
        return _needs_nothing(key, "gets its name from its manifest")
    return note(Reason.RESTORED, f"{subject(key)} gets its external name from the store.", key)


def _nameless(key: str, resource: Resource, entry: Entry) -> Finding:
    if may_restore(entry, resource):
        why = "discards its stored ID" if entry.external_name else "has no external name stored"
        return _needs_nothing(key, why)
    return note(
        Reason.NOTHING_TO_RESTORE,
        f"{subject(key)} may change its cloud resource, so it does not get the ID "
        f"{entry.external_name!r}, which Crossplane only observed.",
        key,
        remedy=f"To import that ID, state {ann.EXTERNAL_NAME}.",
    )


def _moved(key: str, entry: Entry) -> Finding:
    return fatal(
        Reason.ENTRY_MOVED,
        f"{subject(key)} was moved to {entry.moved_to}, but is still wanted here.",
        key,
        remedy="Remove it from the composition or from Git. If the name now stands for another "
        f"resource, run {_PURGE_ENTRY}.",
    )


def _other_kind(key: str, resource: Resource, entry: Entry) -> Finding:
    return fatal(
        Reason.KIND_MISMATCH,
        f"{subject(key)} is a {resource.kind}, but its stored external name "
        f"{entry.external_name!r} belongs to a {entry.kind}.",
        key,
        remedy="Give the new resource another name in the composition, or remove the entry with "
        f"{_PURGE_ENTRY}.",
    )


def _other_group(key: str, resource: Resource, entry: Entry) -> Finding:
    return warning(
        Reason.GROUP_CHANGED,
        f"{subject(key)} was stored in group {entry.group} and is restored in group "
        f"{resource.group}.",
        key,
        remedy=f"Check that this provider reads {entry.external_name!r} the same way.",
    )

"""Whether a provider may create a cloud resource. It asks just before each attempt.

The first row that applies counts:

    the provider wants to create, and                          the gate
    ---------------------------------------------------------  -----------------------------------
    the kind is recreatable, or acts only on this cluster      allows it
    this control plane is not active, or restore-only is on    refuses
    `decide` gives the object a stored ID, or stops it         refuses, and the ID is restored
    the store has a newer ID than the object shows             refuses
    its kind finds what it made by a name                      allows it: that makes no second one
    an earlier attempt may have created something              refuses, until a person has looked
    it has a restored ID that its provider has never found     refuses, until a person gives that up
    it is new, or its cloud resource has vanished              notes the creation, and allows it

If the store cannot be read, or the note cannot be written, the plan is fatal like any other.
"""

from attrs import evolve

from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, Severity, fatal
from enbr_core.model.kinds import FoundBy
from enbr_core.model.record import NO_ENTRY, Cause, Creation, Entry, Record
from enbr_core.model.snapshot import Resource
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import purge, set_id, subject
from enbr_core.planner.creations import began_earlier, has_begun, has_failed, was_given_its_id
from enbr_core.planner.decide import creation_stopped
from enbr_core.planner.draft import Draft
from enbr_core.planner.evidence import is_older
from enbr_core.planner.holds import acts_on_this_cluster


def judge_creation(draft: Draft) -> Draft:
    """Refuse the snapshot's creation with a fatal finding, or note it in the record."""
    creation, settings = draft.snapshot.creation, draft.settings
    if creation is None:
        return draft
    [(key, observed)] = draft.snapshot.observed.items()
    if settings.is_recreatable(observed) or acts_on_this_cluster(observed, settings):
        return draft

    entry = draft.record.entries.get(key, NO_ENTRY)
    if refusal := _not_allowed_here(key, draft) or _has_other_id(key, observed, entry, draft):
        return draft.adding([refusal])
    if settings.found_by(observed) is FoundBy.REMOTE_NAME:
        return draft
    if refusal := _earlier_attempt(key, observed, entry) or _never_found(key, observed, draft):
        return draft.adding([refusal])

    creation = evolve(creation, follows=entry.creation.began if entry.creation else "")
    entries = {**draft.record.entries, key: evolve(entry, creation=creation)}
    return evolve(draft, record=evolve(draft.record, entries=entries), must_write=True)


def _not_allowed_here(key: str, draft: Draft) -> Finding | None:
    if draft.mode.stops_creation:
        cause = fatal(Reason.RESTORE_INCOMPLETE, f"{subject(key)} would be created.", key)
        return creation_stopped(cause, draft.mode)
    if not draft.writable:
        message = f"{subject(key)} would be created, and its record is now another XR's."
        return fatal(Reason.SECOND_OWNER, message, key)
    return None


def _has_other_id(key: str, observed: Resource, entry: Entry, draft: Draft) -> Finding | None:
    # There is a decision for a live object only if it lacks its ID, or its entry has moved.
    decision = draft.decisions.get(key)
    if decision and decision.finding and decision.finding.severity >= Severity.WARNING:
        return evolve(decision.finding, severity=Severity.FATAL, unsafe=True)
    if decision and decision.name:
        return fatal(Reason.NAME_OUTDATED, f"{subject(key)} lacks its stored ID.", key)

    discarded = observed.annotations.get(ann.DISCARD_EXTERNAL_NAME, "").strip()
    if entry.external_name in ("", observed.known_name, discarded) or not observed.known_name:
        return None
    is_behind = is_older(observed, key, draft.record, draft.snapshot.source)
    if not (is_behind or _was_replaced(key, observed.known_name, draft.record)):
        return None  # Somebody has chosen this name.
    return fatal(
        Reason.NAME_OUTDATED,
        f"{subject(key)} shows {observed.known_name!r}, but the store has the newer "
        f"{entry.external_name!r}.",
        key,
        remedy=f"Give it that one with {set_id(key)}.",
    )


def _was_replaced(key: str, name: str, record: Record) -> bool:
    return any(
        (past.resource, past.external_name) == (key, name) and past.cause is not Cause.UNCONFIRMED
        for past in record.history
    )


def _earlier_attempt(key: str, observed: Resource, entry: Entry) -> Finding | None:
    creation, progress = entry.creation, observed.progress
    if creation is None:
        return None
    if progress is None or progress.uid != creation.object:
        return began_earlier(key, creation)
    return None if _may_try_again(observed, creation) else _lost_track(key, creation)


def _may_try_again(observed: Resource, creation: Creation) -> bool:
    """Whether the provider knows that its last attempt has left nothing that it could duplicate.

    An object that does not show the attempt may come from an etcd snapshot. One that shows a
    success and no failure has had its provider restarted in the middle of a background creation.
    """
    # A provider goes on after an attempt with no result only if its names are deterministic.
    is_repeatable = has_begun(observed, creation) and observed.creation_incomplete
    return is_repeatable or has_failed(observed, creation)


def _lost_track(key: str, creation: Creation) -> Finding:
    return evolve(began_earlier(key, creation), reason=Reason.CREATION_INCOMPLETE)


def _never_found(key: str, observed: Resource, draft: Draft) -> Finding | None:
    """The provider may be looking in the wrong account or region."""
    entry = draft.record.entries.get(key, NO_ENTRY)
    name = entry.external_name
    is_assigned = name not in ("", observed.name, entry.resource_name)
    if not (is_assigned and was_given_its_id(observed)) or entry.found_by == observed.created:
        return None
    is_given_up = any(
        (past.resource, past.external_name) == (key, name)
        and past.cause in (Cause.PURGED, Cause.ABANDONED)
        and seconds(past.at) >= seconds(observed.created)
        for past in draft.record.history
    )
    if is_given_up:
        return None
    return fatal(
        Reason.DEAD_ID,
        f"{subject(key)} has the restored ID {name!r}, and its provider finds nothing under it.",
        key,
        remedy="Check the account and the region in its ProviderConfig. If the cloud resource is "
        f"gone for good, run {purge(key)}.",
    )

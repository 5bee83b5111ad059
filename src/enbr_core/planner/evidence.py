"""Whether the external name that an object shows may replace another one that is stored.

enbr never replaces a stored ID with an older one, or with one that no provider has confirmed.
The first row that applies counts:

    the name that the object shows                                     it is
    -----------------------------------------------------------------  ---------------------
    was replaced by a person, and the new ID is still unproven         older: the store wins
    dates from before the stored ID's `external-create-succeeded`      older: the store wins
    went to history while the object was held, or after it was dumped  older: the store wins
    belongs to a resource that is Ready under it, or has no status     confirmed: it is stored
    came with another creation than the stored ID                      confirmed: it is stored
    follows a stored name that was only a placeholder                  confirmed: it is stored
    is anything else                                                   unconfirmed: history only
"""

from math import inf

from enbr_core.model import annotations as ann
from enbr_core.model.plan import Hold
from enbr_core.model.record import NO_ENTRY, Cause, Entry, Record
from enbr_core.model.snapshot import Resource, Source
from enbr_core.model.timestamps import seconds

#: How long after a restore a provider may first look for the resource.
_FIRST_LOOK_SECONDS = 15 * 60


def is_older(observed: Resource, key: str, record: Record, source: Source) -> bool:
    """The first three rows of the table."""
    entry, name = record.entries.get(key, NO_ENTRY), observed.known_name
    if name in ("", entry.external_name):
        return False
    if entry.unproven and any((p.resource, p.external_name) == (key, name) for p in record.history):
        return True
    return is_behind(observed, key, record, dumped=not source.current)


def is_confirmed(observed: Resource, entry: Entry) -> bool:
    """The rest of the table, for a name that is not older."""
    # Under a hold, upjet becomes Ready with a replacement, and cannot save the new name.
    reads_stored_id = observed.progress and observed.progress.status_id == entry.external_name
    is_ready = observed.ready and not reads_stored_id
    if is_ready or (observed.ready is None and observed.known_name != observed.name):
        return True
    # The Go function stores no creation stamp, but a restored resource starts without one.
    is_comparable = bool(entry.kind) or ann.EXTERNAL_NAME_RESTORED in observed.annotations
    created = observed.annotations.get(ann.CREATE_SUCCEEDED, "")
    is_created_anew = is_comparable and created not in ("", entry.created_at)
    return is_created_anew or is_placeholder(entry, observed)


def is_placeholder(entry: Entry, observed: Resource) -> bool:
    """Whether the stored name is only a `metadata.name` that nothing was seen created under."""
    return entry.external_name in (observed.name, entry.resource_name) and not entry.created_at


def is_outdated(observed: Resource, entry: Entry) -> bool:
    """Whether a resource shows a name from before the creation that gave the stored one.

    A late request, an old dump and an object restored from an old backup all look like this.
    """
    other = entry.external_name not in ("", observed.known_name)
    return other and 0 < _as_of(observed, entry) < _created(entry)


def _created(entry: Entry) -> float:
    """A provider's clock may be far ahead, but no ID was created after enbr stored it."""
    stamp = seconds(entry.created_at)
    return min(stamp, seconds(entry.stored_at) or stamp)


def is_behind(observed: Resource, key: str, record: Record, *, dumped: bool = False) -> bool:
    """As `is_outdated`, or a person has replaced the name, which leaves no stamp.

    Only a dump, or an object that has been held since it was a standby's, can have missed that.
    One with no date is no evidence that a name has come back.
    """
    entry = record.entries.get(key, NO_ENTRY)
    if entry.external_name in ("", observed.known_name):
        return False
    if is_outdated(observed, entry):
        return True
    is_held = observed.annotations.get(ann.HELD) in (Hold.STANDBY, Hold.OTHER_NAME)
    # With the stored ID's own stamp, the object has had that ID, and a person has changed it back.
    is_changed_back = observed.annotations.get(ann.CREATE_SUCCEEDED) == entry.created_at
    return (is_held or (dumped and not is_changed_back)) and any(
        (past.resource, past.external_name) == (key, observed.known_name)
        and past.cause is not Cause.UNCONFIRMED
        and _as_of(observed, entry) < seconds(past.at)
        for past in record.history
    )


def _as_of(observed: Resource, entry: Entry) -> float:
    """The latest time at which the name shown is known to have been right. 0 if unknown."""
    tracked = observed.annotations.get(ann.STORED_EXTERNAL_NAME)
    if tracked == entry.external_name:
        return inf  # The object has had the stored name, so what it shows now came after that.
    since = max(map(observed.stamp, (ann.EXTERNAL_NAME_RESTORED, ann.EXTERNAL_NAME_STORED)))
    # upjet stamps a replacement as a success while the object still shows the dead ID as Ready.
    if tracked == observed.known_name and 0 < since < observed.stamp(ann.CREATE_PENDING):
        return since
    return observed.stamp(ann.CREATE_SUCCEEDED) or since or seconds(observed.created)


def created_nothing_else(observed: Resource, entry: Entry) -> bool:
    """Whether every creation of a resource has failed, or has given the stored name."""
    if observed.creation_incomplete:
        return False
    if ann.CREATE_SUCCEEDED not in observed.annotations:
        return True
    known = seconds(entry.created_at)
    if not known and observed.annotations.get(ann.STORED_EXTERNAL_NAME) == entry.external_name:
        known = observed.stamp(ann.EXTERNAL_NAME_STORED)  # The Go function stores no stamp.
    return 0 < observed.stamp(ann.CREATE_SUCCEEDED) <= known


def is_given_up(observed: Resource, name: str, now: str) -> bool:
    """Whether a person or the provider has removed the external name `name` on purpose."""
    found = observed.annotations
    if found.get(ann.DISCARD_EXTERNAL_NAME, "").strip() == name:
        return True
    # It was given the name, the provider found nothing under it, and now the name is gone.
    lately = seconds(now) - observed.stamp(ann.EXTERNAL_NAME_RESTORED) < _FIRST_LOOK_SECONDS
    restored = lately and found.get(ann.STORED_EXTERNAL_NAME) == name
    return restored and observed.ready is False and ann.CREATE_FAILED not in found

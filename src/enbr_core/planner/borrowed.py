"""Cloud resources that Crossplane has only observed. They may belong to anyone.

Such an ID is given only to an object that only observes. When the object's policies widen:

    the manifest states the ID    It is an import, and Crossplane owns the resource from then on.
    the manifest has no ID        enbr stops sending it and moves it to history. Crossplane then
                                  does what it would do without enbr.

An ID that Crossplane has created or managed stays its own, even while its object only observes.
The webhook's guard has no store, so enbr also marks the object with what it knows: as
`owned-external-name` or as `observed-external-name`.

In two cases enbr holds the object and asks, because either guess could do harm:

- upjet remembers the ID and writes it back, with or without enbr.
- The ID was restored from an entry that did not say whose it was, as the Go function's never do.
"""

from collections.abc import Collection, Sequence

from attrs import evolve

from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, warning
from enbr_core.model.history import retire
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.model.snapshot import Resource, Snapshot

UNSURE = "unsure"


def may_restore(entry: Entry, desired: Resource) -> bool:
    """Whether the entry's names may go to this resource."""
    return not entry.only_observed or desired.only_observes


def is_owned(entry: Entry) -> bool:
    """Whether Crossplane is known to have created or managed the entry's cloud resource."""
    return not entry.only_observed and bool(entry.created_at or entry.imported)


def is_marked(observed: Resource, mark: str) -> bool:
    return observed.annotations.get(mark) == observed.external_name


def is_in_doubt(observed: Resource) -> bool:
    """Whether the ID of an object that only observes may yet be Crossplane's own."""
    may_be_own = ann.EXTERNAL_NAME_RESTORED in observed.annotations or observed.creation_begun
    return may_be_own and not is_marked(observed, ann.OBSERVED_EXTERNAL_NAME)


def ownership_mark(
    entry: Entry, desired: Resource, observed: Resource | None = None
) -> dict[str, str]:
    """The annotation that says what becomes of an ID when the object's policies widen."""
    if not (desired.only_observes and entry.external_name):
        return {}
    if is_owned(entry):
        return {ann.OWNED_EXTERNAL_NAME: entry.external_name}
    # An entry that this very object has made only-observed settles no doubt about it.
    is_sure = not is_in_doubt(observed) if observed else entry.only_observed
    return {ann.OBSERVED_EXTERNAL_NAME: entry.external_name if is_sure else UNSURE}


def borrowed_ids(record: Record, keys: Collection[str]) -> dict[str, str]:
    """For each of `keys`, the latest ID that Crossplane only observed and has not imported."""
    found: dict[str, str] = {}
    past = (each for each in record.history if each.resource in keys)
    entries = ((key, record.entries[key]) for key in keys if key in record.entries)
    known = [(p.resource, p.external_name, p.cause is Cause.ONLY_OBSERVED) for p in past]
    known += [(key, e.external_name, e.only_observed) for key, e in entries]
    for key, name, only_observed in known:
        if only_observed:
            found[key] = name
        elif found.get(key) == name:
            del found[key]
    return found


def has_come_back(observed: Resource, borrowed: str | None) -> bool:
    """Whether an object shows a borrowed ID again, after enbr took that off it."""
    return observed.external_name == borrowed and is_marked(observed, ann.DISCARD_EXTERNAL_NAME)


def must_ask(desired: Resource, observed: Resource, borrowed: str | None) -> bool:
    """Whether an object is held until a person says if it may own the ID that it shows."""
    if observed.external_name != borrowed or not desired.may_change:
        return False
    is_unstated = not desired.external_name and not observed.may_change
    return has_come_back(observed, borrowed) or (is_unstated and is_in_doubt(observed))


def still_observes(observed: Resource) -> bool:
    """Whether its own policies only observe, or did until now."""
    found = observed.annotations
    is_hidden = ann.HELD in found and ann.OBSERVED_EXTERNAL_NAME not in found
    is_own = is_marked(observed, ann.OWNED_EXTERNAL_NAME)
    return observed.only_observes and not (is_hidden or is_own)


def with_ownership(
    entry: Entry,
    old: Entry,
    desired: Resource | None,
    observed: Resource,
    history: Sequence[PastName],
) -> Entry:
    """Note in an updated entry whether Crossplane only observes its resource, or has managed it."""
    name = entry.external_name
    is_new = name != old.external_name
    if is_new and (entry.only_observed or entry.imported):
        entry = evolve(entry, only_observed=False, imported=False)
    if not (name and name == observed.known_name and observed.managed):
        return entry
    stated = desired is not None and desired.external_name == name
    borrowed = (p.external_name for p in history if p.cause is Cause.ONLY_OBSERVED)
    is_lent = entry.only_observed or (is_new and name in borrowed)

    # If the store was lost, only the object shows that enbr had taken this ID off it.
    may_be_lent = is_lent or (is_new and not observed.creation_begun)
    if may_be_lent and has_come_back(observed, name):
        only_observed, imported = True, False
    elif desired is not None and desired.may_change and (stated or not still_observes(observed)):
        # Until the object itself has the wider policies, the ID may yet be taken off it.
        if entry.only_observed and not (stated or observed.may_change):
            return entry
        only_observed, imported = False, not entry.created_at
    elif still_observes(observed) or (desired is not None and desired.only_observes):
        if is_new or old.unproven:  # An earlier creation's stamp says nothing about this ID.
            owned = not stated and entry.created_at not in ("", old.created_at)
        else:
            owned = is_owned(entry)
        # The store may have left an ID out while Crossplane managed it.
        owned = owned or is_marked(observed, ann.OWNED_EXTERNAL_NAME)
        owned = owned or any(
            (past.external_name, past.cause) == (name, Cause.POLICY_CHANGE) for past in history
        )
        only_observed, imported = not owned, owned and not entry.created_at
    else:
        return entry
    if (only_observed, imported) == (entry.only_observed, entry.imported):
        return entry
    return evolve(entry, only_observed=only_observed, imported=imported)


def give_up_borrowed(record: Record, snapshot: Snapshot, now: str) -> tuple[Record, list[Finding]]:
    """Move each borrowed ID to history whose resource now has wider policies and not that ID."""
    findings = []
    for key, desired in snapshot.desired.items():
        entry = record.entries.get(key, NO_ENTRY)
        if not (entry.only_observed and desired.may_change):
            continue
        observed = snapshot.live(key)
        if entry.external_name not in (desired.external_name, observed and observed.known_name):
            record = retire(record, [key], now)
            findings.append(_given_up(key, entry.external_name))
    return record, findings


def _given_up(key: str, name: str) -> Finding:
    message = (
        f"Crossplane only observed {name!r}, and resource {key!r} now has wider management "
        "policies, so it does not get that ID. The ID moved to history. To import a resource, "
        f"state {ann.EXTERNAL_NAME} in the same change that widens the policies."
    )
    return warning(Reason.ONLY_OBSERVED, message, key)

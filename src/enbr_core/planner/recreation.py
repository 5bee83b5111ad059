"""An XR or a resource that is created again, where an earlier one was deleted and not lost.

Its record still has the earlier XR's names. Two kinds of them must not simply come back:

- The ID of a resource that was deleted with that XR is dead. Its neighbours would resolve their
  references to it, and keep it after its provider has replaced it.
- An external name that was only the object's own `metadata.name` is not the one that is meant, if
  the composition now gives the object another.
"""

from attrs import evolve

from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, fatal, normal
from enbr_core.model.generated import changing_texts, is_volatile
from enbr_core.model.history import retire
from enbr_core.model.key import SELF
from enbr_core.model.snapshot import same_name
from enbr_core.model.wording import quoted
from enbr_core.planner import scope
from enbr_core.planner.decide import Arrival
from enbr_core.planner.draft import Draft
from enbr_core.settings.validate import NameConflict, OnRecreate


def handle_recreation(draft: Draft) -> Draft:
    settings = draft.settings
    is_told_to_adopt = settings.on_recreate is OnRecreate.ADOPT or settings.names_source
    if is_told_to_adopt or draft.mode.stops_creation or not draft.snapshot.source.current:
        return draft

    renamed, dead = _renamed(draft), _probably_dead(draft)
    if settings.on_recreate is OnRecreate.CREATE:
        return _give_up(draft, sorted({*renamed, *dead}))
    if dead:
        return evolve(draft.adding([_deleted_before(dead)]), writable=False)
    if renamed and settings.name_conflict is NameConflict.STOP:
        stopped = draft.adding(_name_conflict(key, draft) for key in renamed)
        return evolve(stopped, record=retire(draft.record, renamed, draft.now), writable=False)
    return _give_up(draft, renamed)


def _renamed(draft: Draft) -> list[str]:
    """The new resources whose stored ID is their old object's name, and that have another now."""
    snapshot, settings = draft.snapshot, draft.settings
    if not (snapshot.source.composed and draft.writable):
        return []
    arrival, found = Arrival(draft.mode, settings), []
    changing = changing_texts(snapshot.composite, keeps_name=False)
    for key, entry in sorted(draft.record.entries.items()):
        desired = snapshot.desired.get(key)
        if desired is None or snapshot.live(key) or desired.external_name:
            continue
        was_own_name = bool(entry.kind) and same_name(entry.external_name, entry.resource_name)
        if not was_own_name or desired.name in ("", entry.resource_name):
            continue
        # Nobody chose a name that is made from the XR's UID or generated name.
        is_chance = is_volatile(desired.name, changing)
        stored_wins = settings.stored_name_wins(rebuild=arrival.is_rebuild_for(entry))
        if is_chance or stored_wins or entry.is_pending:
            continue
        if settings.name_conflict is NameConflict.COMPOSITION:
            # As the Go function does, restore what the backup scope takes in. And if the record
            # has moved, the XR has another name, from which the object's may well be made.
            is_in_scope = scope.in_scope(scope.policies_of(desired, None), settings)
            if is_in_scope or entry.orphaned or draft.found.source != str(draft.me.key):
                continue
        found.append(key)
    return found


def _probably_dead(draft: Draft) -> list[str]:
    settings, snapshot, entries = draft.settings, draft.snapshot, draft.record.entries
    if not snapshot.source.whole and any(item.tracked for item in snapshot.desired.values()):
        return []  # The function has seen the whole XR, and has let this resource through.
    if not (snapshot.observed or snapshot.composite.uid in draft.record.owners):
        suspects = set(entries)  # Some resources are not desired until others are Ready.
    elif settings.has_webhook:  # It notes each deletion, so it has missed that of this object.
        suspects = snapshot.desired.keys() - snapshot.observed.keys()
    else:
        return []
    wanted = {item.external_name for item in snapshot.desired.values()}
    return sorted(
        key
        for key in suspects
        if (entry := entries.get(key))
        if entry.deletes and same_name(entry.control_plane, settings.control_plane_id)
        # A name that the user or Crossplane chose serves a new resource just as well.
        if entry.external_name not in ("", entry.resource_name, *wanted)
    )


def _give_up(draft: Draft, keys: list[str]) -> Draft:
    if not keys:
        return draft
    record = retire(draft.record, keys, draft.now)
    message = f"Moved the names of {quoted(keys)} to history, so that new resources are created."
    return evolve(
        draft.adding([normal(Reason.CREATED_ANEW, message)]), record=record, must_write=True
    )


def _deleted_before(dead: list[str]) -> Finding:
    if dead == [SELF]:
        return fatal(
            Reason.DELETED_BEFORE,
            "An earlier object of this name on this control plane had a policy to delete, so its "
            "stored ID may be dead.",
            remedy="If the cloud resource is gone and you want a new one, annotate this one in Git "
            f"with {ann.ON_RECREATE}: create. If it still exists, as after a finalizer was removed "
            f"by hand, use {ann.ON_RECREATE}: adopt.",
        )
    return fatal(
        Reason.DELETED_BEFORE,
        f"This control plane had {quoted(dead)} before, with a policy to delete, so any stored ID "
        "is probably dead.",
        remedy="If you deleted them and want new resources, annotate this XR or its claim in Git "
        f"with {ann.ON_RECREATE}: create. If the resources still exist, as after restoring an etcd "
        f"snapshot, use {ann.ON_RECREATE}: adopt.",
    )


def _name_conflict(key: str, draft: Draft) -> Finding:
    return fatal(
        Reason.NAME_OVERRIDDEN,
        f"Resource {key!r} is now called {draft.snapshot.desired[key].name!r}, but the store has "
        f"{draft.record.entries[key].external_name!r}, which was its name and its ID.",
        key,
        remedy="To have one created under the new name, annotate this XR or its claim in Git with "
        f"{ann.ON_RECREATE}: create. To adopt the stored one, use {ann.ON_RECREATE}: adopt.",
    )

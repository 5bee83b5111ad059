"""The only changes to a cluster id's role. Each is conditional on the role as it was read.

A conflict raises `ConflictError`: whoever asked must look at the new state, and decide again.
"""

from contextlib import suppress

from attrs import evolve

from enbr_core.calls import Get, ListClusterIds, PutLease, ReadLease, RegisterClusterId, Steps
from enbr_core.errors import AccessDeniedError, ConflictError, CorruptRecordError
from enbr_core.model.plan import Put
from enbr_core.model.record import Lease, Record
from enbr_core.model.role import ROLE_KEY
from enbr_core.planner.lease import first_lease
from enbr_core.planner.records import Records, StoreItem
from enbr_core.ports import SeenLease, Stored, Unreadable
from enbr_core.record_edits.change import ChangeSet, RecordChange
from enbr_core.record_edits.reading import peek

_ATTEMPTS = 10


def read_activation() -> Steps[Stored | None]:
    stored: Stored | None = yield Get(ROLE_KEY)
    return stored


def read_for_take_over(*, force: bool) -> Steps[StoreItem | None]:
    """Read the role record. Only a forced take-over may replace one that is corrupt."""
    seen = yield from peek(ROLE_KEY)
    if isinstance(seen, Unreadable) and not isinstance(seen.error, CorruptRecordError):
        raise seen.error
    if isinstance(seen, Unreadable) and not force:
        raise CorruptRecordError(
            f"{seen.error} To replace it, run `enbr activate --take-over --force` for the control "
            "plane that should be active."
        )
    return seen


def role_record(seen: StoreItem | None) -> Record:
    """The role record, which is empty if there is none that can be read."""
    return seen.record if isinstance(seen, Stored) else Record()


def activate(
    seen: StoreItem | None, control_plane_id: str, now: str, token: str = ""
) -> Steps[None]:
    """Make a control plane the active one. This also ends a handover.

    Give a random `token` if its cluster is at hand, so that no copy of that cluster stays active.
    """
    yield from _write(seen, Record(active=control_plane_id, active_since=now), token=token)


def fence(seen: Stored, target: str) -> Steps[None]:
    """Begin a handover. Until it ends, every control plane is a standby."""
    yield from _write(seen, evolve(seen.record, handover_to=target))


def lift_fence(seen: Stored) -> Steps[None]:
    """Abort a handover, so that its source is active again."""
    yield from _write(seen, evolve(seen.record, handover_to=""))


def register(cluster_id: str) -> Steps[None]:
    """Add a cluster id to the list that `enbr clusters` reads. The list decides nothing."""
    yield RegisterClusterId(cluster_id)


def enlist(cluster_id: str) -> Steps[list[str]]:
    """Register a cluster id, and return a warning if a policy for that one id does not allow it."""
    try:
        yield from register(cluster_id)
    except AccessDeniedError as error:
        return [
            f"You may not add {cluster_id!r} to the list of registered ids. It works all the same, "
            f"but `enbr clusters` shows it only with --cluster-id. {error}"
        ]
    return []


def list_registered() -> Steps[tuple[list[str], str]]:
    """Return the registered cluster ids or, if they may not be listed, a sentence that says so."""
    try:
        return (yield ListClusterIds()), ""
    except AccessDeniedError as error:
        return [], f"You may not list the registered cluster ids. {error}"


def _write(seen: StoreItem | None, role: Record, *, token: str = "") -> Steps[None]:
    """Replace `seen` with `role`. That the webhook has advanced the count since is no conflict."""
    agreed = role_record(seen)
    for _ in range(_ATTEMPTS if isinstance(seen, Stored) else 1):
        if isinstance(seen, Stored):
            seen = yield from read_activation()
            if not _is_same_role(role_record(seen), agreed):
                break
        with suppress(ConflictError):
            lease = yield from _lease_for(role, role_record(seen), token)
            yield Put(ROLE_KEY, evolve(role, lease=lease), seen.revision if seen else None)
            return
    # The conflict may be with this very write, whose reply was lost.
    if not _is_same_role(role_record((yield from read_activation())), role):
        raise ConflictError("The role record changed since it was read. Try again.")


def _is_same_role(one: Record, other: Record) -> bool:
    return evolve(one, lease=None) == evolve(other, lease=None)


def _lease_for(role: Record, old: Record, token: str) -> Steps[Lease | None]:
    """Return the Lease that `role` gets. With none, the first webhook that has its id begins one.

    That would be a race between a cluster and its clones. So, given a `token`, this writes the
    Lease of the cluster that is being activated, if the store or the cluster shows one for its id.
    """
    is_same_id = role.active == old.active
    if not (token and old.lease):
        return old.lease if is_same_id else None
    seen: SeenLease = yield ReadLease(old.lease.namespace, old.lease)
    if not (is_same_id or seen.lease.count):
        return None
    lease = first_lease(evolve(role, lease=old.lease), seen.lease, token)
    return lease if (yield PutLease(lease, seen.version)) else None


def forget_deletions(records: Records) -> ChangeSet:
    """Plan what must follow the take-over of a rewound cluster, which has lost objects undeleted.

    Its entries name this very control plane, so an XR that is applied late would pass for one that
    was deleted here, and `on-recreate: create` would duplicate it. A live object notes its policy
    again at its next backup.
    """
    changes = []
    for item in records.current:
        entries = {key: evolve(each, deletes=False) for key, each in item.record.entries.items()}
        changes.append(RecordChange(item.key, item, evolve(item.record, entries=entries), phase=0))
    return ChangeSet(tuple(changes), may_grow=True)

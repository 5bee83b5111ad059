"""Who may write a cluster id's records. Every command's writes pass this one rule."""

from attrs import frozen

from enbr_core.errors import EnbrError
from enbr_core.model.record import Lease, Record
from enbr_core.model.role import why_rewound


class NotActiveError(EnbrError):
    """The writer is not the active control plane, so the write was not made."""


@frozen
class Writer:
    """Whoever wants to write."""

    #: Empty if no cluster is at hand. Such a writer is not asked whether it is the active one.
    control_plane_id: str = ""
    #: The target of the handover that the writer is carrying out.
    handing_to: str = ""


def check_may_write(
    writer: Writer, role: Record | None, cluster_id: str, lease: Lease | None = None
) -> None:
    """Raise `NotActiveError` unless `role`, the cluster id's role record, allows the write.

    `lease` is that of the writer's cluster.
    """
    me = writer.control_plane_id
    if role is None or not role.active:
        if me:
            raise NotActiveError(
                f"The cluster id {cluster_id!r} is not registered, so this control plane stores "
                "nothing. If the id or the store is mistyped, correct it: `enbr clusters` lists "
                "the ids. If they are right, run `enbr activate`."
            )
    elif why := why_rewound(role, lease):
        raise NotActiveError(
            f"This cluster is a standby for the cluster id {cluster_id!r}, and a standby writes no "
            f"record. {why} Choose the active cluster with --context or, if there is none, take "
            "over with `enbr activate --take-over`."
        )
    elif role.handover_to and writer != Writer(role.active, role.handover_to):
        raise NotActiveError(
            f"The cluster id {cluster_id!r} is being handed over from {role.active!r} to "
            f"{role.handover_to!r}, and no record is written meanwhile. Run `enbr handover` again "
            "to finish it, or add --abort."
        )
    elif me not in ("", role.active):
        raise NotActiveError(
            f"The control plane {me!r} is a standby for the cluster id {cluster_id!r}, and a "
            f"standby writes no record. The active one is {role.active!r}. Choose its cluster with "
            "--context or, if it is gone, take over with `enbr activate --take-over`."
        )

"""Named sources: records of another identity that an XR is told to start from."""

from collections.abc import Iterator

from attrs import evolve

from enbr_core.calls import Get, Steps
from enbr_core.errors import CorruptRecordError, NewerFormatError
from enbr_core.model.finding import Finding, Reason, fatal, warning
from enbr_core.model.key import Identity, Key
from enbr_core.model.record import Record
from enbr_core.model.snapshot import Snapshot
from enbr_core.model.wording import set_id
from enbr_core.planner.records import follow, follow_child
from enbr_core.ports import Stored
from enbr_core.settings.resolve import Settings


def _named(me: Identity, settings: Settings) -> Iterator[tuple[str, Key, bool]]:
    """Each source: the setting that names it, its key, and whether it must exist."""
    if settings.restore_from:
        yield "restore-from", settings.restore_from, True
    if settings.override_kind or settings.override_namespace:
        key = evolve(
            me.key,
            kind=settings.override_kind or me.key.kind,
            namespace=settings.override_namespace or me.key.namespace,
        )
        yield "override-kind or override-namespace", key, settings.restore_only
    if settings.previous_key and settings.previous_key != me.key:
        yield "previous-key", settings.previous_key, False


def read_source(me: Identity, settings: Settings) -> Steps[tuple[Stored | None, list[Finding]]]:
    """Read the first named source that exists, unless one before it is fatal."""
    findings = []
    for setting, key, required in _named(me, settings):
        if key != me.key and not me.may_read(key, settings.allowed_namespaces):
            message = (
                f"{setting} names {key}, which an XR of namespace {me.tenant!r} may not read. To "
                f"allow it, add {key.namespace!r} to the setting allowedNamespaces."
            )
            return None, [fatal(Reason.SOURCE_OUT_OF_REACH, message)]
        reading = follow_child(key) if key == settings.previous_key else _latest_copy(str(key))
        if stored := (yield from reading):
            return stored, []
        message = (
            f"{setting} names {key}, but cluster id {settings.cluster_id!r} has no such record. "
            "Find the key with `enbr list`, or remove the annotation."
        )
        if required:
            return None, [fatal(Reason.SOURCE_MISSING, message)]
        findings.append(warning(Reason.SOURCE_MISSING, message))
    return None, findings


def _latest_copy(key: str) -> Steps[Stored | None]:
    """Read the record at `key` or its successor. If that is gone, the superseded copy will do."""
    stored: Stored | None = (yield from follow(key)) or (yield Get(key))
    return stored


def check_unused_source(
    me: Identity, record: Record, snapshot: Snapshot, settings: Settings
) -> Steps[list[Finding]]:
    """Warn if `restore-from` has names that the XR does not use, since it has its own record."""
    key = settings.restore_from
    if key is None or key == me.key or not me.may_read(key, settings.allowed_namespaces):
        return []
    try:
        source = yield from _latest_copy(str(key))
    except (CorruptRecordError, NewerFormatError):
        return []  # It may have been copied long ago, and must not hold up the XR's own record.
    offered = source.record.entries if source else {}
    known = {(past.resource, past.external_name) for past in record.history}
    known |= {(resource, entry.external_name) for resource, entry in record.entries.items()}
    return [
        _ignored(resource, offered[resource].external_name, key, record, snapshot)
        for resource in sorted(offered.keys() & snapshot.desired.keys())
        if offered[resource].external_name not in ("", snapshot.desired[resource].external_name)
        and (resource, offered[resource].external_name) not in known
    ]


def _ignored(resource: str, name: str, source: Key, record: Record, snapshot: Snapshot) -> Finding:
    message = (
        "restore-from is ignored, because this XR has a record of its own. So resource "
        f"{resource!r} does not get the external name {name!r} from {source}, and may be a "
        "duplicate. If that name is no longer wanted, remove the annotation. To adopt it, run "
        f"{set_id(resource, to=name)} or, if the resource does not exist yet, purge the XR's own "
        "record."
    )
    about_to_create = resource not in record.entries and snapshot.live(resource) is None
    return (fatal if about_to_create else warning)(Reason.SOURCE_IGNORED, message, resource)

"""The writes that store a record, in an order that a crash between any two cannot harm."""

from collections.abc import Iterator

from attrs import evolve

from enbr_core.model.finding import Finding, Reason, warning
from enbr_core.model.plan import Put
from enbr_core.model.record import Record
from enbr_core.model.record_size import RECORD_LIMITS, estimate_size
from enbr_core.planner.draft import Draft
from enbr_core.planner.find_record import LINEAGE
from enbr_core.planner.unused import unused_keys

#: The share of its limit from which a record is reported. Sealed Secrets never take it further.
NEARLY_FULL = 0.5


def plan_writes(draft: Draft) -> tuple[Put, ...]:
    me, snapshot, found, record = draft.me, draft.snapshot, draft.found, draft.record
    if not (found.source or record.entries):
        return ()
    key, own, alias = str(me.key), found.own, found.alias
    # An XR that has only read the record so far has not taken it over. Nor has one in a dump,
    # which may be old.
    owns = snapshot.source.current and (snapshot.observed or found.ancestors)
    record = _owned(draft, takes_over=bool(owns))
    put_record = []
    if own is None or own.record != record:
        put_record = [Put(key, record, own.revision if own else None)]
    pointer = Record(targets=tuple(sorted({key, *found.rivals})))
    put_alias = []
    if alias is None or alias.record != pointer:
        put_alias = [Put(me.alias, pointer, alias.revision if alias else None)]
    retire = [Put(a.key, evolve(a.record, superseded_by=key), a.revision) for a in found.ancestors]
    # The record goes first, because an alias that points at nothing stops its XR.
    return (*put_record, *put_alias, *retire)


def _owned(draft: Draft, *, takes_over: bool) -> Record:
    me, xr, record = draft.me, draft.snapshot.composite, draft.record
    if xr.uid and takes_over:
        owners = (*(uid for uid in record.owners if uid != xr.uid), xr.uid)[-LINEAGE:]
        record = evolve(record, owners=owners, control_plane=draft.settings.control_plane_id)
    return evolve(
        record,
        identity=me.alias,
        claim_kind=xr.claim_kind or record.claim_kind,
        moved_from=tuple(key for key in record.moved_from if key != str(me.key)),
    )


def check_size(draft: Draft) -> Iterator[Finding]:
    """Warn while there is still room. A record that is full takes no new name."""
    if not draft.snapshot.source.whole and draft.record == draft.found.record:
        return  # Or a sweep would measure the record, and say this, for each of its resources.
    limit = RECORD_LIMITS.get(draft.settings.store.scheme)
    if limit and (size := estimate_size(draft.record)) > NEARLY_FULL * limit:
        unused = unused_keys(draft.record, draft.snapshot) - draft.snapshot.observed.keys()
        remedy = "Run `enbr prune`." if unused else "Split the composition into nested XRs."
        message = (
            f"The record {draft.me.key} takes about {size // 1024:,} KiB of the {limit // 1024:,} "
            f"KiB that the store allows. Entries not in use: {len(unused):,}. {remedy}"
        )
        yield warning(Reason.RECORD_NEARLY_FULL, message)

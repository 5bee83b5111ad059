"""Where to put an entry, so that an XR finds it: in the record that it has, or in a new one."""

import hashlib
from collections.abc import Sequence

from attrs import evolve, frozen

from enbr_core.errors import InputError
from enbr_core.model.key import Identity, Key
from enbr_core.model.record import Record
from enbr_core.model.wording import listed, purge
from enbr_core.planner.records import Records
from enbr_core.ports import Stored
from enbr_core.record_edits.change import RecordChange

#: An XR's name is also the value of a label.
_NAME_LENGTH = 63


@frozen
class RecordPlace:
    """An XR's record and alias, either of which may not exist yet."""

    key: str
    alias: str
    stored: Stored | None
    has_alias: bool

    @property
    def record(self) -> Record:
        return self.stored.record if self.stored else Record(identity=self.alias)

    def changes(self, record: Record, remark: str = "") -> list[RecordChange]:
        """The record goes first, because an alias that points at nothing stops its XR."""
        change = RecordChange(self.key, self.stored, record, remark=remark)
        # The function gives a record of the Go function's its identity and its alias.
        if self.has_alias or not record.identity:
            return [change]
        return [change, RecordChange(self.alias, None, Record(targets=(self.key,)))]


def locate(records: Records, key: Key, *, claim_top: bool) -> RecordPlace:
    """Find the record that the XR of `key` would use, under whatever version or generated name."""
    alias = key.alias(claim_top=claim_top)
    match = records.of(Identity(key, alias, tenant=""))
    # The XR may come under another name than `key` has, so a record at that key settles nothing.
    if len(match.current) > 1:
        raise InputError(
            f"Several records could be this XR's: {listed(item.key for item in match.current)}. "
            "Remove the stale ones with `enbr purge KEY`, and run this again."
        )
    # A new record would lift the function's stop, and all the rest would be created again.
    if match.lost:
        raise InputError(
            f"The store says that {key.kind} {key.name} had a record, but it is gone. Import an "
            "export first. If the record was removed on purpose, run "
            f"{purge(key=alias if match.alias else str(key))}."
        )
    stored = match.record
    return RecordPlace(stored.key if stored else str(key), alias, stored, match.alias is not None)


def generated_name(prefix: str, seed: str, digits: int = 12) -> str:
    """Name an object as Crossplane would, but alike on every run, so that a rerun can finish."""
    start = prefix[: _NAME_LENGTH - digits - 1].rstrip("-.")
    digest = hashlib.sha256(seed.encode(errors="surrogatepass")).hexdigest()
    return f"{start}-{digest[:digits]}"


def all_or_nothing(changes: Sequence[RecordChange], why: str) -> tuple[RecordChange, ...]:
    """If any change is skipped, skip the others too, for the reason `why`."""
    if not any(change.skipped for change in changes):
        return tuple(changes)
    return tuple(evolve(change, skipped=why) if change.is_due else change for change in changes)

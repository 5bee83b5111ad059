"""Which record is an XR's. The function, the webhook and every command ask it here.

A cluster id holds three sorts of item. A *record* holds the names of one XR's resources, under a
key that a rebuild may change: a claim's XR gets a new suffix, and an XRD a new version. An *alias*
is keyed by the XR's *identity*, which leaves those parts out, and points at the record. The *role*
names the active control plane.

A record moves in three writes: a copy at the new key, the alias, and a mark on the old copy that
says where it went. A crash may come between any two. So an old copy is *superseded* if it has that
mark, and also if a later copy says that it came from there. Any other record is *current*. A
listing shows one more case, which no XR's lookup needs: see `Records.is_left_behind`.

The first row that fits gives an XR its record:

| The store holds                                                  | The XR's record is       |
|------------------------------------------------------------------|--------------------------|
| Something unreadable at a key that has to be read                | unknown: reading raises  |
| A current record at the XR's own key                             | that one                 |
| One current record that the alias or the own key leads to        | that one                 |
| Several such records                                             | ambiguous                |
| For a claim's XR, one current record of that claim and kind      | that one                 |
| Several such records                                             | ambiguous                |
| An alias or a superseded copy, which leads to no record          | lost                     |
| None of these                                                    | none, as the XR is new   |

The claim's rows are for the Go function, which writes no alias. A doubt is never settled by a
guess, because the wrong record adopts the wrong resources, and no record creates them again.

The function cannot afford to list the store, so `look_up` and `search_claim` read single keys and
one claim's prefix. A command lists the store once, and `Records` answers those same reads.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from typing import TypeVar

from attrs import evolve, frozen

from enbr_core.calls import Call, Get, ListPage, ReadLease, Steps, drive, list_all
from enbr_core.errors import CorruptRecordError, NewerFormatError, StoreError
from enbr_core.model.key import ALIAS_PREFIX, NONE, Identity, Key, identify, try_key
from enbr_core.model.plan import Put, Write
from enbr_core.model.record import NO_ENTRY, Entry, Record
from enbr_core.model.role import ROLE_KEY
from enbr_core.model.snapshot import Composite
from enbr_core.model.timestamps import seconds
from enbr_core.ports import Page, Stored, Unreadable, readable

StoreItem = Stored | Unreadable
_T = TypeVar("_T")


@frozen(kw_only=True)
class Match:
    """What the store holds for one XR."""

    #: What is at the XR's own key. It may be superseded.
    own: Stored | None = None
    alias: Stored | None = None
    #: The records at other keys that were found. A crash may have left a superseded one among them.
    others: tuple[Stored, ...] = ()

    @property
    def current(self) -> list[Stored]:
        """The records that could be the XR's."""
        found = [self.own, *self.others] if self.own else self.others
        return _not_superseded(found)

    @property
    def record(self) -> Stored | None:
        """The XR's record. None if it has none, or if that is ambiguous or lost."""
        current = self.current
        if self.own in current:
            return self.own
        return current[0] if len(current) == 1 else None

    @property
    def leads(self) -> list[str]:
        """The keys at which the alias and a superseded own record say that the record is."""
        keys = set(self.alias.record.targets if self.alias else ())
        if self.own and self.own.record.superseded_by:
            keys.add(self.own.record.superseded_by)
        return sorted(keys)

    @property
    def ambiguous(self) -> bool:
        return self.record is None and bool(self.current)

    @property
    def lost(self) -> bool:
        return bool(self.leads) and not self.current


def look_up(me: Identity) -> Steps[Match]:
    """Read the XR's own key and its alias, and the records that those lead to."""
    own_key = str(me.key)
    match = Match(own=(yield Get(own_key)), alias=(yield Get(me.alias)))
    reached = yield from _follow_all(key for key in match.leads if key != own_key)
    return evolve(match, others=tuple(item for item in reached if item.key != own_key))


def search_claim(me: Identity) -> Steps[tuple[Stored, ...]]:
    """List the records of a claim's XR under any other name or version, superseded ones too."""
    family = yield from list_all(me.key.group_prefix)
    found = []
    for item in family:
        key = try_key(item.key)
        if key is not None and key.kind == me.key.kind and key != me.key:
            stored = readable(item)
            if identity_of(stored, family, me.key.kind) == me.alias:
                found.append(stored)
    return tuple(found)


def follow(key: str) -> Steps[Stored | None]:
    """Read the record at `key` or, if it is marked as superseded, the one that it became."""
    seen = set()
    while key not in seen:
        seen.add(key)
        stored: Stored | None = yield Get(key)
        if stored is None or not stored.record.superseded_by:
            return stored
        key = stored.record.superseded_by
    raise CorruptRecordError(
        f"The records {', '.join(sorted(seen))} supersede one another. Import a good export, or "
        "purge them."
    )


def follow_child(key: Key) -> Steps[Stored | None]:
    """Read a nested XR's record. Its parent may know it under another version than its own."""
    if stored := (yield from follow(str(key))):
        return stored
    alias: Stored | None = yield Get(key.alias(claim_top=False))
    reached = yield from _follow_all(alias.record.targets if alias else ())
    return Match(others=reached).record


def _follow_all(keys: Iterable[str]) -> Steps[tuple[Stored, ...]]:
    reached = {}
    for key in sorted(keys):
        if stored := (yield from follow(key)):
            reached[stored.key] = stored
    return tuple(reached.values())


def read_unmarked_copy(stored: Stored) -> Steps[Stored | None]:
    """Read the copy that a record's last move would have marked, had it not been cut short."""
    if not stored.record.moved_from:
        return None
    try:
        old: Stored | None = yield Get(stored.record.moved_from[-1])
    except (CorruptRecordError, NewerFormatError):
        return None  # It has been copied, so it must not hold up the record that replaced it.
    return old if old and not old.record.superseded_by and came_from(stored, old) else None


def came_from(later: Stored, earlier: Stored) -> bool:
    """Whether `later` is a copy of `earlier`. A key that has been used again is not the same."""
    return earlier.key in later.record.moved_from and later.record.moves > earlier.record.moves


def _not_superseded(found: Sequence[Stored]) -> list[Stored]:
    return [
        item
        for item in found
        if not item.record.superseded_by and not any(came_from(other, item) for other in found)
    ]


def marked_successor(record: Record) -> str:
    """The key that a record is marked as having moved to, or "". `Records.successor` knows more."""
    return record.superseded_by


def unmarked(record: Record) -> Record:
    """Make a superseded record current again."""
    return evolve(record, superseded_by="")


def is_alias(key: str) -> bool:
    return key.startswith(ALIAS_PREFIX)


def identity_of(item: StoreItem, family: Collection[StoreItem], top_kind: str = "") -> str:
    """Return the alias key of the XR that a record belongs to.

    `family` is the records of the same claim. The Go function stores no identity, and a nested XR
    has its claim's labels too, so its record is the top XR's unless another shows it to be nested.
    `top_kind` is the kind of the claim's top XR, where that is known.
    """
    if isinstance(item, Stored) and item.record.identity:
        return item.record.identity
    if (key := try_key(item.key)) is None:
        return item.key
    nested = any(_composes(other, key, top_kind) for other in family)
    return key.alias(claim_top=key.claim != NONE and not nested)


def _composes(parent: StoreItem, child: Key, top_kind: str) -> bool:
    """Whether a record shows that its XR composed the XR of key `child`."""
    key = try_key(parent.key)
    if key is None or isinstance(parent, Unreadable):
        return False
    # An XR that is named after another is below it, and its resources may be named after it too.
    if key.name == child.name or key.name.startswith(f"{child.name}-"):
        return False
    if child.kind == top_kind and key.kind != top_kind:
        return False
    return any(
        entry.resource_name == child.name
        and not entry.external_name
        and entry.kind in ("", child.kind)
        for entry in parent.record.entries.values()
    )


def possible_identities(key: str) -> set[str]:
    """The identities that the item at `key` may have, for when it does not say or is damaged."""
    if (parsed := try_key(key)) is None:
        return {key}
    return {parsed.alias(claim_top=False), parsed.alias(claim_top=parsed.claim != NONE)}


def knows_all_ids(later: Record, earlier: Record) -> bool:
    """Whether `later` has each ID of `earlier`, if only in history, and each note of a creation."""
    noted = {None, *(entry.creation for entry in later.entries.values())}
    known = {"", *(entry.external_name for entry in later.entries.values())}
    known |= {past.external_name for past in later.history}
    # A resource that was moved away took its history along. But it may since have been moved back.
    moved = {
        key: seconds(entry.stored_at) for key, entry in later.entries.items() if entry.moved_to
    }
    staying = (
        entry
        for key, entry in earlier.entries.items()
        if key not in moved or seconds(entry.stored_at) > moved[key]
    )
    return all(entry.external_name in known and entry.creation in noted for entry in staying)


class State(StrEnum):
    """What is at a key. `enbr list` and `enbr show` print these words."""

    ABSENT = "absent"
    #: A rebuilt XR would use this record.
    CURRENT = "current"
    #: It is not superseded, but a rebuilt XR would use another, or could not choose.
    RIVAL = "rival"
    SUPERSEDED = "superseded"
    ALIAS = "alias"
    #: An alias that leads to no record.
    RECORD_MISSING = "record-missing"
    ROLE = "role"
    CORRUPT = "corrupt"
    NEWER_FORMAT = "newer-format"


@frozen
class Child:
    """The record of a nested XR. `item` is None if the store lacks it."""

    #: The nested XR's name in its parent's composition.
    resource: str
    key: str
    item: StoreItem | None
    #: Only its name ties it to the entry, since the Go function stores no key or kind.
    guessed: bool = False
    #: It is such a guess, and another record fits as well, or the entry may be a managed resource.
    doubtful: bool = False


class Records:
    """What was read of the store for one cluster id. Iterating gives every item, by key.

    It may be stale by the time it is used, which is why every write is conditional. Each index is
    built when it is first needed, and no lookup after that goes through the whole store.
    """

    def __init__(self, items: Iterable[StoreItem] = ()) -> None:
        self._items = {item.key: item for item in items}
        self._keys = sorted(self._items)

    def __iter__(self) -> Iterator[StoreItem]:
        return (self._items[key] for key in self._keys)

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, key: str) -> bool:
        return key in self._items

    def get(self, key: str) -> StoreItem | None:
        return self._items.get(key)

    def apply(self, writes: Iterable[Write]) -> None:
        """Make planned writes in memory, to plan what comes after them. The store is untouched."""
        for write in writes:
            if isinstance(write, Put):
                if write.key not in self._items:
                    insort(self._keys, write.key)
                self._items[write.key] = Stored(write.key, write.record, "planned")
            elif self._items.pop(write.key, None):
                self._keys.remove(write.key)
        for index in vars(self).keys() - {"_items", "_keys"}:
            delattr(self, index)

    def under(self, prefix: str) -> list[StoreItem]:
        """The items whose keys start with `prefix`."""
        start = bisect_left(self._keys, prefix)
        end = bisect_left(self._keys, f"{prefix}\U0010ffff")
        return [self._items[key] for key in self._keys[start:end]]

    def named(self, name: str) -> list[tuple[Key, StoreItem]]:
        """The records of XRs of this name, whatever their namespace, kind and state."""
        return self._by_name.get(name, [])

    @cached_property
    def stored(self) -> list[Stored]:
        """Every record that can be read, superseded or not. Aliases and the role are left out."""
        stored = (item for item in self if isinstance(item, Stored))
        return [item for item in stored if not is_alias(item.key) and item.key != ROLE_KEY]

    @cached_property
    def current(self) -> list[Stored]:
        """The records that are not superseded. Rivals are among them."""
        return [item for item in self.stored if not self.successor(item.key)]

    @cached_property
    def unreadable(self) -> list[Unreadable]:
        return [item for item in self if isinstance(item, Unreadable)]

    @property
    def role(self) -> Record | None:
        """The record that names the active control plane, for `role_in`. It raises if damaged."""
        stored = readable(self.get(ROLE_KEY))
        return stored.record if stored else None

    def run(self, steps: Steps[_T]) -> _T:
        """Run the planner's steps with no I/O. A call that is no read gets a `StoreError`."""
        return drive(steps, self.answer)

    def answer(self, call: Call) -> object:
        if isinstance(call, Get):
            return readable(self.get(call.key))
        if isinstance(call, ListPage):
            return Page(tuple(self.under(call.prefix)))
        if isinstance(call, ReadLease):
            return call.without_cluster()
        raise StoreError("Only a listing of this cluster id was read, which cannot answer that.")

    def of(self, xr: Composite | Identity) -> Match:
        """Find an XR's record by the table above. What cannot be read raises its error."""
        me = identify(xr) if isinstance(xr, Composite) else xr
        match = self.run(look_up(me))
        if not match.current and me.alias == me.key.alias(claim_top=True):
            return evolve(match, others=self.run(search_claim(me)))
        return match

    def state(self, key: str) -> State:
        item = self.get(key)
        if item is None:
            return State.ABSENT
        if isinstance(item, Unreadable):
            return State.NEWER_FORMAT if isinstance(item.error, NewerFormatError) else State.CORRUPT
        if key == ROLE_KEY:
            return State.ROLE
        if is_alias(key):
            targets = item.record.targets
            lost = targets and not any(self.latest(target) in self for target in targets)
            return State.RECORD_MISSING if lost else State.ALIAS
        if self.successor(key):
            return State.SUPERSEDED
        return State.RIVAL if self.rivals(key) else State.CURRENT

    def identity(self, key: str) -> str:
        """The alias key of the XR whose record is at `key`, or "" if no record is."""
        return self._identities.get(key, "")

    def candidates(self, identity: str) -> list[str]:
        """The records that a rebuilt XR chooses among: its alias's, or else all current ones."""
        current = self._current_by_identity.get(identity, [])
        alias = self.get(identity)
        targets = alias.record.targets if isinstance(alias, Stored) else ()
        reached = {self.latest(target) for target in targets}
        return [key for key in current if key in reached] or current

    def rivals(self, key: str) -> list[str]:
        """The other records that a rebuilt XR would use in place of this one, or stop at."""
        return [other for other in self.candidates(self.identity(key)) if other != key]

    def successor(self, key: str) -> str:
        """The key of the record that has superseded the one at `key`, or ""."""
        return self._moves.get(key) or self._left_behind.get(key, "")

    def is_left_behind(self, key: str) -> bool:
        """Whether this is the record that a nested XR had before a rebuild gave it a new name.

        A new name is a new identity, so the XR has copied this record and has not marked it. It
        cannot tell it from the record of another running XR. Only the whole store shows that:

        - a parent's history has the old name, and its entry leads to a record under a new one;
        - that record knows every ID of the old one, so they were not lost to duplicates;
        - no record that is in use leads to the old one any more.
        """
        return key in self._left_behind

    def latest(self, key: str) -> str:
        """The key at which the moves of the record at `key` end. It may hold nothing."""
        seen = {key}
        while (later := self.successor(key)) and later not in seen:
            seen.add(later)
            key = later
        return key

    def earlier_copies(self, key: str) -> list[Stored]:
        """The superseded records that became the one at `key`, the oldest first."""
        copies, leads = dict[str, Stored](), [key]
        while leads:
            for copy in self._predecessors.get(leads.pop(), ()):
                if copy.key != key and copy.key not in copies:
                    copies[copy.key] = copy
                    leads.append(copy.key)
        return sorted(copies.values(), key=lambda copy: (copy.record.moves, copy.key))

    def children(self, parent: Stored) -> list[Child]:
        """The records of the XRs that this record's XR composes, by their resource names."""
        children = []
        for resource, entry in sorted(parent.record.entries.items()):
            if entry.child_key:
                key = self._copy_under(entry.resource_name, self._child_at(entry.child_key))
                children.append(Child(resource, key, self.get(key)))
            elif not (entry.kind and entry.external_name):  # One with both is no XR.
                guesses = list(self._children_by_name(parent, entry))
                doubtful = len(guesses) > 1 or bool(entry.external_name)
                for item in guesses:
                    children.append(Child(resource, item.key, item, True, doubtful))
        return children

    def _child_at(self, key: str) -> str:
        """Find a child that has moved since its parent last looked, as its own function would."""
        latest, parsed = self.latest(key), try_key(key)
        if latest not in self and parsed:
            with suppress(CorruptRecordError, NewerFormatError):
                stored = self.run(follow_child(parsed))
                return stored.key if stored else latest
        return latest

    def _copy_under(self, name: str, key: str) -> str:
        """A child with a new name uses its own copy of the record, before its parent notes that."""
        parsed = try_key(key)
        old, copy = self.get(key), self.get(str(evolve(parsed, name=name))) if parsed else None
        if isinstance(old, Stored) and isinstance(copy, Stored) and not copy.record.superseded_by:
            return copy.key if knows_all_ids(copy.record, old.record) else key
        return key

    def _children_by_name(self, parent: Stored, entry: Entry) -> Iterator[StoreItem]:
        home = try_key(parent.key)
        for key, item in self.named(entry.resource_name):
            beside = home and (key.namespace, key.claim) == (home.namespace, home.claim)
            if not beside or key == home:
                continue
            other_kind = entry.kind and (entry.group, entry.kind) != (key.group, key.kind)
            is_top = isinstance(item, Stored) and item.record.identity == key.alias(claim_top=True)
            if not (other_kind or is_top or self.successor(item.key)):
                yield item

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Key, StoreItem]]]:
        by_name = defaultdict(list)
        for item in self:
            if key := try_key(item.key):
                by_name[key.name].append((key, item))
        return by_name

    @cached_property
    def _moves(self) -> dict[str, str]:
        successors = {}
        for item in self.stored:
            if item.record.superseded_by:
                successors[item.key] = item.record.superseded_by
            for old in map(self.get, item.record.moved_from):
                if isinstance(old, Stored) and came_from(item, old):
                    successors.setdefault(old.key, item.key)
        return successors

    @cached_property
    def _left_behind(self) -> dict[str, str]:
        unmoved = [item for item in self.stored if item.key not in self._moves]
        earlier = {old: new for parent in unmoved for old, new in self._renamed_children(parent)}
        in_use = [item for item in unmoved if item.key not in earlier]
        for parent in in_use:
            for entry in parent.record.entries.values():
                child = self.get(entry.child_key)
                if isinstance(child, Stored) and child.key in earlier:
                    del earlier[child.key]
                    in_use.append(child)
        return earlier

    def _renamed_children(self, parent: Stored) -> Iterator[tuple[str, str]]:
        """Yield the earlier and the present key of each nested XR that has had another name."""
        for past in parent.record.history:
            entry = parent.record.entries.get(past.resource, NO_ENTRY)
            child, is_back = self.get(entry.child_key), entry.resource_name == past.resource_name
            if is_back or not (isinstance(child, Stored) and (now := try_key(child.key))):
                continue
            for key, old in self.named(past.resource_name):
                is_alike = evolve(key, api_version=now.api_version, name=now.name) == now
                if not (is_alike and isinstance(old, Stored)) or old.key in self._moves:
                    continue
                if key.name != now.name and knows_all_ids(child.record, old.record):
                    yield old.key, child.key

    @cached_property
    def _predecessors(self) -> dict[str, list[Stored]]:
        predecessors = defaultdict(list)
        for item in self.stored:
            predecessors[self.successor(item.key)].append(item)
            # A copy in between may have been purged, which breaks the chain of marks.
            for old in map(self.get, item.record.moved_from):
                if isinstance(old, Stored) and came_from(item, old):
                    predecessors[item.key].append(old)
        predecessors.pop("", None)
        return predecessors

    @cached_property
    def _identities(self) -> dict[str, str]:
        identities = {}
        for item in self.stored:
            key = try_key(item.key)
            family = []
            if key and key.claim != NONE and not item.record.identity:
                family = self.under(f"{key.namespace}/{key.claim}/")
            identities[item.key] = identity_of(item, family)
        return identities

    @cached_property
    def _current_by_identity(self) -> dict[str, list[str]]:
        by_identity = defaultdict(list)
        for item in self.current:
            by_identity[self.identity(item.key)].append(item.key)
        return by_identity

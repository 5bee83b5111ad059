"""Records that do not fit in the first ConfigMap, in further ones called parts.

Kubernetes has no transaction over two objects, so the first ConfigMap is the only commit point:

- It holds an index, which gives each part a range of keys.
- A part is never updated. A change is written as a new part, and counts from the moment that the
  first ConfigMap is updated to name it. A move between the two is that same single update.
- A part is deleted only when no index can name it again. A crash leaves at worst an unused part.
- A writer who can no longer commit may reuse a deleted part's name, so the index has checksums.
"""

import asyncio
import bisect
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from attrs import define, field, frozen

from enbr_adapters.concurrency import each
from enbr_adapters.stores import codec
from enbr_adapters.stores.common import digest, new_revision
from enbr_adapters.stores.configmap_api import ConfigMap, ConfigMaps, OutdatedError
from enbr_core.errors import StoreError

#: The index is an annotation, because the data may have no room left.
_INDEX = "externalname.fn.crossplane.io/spill"
#: An empty value beside it. The Go function deletes a ConfigMap whose data is empty.
_MARKER = "enbr.spill"
_CONTENT = "records.json"
_SPLIT_ABOVE = 512 * 1024
#: So that a commit takes no longer as the store grows.
_PARTS_PER_COMMIT = 4

PartRecords = dict[str, Any]


@frozen
class _Index:
    """The annotation's content, as docs/stores.md describes it."""

    generation: str
    #: The start, suffix and checksum of each part.
    parts: tuple[tuple[str, ...], ...]
    retired: tuple[str, ...]

    def __attrs_post_init__(self) -> None:
        # A suffix becomes part of the name of a ConfigMap that is read or deleted.
        for suffix in (self.generation, *self.retired, *(suffix for _, suffix, _ in self.parts)):
            if not re.fullmatch(r"[0-9a-f]{24}(-[0-9]{1,9})?", suffix):
                raise ValueError("it names a part wrongly")


@define
class _Part:
    #: The least key of its range, which ends where the next part starts.
    start: str
    #: Empty once the records have changed, until they are written.
    suffix: str
    checksum: str = ""
    records: PartRecords | None = None
    loading: asyncio.Lock = field(factory=asyncio.Lock)


class Spill:
    """The parts that one version of the first ConfigMap names, read when first needed."""

    def __init__(self, api: ConfigMaps, first: ConfigMap) -> None:
        self._api = api
        self._first = first
        self._name = first["metadata"]["name"]
        #: New parts are numbered within a generation, so the next writer meets what a crash left.
        self._generation = digest(first["metadata"].get("uid") or new_revision())[:24]
        self._parts: list[_Part] = []
        self._retired_before: list[str] = []
        self._retired: list[str] = []
        #: The UID of each part that we made, by suffix.
        self._created: dict[str, str] = {}
        self._changed = False
        if _MARKER in first["data"] or _index_of(first):
            self._read_index()

    async def holding(self, key: str) -> PartRecords:
        """Return the records of the part whose range has `key`."""
        return await self._load(self._parts[self._position(key)]) if self._parts else {}

    async def next_batch(self, keys: Iterable[str]) -> set[str]:
        """Return those of `keys` to change in one commit, the first always among them.

        Their parts are read all at once. One that fails will fail again when it is needed.
        """

        async def load(position: int) -> None:
            with suppress(StoreError):
                await self._load(self._parts[position])

        positions = {key: self._position(key) for key in keys}
        chosen = list(dict.fromkeys(positions.values()))[:_PARTS_PER_COMMIT]
        if self._parts:
            await each(load, chosen)
        return {key for key, position in positions.items() if position in chosen}

    async def starting_with(self, prefix: str) -> PartRecords:
        """Return the records whose key has a prefix."""
        found: PartRecords = {}
        for number, part in enumerate(self._parts):
            if number == self._position(prefix) or part.start.startswith(prefix):
                records = await self._load(part)
                found |= {key: item for key, item in records.items() if key.startswith(prefix)}
        return found

    async def changing(self, key: str) -> PartRecords:
        """As `holding`, for a caller who will edit the records."""
        self._parts = self._parts or [_Part("", "", records={})]
        part = self._parts[self._position(key)]
        records = await self._load(part)
        self._retired += [part.suffix] if part.suffix else []
        part.suffix, self._changed = "", True
        return records

    async def prepare(self) -> None:
        """Create the changed parts, and name them in the first ConfigMap, which is not saved."""
        if not self._changed:
            return
        suffixes = (f"{self._generation}-{number}" for number in itertools.count())
        index = []
        for part in self._parts:
            if part.suffix:
                index.append([part.start, part.suffix, part.checksum])
                continue
            for start, content in _split(part.start, sorted((part.records or {}).items())):
                index.append([start, await self._create(suffixes, content), digest(content)])
        self._first["data"][_MARKER] = ""
        self._first["metadata"].setdefault("annotations", {})[_INDEX] = codec.dumps(
            {
                "formatVersion": 1,
                "generation": new_revision(),
                "parts": index,
                "retired": self._retired,
            }
        )

    async def committed(self) -> None:
        """Delete the parts that were replaced, and any that the writer before us failed to."""
        if self._changed:
            names = map(self._part_name, self._retired + self._retired_before)
            await each(self._api.discard, names)

    async def abandon(self) -> None:
        """After a conflict, delete the new parts that the first ConfigMap does not name.

        It may name them: if the reply to an update is lost, the repeat conflicts with the first.
        """
        if not self._created:
            return
        index = _index_of(await self._api.get(self._name))
        for suffix, uid in self._created.items():
            if f'"{suffix}"' not in index:
                await self._api.discard(self._part_name(suffix), uid)

    def _read_index(self) -> None:
        where = f"annotation {_INDEX} of ConfigMap {self._name}"
        with codec.reading(where):
            index = codec.structure(json.loads(_index_of(self._first)), _Index, where)
        self._generation, self._retired_before = index.generation, list(index.retired)
        self._parts = [_Part(start, suffix, checksum) for start, suffix, checksum in index.parts]

    def _position(self, key: str) -> int:
        return max(0, bisect.bisect_right(self._parts, key, key=lambda part: part.start) - 1)

    def _part_name(self, suffix: str) -> str:
        # A copy of the first ConfigMap under another cluster id must not delete this one's parts.
        return f"enbr-spill-{digest(self._name)[:12]}-{suffix}"

    async def _load(self, part: _Part) -> PartRecords:
        async with part.loading:
            if part.records is None:
                part.records = await self._fetch(part)
            return part.records

    async def _fetch(self, part: _Part) -> PartRecords:
        name = self._part_name(part.suffix)
        configmap = await self._api.get(name)
        data = (configmap or {}).get("data") or {_CONTENT: "{}"}
        if digest(data.get(_CONTENT, "")) != part.checksum:
            # If the index still names the part, a person has edited it, perhaps to repair it.
            await self._check_current()
        if configmap is None:
            raise self._missing(name)
        with codec.reading(f"ConfigMap {name}"):
            return dict(codec.expect(dict, self._api.parse(name, data[_CONTENT])))

    async def _check_current(self) -> None:
        if _index_of(await self._api.get(self._name)) != _index_of(self._first):
            raise OutdatedError

    def _missing(self, name: str) -> StoreError:
        return StoreError(
            f"ConfigMap {name}, which holds records of {self._name}, is missing. Restore it, or "
            f"give its records up: kubectl create configmap -n {self._api.namespace} {name}"
        )

    async def _create(self, suffixes: Iterator[str], content: str) -> str:
        while True:
            suffix = next(suffixes)
            part = {"metadata": {"name": self._part_name(suffix)}, "data": {_CONTENT: content}}
            with suppress(OutdatedError):
                self._created[suffix] = (await self._api.save(part))["metadata"]["uid"]
                return suffix
            # A rival or a crashed writer made it. If we commit, they no longer can.
            self._retired.append(suffix)


def _index_of(first: ConfigMap | None) -> str:
    return str(first["metadata"].get("annotations", {}).get(_INDEX, "")) if first else ""


def _split(start: str, items: list[tuple[str, Any]]) -> Iterator[tuple[str, str]]:
    """Yield the start and content of each part that sorted `items` need: none, if empty."""
    content = codec.dumps(dict(items))
    if len(content) > _SPLIT_ABOVE and len(items) > 1:
        half = len(items) // 2
        # The first part also takes keys below its start, so its start may have to move down.
        yield from _split(min(start, items[0][0]), items[:half])
        yield from _split(items[half][0], items[half:])
    elif items:
        yield start, content

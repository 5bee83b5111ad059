"""The managed resources in Terraform's state.

State holds secrets. No value leaves an `Instance` but through `attribute`, and no message has one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from attrs import field, frozen

from enbr_core.errors import InputError
from enbr_core.model.manifest import Manifest, dig, map_at, path_steps
from enbr_core.model.wording import listed, shortened

_INDEX = r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]'
_NAME = r"[^\W\d][\w-]*"
_ADDRESS = re.compile(rf"(?:module\.{_NAME}(?:{_INDEX})?\.)*{_NAME}\.{_NAME}(?:{_INDEX})?")

#: `tags_all` adds the default tags of Terraform's AWS provider.
_TAG_ATTRIBUTES = ("tags", "tags_all", "labels")

#: The steps to an attribute.
Path = tuple[str, ...]


@frozen
class Instance:
    """One instance of a managed resource."""

    address: str
    type: str
    tainted: bool
    _values: Manifest = field(repr=False)
    _sensitive: frozenset[Path] = field(repr=False)

    @property
    def resource(self) -> str:
        """The address of its `resource` block, which has no instance keys."""
        return re.sub(_INDEX, "", self.address)

    @property
    def has_valid_address(self) -> bool:
        """An address is printed as HCL and in a command, so it must be nothing else."""
        return self.address.isprintable() and bool(_ADDRESS.fullmatch(self.address))

    def attribute(self, path: str) -> str:
        """Return the attribute that the user has chosen as the ID."""
        steps, what = path_steps(path), f"The attribute {shortened(path, 200)!r} of {self.address}"
        if self._is_sensitive(steps):
            raise InputError(
                f"{what} is marked as sensitive, and an external name is stored in clear. Choose "
                "another attribute, or write the ID in externalName."
            )
        if (value := dig(self._values, *steps)) in (None, ""):
            names = listed(sorted(self._values), 30)
            raise InputError(f"{what} is missing or empty. Its attributes are: {names}")
        if type(value) not in (str, int) or not str(value).isprintable():
            raise InputError(f"{what} is not one line of text. Choose one that holds an ID.")
        return str(value)

    def agrees(self, steps: Path, value: object) -> bool | None:
        """Compare an attribute without showing it. None if it is absent or sensitive."""
        own = None if self._is_sensitive(steps) else dig(self._values, *steps)
        return None if own in (None, "") else bool(own == value)

    def compare_tags(self, tags: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """Name its tags that `tags` lacks, and those that have another value there."""
        lacking, differing = set(), set()
        for attribute in _TAG_ATTRIBUTES:
            for name, value in map_at(self._values, attribute).items():
                shown = "(sensitive)" if self._has_secret_tag_names else name
                if name not in tags:
                    lacking.add(shown)
                elif tags[name] != value:
                    differing.add(shown)
        return sorted(lacking), sorted(differing)

    @property
    def _has_secret_tag_names(self) -> bool:
        return any(self._is_sensitive((attribute,)) for attribute in _TAG_ATTRIBUTES)

    def _is_sensitive(self, steps: Path) -> bool:
        steps, marked = _plain(steps), set(map(_plain, self._sensitive))
        return any(steps[:length] in marked for length in range(len(steps) + 1))


def _plain(path: Path) -> Path:
    """The indexes 1 and 01 reach the same value."""
    return tuple(str(int(step[:100])) if step.isdecimal() else step for step in path)


@frozen
class State:
    """Without data sources and deposed objects, which no configuration manages."""

    instances: Mapping[str, Instance]

    def instance(self, address: str) -> Instance:
        if address in self.instances:
            return self.instances[address]
        if re.search(r"(^|\.)data\.", address):
            advice = "enbr skips data sources. Write the ID in externalName."
        elif close := [a for a, item in self.instances.items() if item.resource == address]:
            advice = f"Name one of its instances: {listed(close)}"
        elif close := get_close_matches(address[:500], self.instances, 1, 0.8):
            advice = f"Did you mean {close[0]}?"
        else:
            advice = "Run `terraform state list` to see the addresses."
        raise InputError(f"The state has no managed resource {shortened(address, 200)!r}. {advice}")

    def to_forget(self, addresses: Iterable[str]) -> tuple[list[str], dict[str, list[str]]]:
        """Return the resources that are adopted whole, and the adopted instances of the others."""
        adopted, parts = set(addresses), defaultdict(list)
        for address in sorted(adopted):
            parts[self.instances[address].resource].append(address)
        staying = {item.resource for a, item in self.instances.items() if a not in adopted}
        return sorted(parts.keys() - staying), {r: parts[r] for r in parts if r in staying}

"""Record keys, the stable identity behind them, and whose records an XR may read."""

import re

from attrs import frozen

from enbr_core.errors import InputError
from enbr_core.model.snapshot import Composite

#: Stands in a key for a namespace or claim that the XR does not have.
NONE = "none"
#: No namespace holds a colon, so an alias never collides with a record.
ALIAS_PREFIX = "alias:"

#: The one entry in the record of a managed resource that no XR composes.
SELF = "self"

_KEY = re.compile(r"([^/\s:]+)/([^/\s]+)/([^/\s]+/[^/\s]+)/([^/\s]+)/([^/\s]+)")


@frozen
class Key:
    """`{namespace}/{claim}/{apiVersion}/{kind}/{name}`, the Go function's key."""

    namespace: str
    claim: str
    api_version: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.claim}/{self.api_version}/{self.kind}/{self.name}"

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def group_prefix(self) -> str:
        """What the keys of this claim and group start with, whatever their version and name."""
        return f"{self.namespace}/{self.claim}/{self.group}/"

    def alias(self, *, claim_top: bool) -> str:
        """The key without what a rebuild changes: the version, and a claimed XR's name."""
        stable = f"{ALIAS_PREFIX}{self.group_prefix}{self.kind}"
        return stable if claim_top else f"{stable}/{self.name}"


def try_key(text: str) -> Key | None:
    """Parse a record key, or return None for an alias or anything else."""
    match = _KEY.fullmatch(text)
    return Key(*match.groups()) if match and text.isprintable() else None


def parse_key(text: str) -> Key:
    """Parse a record key that a user gave."""
    key = try_key(text.strip())
    if key is None:
        raise InputError(
            f"{text!r} is not a valid record key. Run `enbr list` to see the keys. Each has the "
            "form NAMESPACE/CLAIM/GROUP/VERSION/KIND/NAME, with 'none' for no namespace or claim."
        )
    return key


@frozen
class Identity:
    """Where an XR's record and alias are."""

    key: Key
    alias: str
    #: The only namespace that it may write to. Empty for a cluster-scoped XR with no claim.
    tenant: str

    def may_read(self, source: Key, allowed: tuple[str, ...] | None) -> bool:
        """Whether `source` is in reach, given the input's `allowedNamespaces`."""
        # A namespace may really be called "none". That does not make it the whole cluster.
        if not self.tenant or (self.tenant != NONE and source.namespace == self.tenant):
            return True
        if allowed is None:
            return source.namespace == NONE and source.name == self.key.name
        return "*" in allowed or source.namespace in allowed


def identify(xr: Composite) -> Identity:
    """Work out an XR's identity. Its own namespace beats any label."""
    tenant = xr.namespace or xr.claim_namespace
    key = Key(tenant or NONE, xr.claim_name or NONE, xr.api_version, xr.kind, xr.name)
    return Identity(key, key.alias(claim_top=xr.claim_top), tenant)

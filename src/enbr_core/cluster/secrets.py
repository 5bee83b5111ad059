"""What a report knows of the Secrets that managed resources name. It keeps no value."""

from hashlib import sha256

from attrs import define, evolve, field

from enbr_core.model.manifest import Manifest, map_at, text_at
from enbr_core.model.ref import Ref
from enbr_core.model.secret_fields import read_secret
from enbr_core.model.secrets import Secret, SecretUse


@define
class Secrets:
    #: Those that were asked for on a live cluster, with a digest in place of each value. None: it
    #: does not exist.
    read: dict[Ref, Secret | None] = field(factory=dict)
    #: The owners of those that are among the objects, or that one of the objects makes.
    _owners: dict[Ref, frozenset[str]] = field(factory=dict)

    def add_live(self, ref: Ref, body: Manifest | None) -> None:
        self.read[ref] = None
        if body:
            secret = read_secret(body)
            values = {k: evolve(v, data=sha256(v.data).digest()) for k, v in secret.values.items()}
            self.read[ref] = evolve(secret, values=values)

    def add(self, body: Manifest) -> None:
        """Take note of a Secret, or of what makes one: an Object, an ExternalSecret or the like."""
        ref, wrapped = Ref.of(body), Ref.of(map_at(body, "spec", "forProvider", "manifest"))
        if (ref.group, ref.kind) == ("", "Secret"):
            self._owners[ref] = read_secret({"metadata": map_at(body, "metadata")}).owners
        elif (wrapped.group, wrapped.kind) == ("", "Secret"):
            self._owners.setdefault(wrapped, frozenset())
        elif ref.kind.endswith("Secret") and "forProvider" not in map_at(body, "spec"):
            name = text_at(body, "spec", "target", "name") or ref.name
            self._owners.setdefault(Ref("", "Secret", ref.namespace, name), frozenset())

    def is_owned_by(self, use: SecretUse, uid: str) -> bool | None:
        """Return None if nothing that was read shows whose the Secret is."""
        if secret := self.read.get(use.ref):
            return secret.is_owned_by(uid)
        return uid in self._owners[use.ref] if use.ref in self._owners and uid else None

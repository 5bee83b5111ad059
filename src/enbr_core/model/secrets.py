"""The Secrets that a managed resource names in its spec, and what such a Secret holds."""

from collections.abc import Mapping

from attrs import field, frozen

from enbr_core.model.finding import Reason
from enbr_core.model.ref import Ref

#: The role of the Secret that `writeConnectionSecretToRef` names.
CONNECTION = "connection"
CONNECTION_TYPE = "connection.crossplane.io/v1alpha1"
#: A password is stored under this name, so that its key in the Secret may change.
PASSWORD = "password"
#: Comes before the other keys of a password Secret. No key has a slash.
_OTHER = "other/"


@frozen(kw_only=True)
class Value:
    """One value of a Secret that is not empty."""

    data: bytes = field(repr=False)
    #: When its field manager last wrote to the Secret. Empty if the Secret does not say.
    written: str = ""
    #: The webhook put it there, and nobody has changed it since.
    restored: bool = False


@frozen(kw_only=True)
class Secret:
    """A Secret as it was read."""

    uid: str
    version: str
    type: str
    #: The UIDs of its owners, and that of its controller among them.
    owners: frozenset[str]
    controller: str
    values: Mapping[str, Value]
    #: The UID of the object for which the webhook last put values back.
    restored_for: str = ""

    def is_owned_by(self, uid: str) -> bool:
        """upjet makes a resource an owner of the password it generates, but not its controller."""
        return uid in self.owners and self.controller in ("", uid)


@frozen
class SecretUse:
    """A Secret that a spec names. Its name may hold a UID, so it is known by its role."""

    #: `CONNECTION`, or the field that refers to it, such as `passwordSecretRef`.
    role: str
    ref: Ref
    #: The key that the provider reads. Empty for the connection Secret, which it writes.
    key: str = ""
    #: The spec has the provider generate the value if it is missing.
    generated: bool = False

    @property
    def is_written_by_provider(self) -> bool:
        return self.role == CONNECTION or self.generated

    @property
    def loss(self) -> Reason:
        """The code under which a lost value is reported, and accepted."""
        is_connection = self.role == CONNECTION
        return Reason.CONNECTION_DETAILS_LOST if is_connection else Reason.GENERATED_PASSWORD

    def values_in(self, secret: Secret | None) -> Mapping[str, Value]:
        """The values that count, under the names that they are stored by."""
        values = secret.values if secret else {}
        if self.role == CONNECTION:
            return values
        # Another resource may generate its password into the same Secret, and not own that.
        has_others = secret is not None and secret.type != CONNECTION_TYPE
        others = {
            _OTHER + key: each for key, each in values.items() if has_others and key != self.key
        }
        return others | ({PASSWORD: values[self.key]} if self.key in values else {})

    def key_of(self, stored: str) -> str:
        """The key in the Secret of a value that is stored under this name."""
        is_password = self.role != CONNECTION and stored == PASSWORD
        return self.key if is_password else stored.removeprefix(_OTHER)


@frozen
class LiveSecrets:
    """What the webhook has read for one object."""

    #: The object's UID.
    uid: str
    #: None for a Secret that does not exist.
    found: Mapping[SecretUse, Secret | None]
    #: No tenant can have edited the object so that it passes for another of its XR.
    is_vouched_for: bool = True

"""AES-256-GCM tokens, `SCHEME:KEY:BOX`, the last two in base64.

BOX is a random 12-byte nonce, the ciphertext and the tag. Under `aes1`, KEY is a fingerprint of a
key from the sealing Secret. Under `kms1`, it is a data key that KMS has wrapped.
"""

import base64
import hmac
import os
from collections.abc import Mapping
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from enbr_adapters.aws.kms import DataKeys
from enbr_core.errors import InputError, SealError
from enbr_core.ports import Unsealed

_NONCE_BYTES = 12
_CURRENT = "key"
_KEY_BYTES = 32
_HOW = (
    "Put it under 'key' in the Secret that the chart's sealing.secretName names, or in the step's "
    "credential sealing-key. `enbr init --sealing-key FILE` makes one for a new store."
)


def new_key() -> bytes:
    """The text of a key."""
    return base64.b64encode(os.urandom(_KEY_BYTES)) + b"\n"


def read_keys(folder: Path) -> dict[str, bytes]:
    """Read a mounted Secret. It is empty until the Secret exists."""
    try:
        return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}
    except OSError as error:
        raise InputError(f"The sealing keys cannot be read: {error}. Check the mount.") from error


def joined(own: Mapping[str, bytes], shared: Mapping[str, bytes]) -> dict[str, bytes]:
    """A step's own key seals, if it has one. The deployment's keys open all the same."""
    return {**shared, **{f"shared/{name}": key for name, key in shared.items()}, **own}


class AesSealer:
    """Seals with KMS if there is one, else with the entry `key`. Any entry may open.

    A token opens only with the `binding` that it was sealed with, or else raises `SealError`.
    If KMS fails, that is a `StoreError`.
    """

    def __init__(self, entries: Mapping[str, bytes], kms: DataKeys | None = None) -> None:
        self._given, self._kms = bool(entries), kms
        self._keys = {name: key for name, text in entries.items() if (key := _parse_key(text))}

    async def seal(self, value: bytes, binding: str) -> str:
        if self._kms:
            scheme, (label, key) = "kms1", await self._kms.current()
        elif _CURRENT in self._keys:
            scheme, label, key = "aes1", _fingerprint(self._keys[_CURRENT]), self._keys[_CURRENT]
        else:
            raise self._no_key()
        nonce = os.urandom(_NONCE_BYTES)
        box = nonce + AESGCM(key).encrypt(nonce, value, binding.encode())
        return ":".join([scheme, *(base64.b64encode(part).decode() for part in (label, box))])

    async def unseal(self, token: str, binding: str) -> Unsealed:
        try:
            scheme, *parts = token.split(":")
            label, box = (base64.b64decode(part, validate=True) for part in parts)
            key = await self._key_for(scheme, label)
            value = AESGCM(key).decrypt(box[:_NONCE_BYTES], box[_NONCE_BYTES:], binding.encode())
        except (ValueError, InvalidTag):
            raise SealError("It was altered, or copied from another record or key.") from None
        return Unsealed(value, scheme == "kms1" if self._kms else key == self._keys.get(_CURRENT))

    async def _key_for(self, scheme: str, label: bytes) -> bytes:
        if scheme not in ("aes1", "kms1") or not label:
            raise SealError("It was altered, or sealed by a later release.")
        if scheme == "kms1":
            if self._kms is None:
                raise SealError("It was sealed with AWS KMS. Set sealing.kmsKeyId to that key.")
            return await self._kms.unwrap(label)
        if not self._keys and not self._kms:
            raise self._no_key()
        for key in self._keys.values():
            if _fingerprint(key) == label:
                return key
        raise SealError(
            "It was sealed with another key. Add that to the sealing Secret, under any name."
        )

    def _no_key(self) -> InputError:
        if self._given:
            return InputError(f"The sealing key is not 32 bytes in base64. {_HOW}")
        return InputError(f"There is no sealing key. {_HOW}")


def _parse_key(text: bytes) -> bytes | None:
    try:
        key = base64.b64decode("".join(text.decode("utf-8-sig").split()), validate=True)
    except ValueError:
        return None
    return key if len(key) == _KEY_BYTES else None


def _fingerprint(key: bytes) -> bytes:
    """Enough to tell a wrong key from an altered value."""
    return hmac.digest(key, b"enbr key fingerprint", "sha256")[:6]

"""Data keys from AWS KMS."""

import asyncio
from typing import Any

from enbr_adapters.aws.clients import AwsClients
from enbr_adapters.aws.credentials import parse_credentials
from enbr_adapters.aws.errors import error_code
from enbr_core.errors import InputError, SealError, StoreError
from enbr_core.settings.store_url import REGION

#: CloudTrail shows this in clear, so what a value is bound to goes to AES-GCM alone.
_CONTEXT = {"application": "enbr"}
#: This leaves a run the time to store its names.
_SECONDS = 3
_UNUSABLE = ("NotFoundException", "DisabledException", "KMSInvalidStateException")
_REFUSED = ("IncorrectKeyException", "InvalidCiphertextException")


class DataKeys:
    """Data keys in clear. The function keeps them for one reconcile, and the webhook for an hour.

    The region is that of the key's ARN, else `region`, else the environment's.
    """

    def __init__(
        self, clients: AwsClients, key_id: str, region: str, credentials: bytes | None
    ) -> None:
        self._clients, self._key_id, self._credentials = clients, key_id, credentials
        parts = key_id.split(":")
        self._region = parts[3] if len(parts) > 5 and REGION.fullmatch(parts[3]) else region
        self._plain: dict[bytes, bytes] = {}

    async def current(self) -> tuple[bytes, bytes]:
        """Return a data key to seal with: its wrapped copy, and the key."""
        if not self._plain:
            reply = await self._call("kms:GenerateDataKey", KeySpec="AES_256")
            self._plain[reply["CiphertextBlob"]] = reply["Plaintext"]
        return next(iter(self._plain.items()))

    async def unwrap(self, wrapped: bytes) -> bytes:
        if wrapped not in self._plain:
            try:
                reply = await self._call("kms:Decrypt", CiphertextBlob=wrapped)
            except StoreError as error:
                if error_code(error.__cause__) not in _REFUSED:
                    raise
                raise SealError(
                    f"It was altered, or was sealed with a KMS key other than {self._key_id!r}."
                ) from error
            self._plain[wrapped] = reply["Plaintext"]
        return self._plain[wrapped]

    async def _call(self, action: str, **arguments: object) -> Any:
        keys = parse_credentials(self._credentials or b"")
        # Naming the key on Decrypt too keeps out data keys that someone else wrapped.
        request = {"KeyId": self._key_id, "EncryptionContext": _CONTEXT, **arguments}
        try:
            async with asyncio.timeout(_SECONDS):
                return await self._clients.call(
                    action, f"key {self._key_id!r}", self._region, keys, request
                )
        except StoreError as error:
            if (code := error_code(error.__cause__)) not in _UNUSABLE:
                raise
            message = (
                f"The KMS key {self._key_id!r} cannot be used ({code}). Check sealing.kmsKeyId."
            )
            raise InputError(message) from error
        except TimeoutError:
            message = f"KMS did not answer in {_SECONDS} s. Check the network and its health."
            raise StoreError(message) from None

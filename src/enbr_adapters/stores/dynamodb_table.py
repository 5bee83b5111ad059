"""Checking and creating the DynamoDB table, and turning on its point-in-time recovery."""

import asyncio
from typing import Any

from attrs import frozen

from enbr_adapters.aws.clients import AwsClients
from enbr_adapters.aws.errors import error_code
from enbr_adapters.stores import manifests
from enbr_core.errors import StoreError
from enbr_core.settings.store_url import StoreUrl

_WAIT_SECONDS = 180
_POLL_SECONDS = 0.5


@frozen
class Table:
    """The table of a `dynamodb://` URL."""

    aws: AwsClients
    url: StoreUrl

    async def state(self) -> str:
        """Return DynamoDB's status of the table, or "" if there is none. Raise if it is unfit."""
        reply = await self._call("DescribeTable", "ResourceNotFoundException")
        if reply is None:
            return ""
        found = reply["Table"]
        types = {a["AttributeName"]: a["AttributeType"] for a in found["AttributeDefinitions"]}
        keys = {
            (key["AttributeName"], key["KeyType"], types.get(key["AttributeName"], "?"))
            for key in found["KeySchema"]
        }
        if keys != {(name, role, "S") for name, role in manifests.KEYS.items()}:
            has = " and ".join(f"{name} ({role}, {kind})" for name, role, kind in sorted(keys))
            raise StoreError(
                f"The table {self.url.name} has the keys {has}, and enbr needs cluster_id (HASH, "
                "S) and composition_key (RANGE, S). It was left as it is: name another table."
            )
        return str(found["TableStatus"])

    async def create(self) -> None:
        """Create the table, unless someone else just has."""
        await self._call("CreateTable", "ResourceInUseException", **manifests.table(self.url.name))

    async def wait(self) -> None:
        """Return once the table can be used."""
        for _ in range(int(_WAIT_SECONDS / _POLL_SECONDS)):
            # A new table may be reported missing for a moment.
            if (state := await self.state()) not in ("", "CREATING"):
                break
            await asyncio.sleep(_POLL_SECONDS)
        if state not in ("ACTIVE", "UPDATING"):
            raise StoreError(
                f"The table {self.url.name} is {state or 'missing'}. Look at it in AWS, and run "
                "`enbr init` again."
            )

    async def has_recovery(self) -> bool | None:
        """Whether point-in-time recovery is on. None if the server has no such thing."""
        reply = await self._call("DescribeContinuousBackups", "UnknownOperationException")
        if reply is None:
            return None
        found = reply["ContinuousBackupsDescription"].get("PointInTimeRecoveryDescription", {})
        return bool(found.get("PointInTimeRecoveryStatus") == "ENABLED")

    async def turn_on_recovery(self) -> None:
        """DynamoDB refuses this for a moment after it has created a table."""
        too_early = "ContinuousBackupsUnavailableException"
        for _ in range(int(_WAIT_SECONDS / _POLL_SECONDS)):
            if await self._call("UpdateContinuousBackups", too_early, **manifests.RECOVERY):
                return
            await asyncio.sleep(_POLL_SECONDS)
        raise StoreError(f"DynamoDB does not offer backups of the table {self.url.name} yet.")

    async def _call(self, action: str, tolerated: str, **request: Any) -> Any:
        name, region = self.url.name, self.url.region
        request = {"TableName": name, **request}
        try:
            return await self.aws.call(
                f"dynamodb:{action}", f"table {name} in {region}", region, None, request
            )
        except StoreError as error:
            if error_code(error.__cause__) != tolerated:
                raise
            return None

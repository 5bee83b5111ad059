"""The job that tries the sealing keys on the store, so that a wrong one shows early."""

import asyncio

from attrs import evolve

from enbr_adapters.log import log_crash, logger
from enbr_adapters.sealer import read_keys
from enbr_adapters.webhook.driver import Driver
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_core.errors import EnbrError
from enbr_core.planner.key_check import check_keys
from enbr_core.settings.sources import NO_XR

#: For reading the whole store.
_DEADLINE_SECONDS = 300
#: A key that failed is tried again after this long, since its records may have been given up.
_AGAIN_SECONDS = 600


async def keep_checking_keys(driver: Driver, metrics: WebhookMetrics, seconds: float) -> None:
    """Check at the start, and when the keys or the store change. It looks every `seconds`."""
    executor = evolve(driver.executor, deadline=_DEADLINE_SECONDS)
    clock = asyncio.get_running_loop()
    checked, again_at = None, float("inf")
    while True:
        try:
            settings, folder = (await driver.config()).settings(NO_XR), executor.sealing_keys_dir
            keys = hash(frozenset(read_keys(folder).items())) if folder else None
            state = (keys, settings.kms_key_id, settings.place)
            if settings.seals and (state != checked or clock.time() > again_at):
                checked, again_at = state, clock.time() + _AGAIN_SECONDS
                failure = await executor.run(check_keys(), settings)
                metrics.sealing_key_works.set(failure is None)
                if failure:
                    logger().error("The sealing key is missing or wrong.", why=str(failure))
                else:
                    logger().info("The sealing key works.")
                    again_at = float("inf")
        except EnbrError as error:
            logger().warning("Could not check the sealing key.", why=str(error))
        except Exception as error:  # noqa: BLE001
            log_crash(error)
        await asyncio.sleep(seconds)

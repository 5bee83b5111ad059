"""The sweep, with a driver whose decisions crash."""

from unittest.mock import AsyncMock, Mock

import pytest

from enbr_adapters.webhook.driver import crashed
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_adapters.webhook.sweeper import Sweeper
from enbr_core.admission.calls import AdmissionResult
from enbr_core.admission.settled import Settled
from tests.webhook.support import vpc


@pytest.mark.parametrize("crashes", [True, False])
async def test_a_sweep_in_which_a_decision_crashes_has_not_got_through(crashes):
    async def pages(*_, **__):
        yield [vpc()]

    outcome = crashed(KeyError()) if crashes else AdmissionResult()
    driver, metrics = Mock(decide=AsyncMock(return_value=outcome)), WebhookMetrics()
    driver.cluster.crossplane_kinds = AsyncMock(return_value=[Mock(categories=["managed"])])
    driver.cluster.client.pages = pages

    sweeper = Sweeper(driver, Mock(), Mock(), Mock(), metrics, 600, 10)
    got_through = await sweeper._sweep(Settled())

    stamp = metrics.registry.get_sample_value("enbr_last_sweep_timestamp_seconds")
    assert (got_through, bool(stamp)) == (not crashes, not crashes)

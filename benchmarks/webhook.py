"""What the webhook costs while resources are created: python -m benchmarks.webhook

The benchmark plays Crossplane and a provider, behind the chart's registrations.
"""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from statistics import mean, quantiles

import click

from benchmarks.webhook_rig import Rig, baseline_option, run_rig, usage, wait_for_sweep
from enbr_core.model import annotations as ann
from enbr_core.model.snapshot import COMPOSED_MANAGER
from tests.support.manifests import xr
from tests.support.processes import wait_until
from tests.webhook.deployment import Webhook
from tests.webhook.support import TEAMS, owned_by, reference, vpc

PER_XR = 10
#: The chart's FlowSchema takes every `get` of the webhook's, and nobody else's.
_READS = r'(?m)^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="enbr-webhook".* (\S+)'


def compose(rig: Rig, name: str, resources: int, namespaces=("",)) -> list[dict]:
    """As Crossplane does, list all of an XR's resources first, and then apply one after another."""
    crossplane = rig.crossplane
    top = crossplane.apply(xr("XNetwork", name))
    items = [
        vpc(
            f"{name}-{index}",
            namespaces[index % len(namespaces)],
            annotations={ann.RESOURCE_KEY: f"r{index}"},
            ownerReferences=owned_by(top),
        )
        for index in range(resources)
    ]
    crossplane.patch(top, {"spec": {"resourceRefs": list(map(reference, items))}})
    return [crossplane.apply(item, f"{COMPOSED_MANAGER}/0123", wait=False) for item in items]


def count_reads(rig: Rig, webhook: Webhook, resources: int) -> int:
    """From the creation of an XR over two namespaces until the store has every ID."""

    def reads() -> int:
        return int(sum(map(float, re.findall(_READS, rig.kube.get("/metrics")))))

    before, provider, name = reads(), rig.provider, f"wide{resources}"
    items = compose(rig, name, resources, TEAMS)
    for index, item in enumerate(items):
        provider.begins(provider.arrived(item))
        provider.creates(item, f"{name}-id-{index}")
    wanted = {f"{name}-id-{index}" for index in range(resources)}
    wait_until(lambda: wanted <= rig.stored_ids(webhook), "every ID")
    webhook.settle()
    return reads() - before


def time_ids(rig: Rig, webhook: Webhook, name: str, count: int, rate: float, then) -> list[float]:
    """Save IDs at a steady rate, and return the seconds until the log says that each is stored."""
    provider, saved = rig.provider, {}
    items = [item for n in range(count // PER_XR) for item in compose(rig, f"{name}{n}", PER_XR)]
    for item in items:
        provider.begins(provider.arrived(item))
    webhook.settle()
    then()
    since, start = webhook.mark(), time.monotonic()

    def save(index: int) -> None:
        time.sleep(max(0, start + index / rate - time.monotonic()))
        saved[f"{name}-id-{index}"] = time.time()
        provider.creates(items[index], f"{name}-id-{index}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, range(len(items))))
    wait_until(lambda: saved.keys() <= rig.stored_ids(webhook), "every ID", 300)
    webhook.settle()
    stored = {}
    for line in webhook.log(since):
        if line.get("reason") == "BackedUp":
            at = datetime.fromisoformat(line["ts"]).timestamp()
            stored.setdefault(line["msg"].split("'")[-2], at)
    return [stored[each] - at for each, at in saved.items()]


def time_waits(rig: Rig, webhook: Webhook, count: int) -> str:
    """Time new resources from their creation to the end of their wait, one at a time."""
    crossplane, server, times = rig.crossplane, usage(webhook), []
    cpu = server.cpu_seconds()
    for index in range(count):
        started = time.perf_counter()
        crossplane.create(vpc(f"alone-{index}"))
        times.append(time.perf_counter() - started)
    return f"{mean(times):.2f} s, CPU {1000 * (server.cpu_seconds() - cpu) / count:.0f} ms"


def count_settled_reviews(rig: Rig, webhook: Webhook, items: list[dict]) -> int:
    provider, before = rig.provider, webhook.metric("enbr_reviews_total")
    for item in items:
        provider.patch(item, {"status": {"atProvider": {"seen": time.time()}}}, "/status")
    return int(webhook.metric("enbr_reviews_total") - before)


@click.command()
@baseline_option
@click.option("--ids", default=300, type=click.IntRange(PER_XR), show_default=True, help="To time.")
@click.option("--rate", default=10.0, show_default=True, help="IDs that are saved each second.")
@click.option("--xrs", default=300, show_default=True, help="Of 10 resources, for a sweep to read.")
def main(checkouts, ids, rate, xrs):
    """Count the API reads of a creation, and time an ID's way to the store."""
    for name, checkout in checkouts.items():
        click.echo(name)
        with run_rig() as rig:
            rig.add_xrs(range(0 if checkout else xrs), PER_XR)
            # The role is read seldom, so that its reads are not counted.
            with rig.webhook(checkout, "--sweep-seconds=86400", "--role-seconds=15") as webhook:
                wait_for_sweep(webhook)
                webhook.register()
                few, many = (count_reads(rig, webhook, resources) for resources in (6, 60))
                click.echo(
                    f"  API reads for 6 resources: {few}. For 60: {many} ({many / few:.1f}x)"
                )
                if not checkout:  # The last release had no wait, and stored an ID in the review.
                    report_times(rig, webhook, ids, rate)


def report_times(rig: Rig, webhook: Webhook, ids: int, rate: float) -> None:
    def start_sweep() -> None:
        webhook.configure(recreatable="Unused")  # The webhook looks for changes every 15 s.
        calls = webhook.metric("enbr_store_call_seconds_count")
        wait_until(lambda: webhook.metric("enbr_store_call_seconds_count") > calls + 20, "a sweep")

    for when, then in (("quiet", lambda: None), ("sweeping", start_sweep)):
        times = time_ids(rig, webhook, when, ids, rate, then)
        cuts = quantiles(times, n=100, method="inclusive")
        click.echo(f"  An ID is stored, {when}: median {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s")
    wait_for_sweep(webhook, webhook.mark())
    click.echo(f"  A new resource waits {time_waits(rig, webhook, 30)}")
    items = rig.kube.get("/apis/ec2.aws.upbound.io/v1beta1/subnets?limit=100")["items"]
    reviews = count_settled_reviews(rig, webhook, items)
    click.echo(f"  Reviews for {len(items)} new statuses of settled resources: {reviews}")


if __name__ == "__main__":
    main()

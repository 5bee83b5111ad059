"""A rebuild on real Crossplane, with the chart and without enbr: python -m benchmarks.rebuild

It needs the settings of `tests/crossplane/programs.py`, and a network namespace. Each claim has a
VPC, a subnet and a KMS key in moto. Without enbr, Git holds their IDs.
"""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import click

from benchmarks.harness import Server, run_table
from enbr_core.model import annotations as ann
from enbr_core.model.manifest import CLAIM_NAME
from enbr_core.testing.simulator.api import copied
from tests.crossplane.aws import run_aws
from tests.crossplane.estate import DOOMED_PLATFORM
from tests.crossplane.with_chart import ChartPlane
from tests.support.kube import run_kube
from tests.support.manifests import annotations_of, xr
from tests.support.objects import condition_of


class QuickPlane(ChartPlane):
    """At its default of 10 reconciles a second, the provider would hide what enbr costs."""

    def _run(self, name, command, ready=lambda: True) -> None:
        flags = ["--max-reconcile-rate=100", "--poll=1m"] if name == "provider" else []
        super()._run(name, [*(word for word in command if word != "--poll=10s"), *flags], ready)


def platform() -> list[dict]:
    """A claim's annotations may give each resource its ID."""
    definition, composition = copied(DOOMED_PLATFORM)
    for resource in composition["spec"]["pipeline"][0]["input"]["resources"]:
        patch = {
            "type": "FromCompositeFieldPath",
            "fromFieldPath": f"metadata.annotations[example.org/{resource['name']}]",
            "toFieldPath": f"metadata.annotations[{ann.EXTERNAL_NAME}]",
        }
        resource["patches"] = [patch]
    return [definition, composition]


def with_ids(claims: list[dict], plane: ChartPlane) -> list[dict]:
    named = {claim["metadata"]["name"]: copied(claim) for claim in claims}
    for item in plane.objects("managed"):
        claim, found = named[item["metadata"]["labels"][CLAIM_NAME]], annotations_of(item)
        given = claim["metadata"].setdefault("annotations", {})
        given[f"example.org/{found[ann.RESOURCE_KEY]}"] = found[ann.EXTERNAL_NAME]
    return list(named.values())


def install(plane: ChartPlane) -> None:
    plane.install()
    plane.start_function()
    revisions = plane.release.revisions
    plane.wait(lambda: {len(steps) for steps in revisions().values()} == {2}, "the step")


def time_until_ready(plane: ChartPlane, claims: list[dict]) -> float:
    def is_ready(category: str, count: int) -> bool:
        states = [condition_of(item, "Ready").get("status") for item in plane.objects(category)]
        return states == ["True"] * count

    started = time.perf_counter()
    plane.apply(*claims)
    plane.wait(lambda: is_ready("claim", len(claims)), "the claims", 900)
    plane.wait(lambda: is_ready("managed", 3 * len(claims)), "the resources", 900)
    return time.perf_counter() - started


def cpu_of_enbr(plane: ChartPlane) -> list[float]:
    processes = (plane.release.webhook.process, plane.server.process)
    return [Server(process.pid, "", "").cpu_seconds() for process in processes]


@click.command()
@click.option("--xrs", default=50, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="The two rebuilds take turns.")
def main(xrs, rounds):
    """Time a rebuild from the first claim until all is Ready, on a standby and without enbr."""
    claims = [xr("Network", f"net-{number}", "team") for number in range(xrs)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        table, aws = stack.enter_context(run_table()), stack.enter_context(run_aws(folder))
        kube = stack.enter_context(run_kube())
        plane = QuickPlane(kube, folder / "plane", aws, table.url, platform(), None)
        stack.callback(plane.stop)
        plane.start()
        plane.activate()
        install(plane)
        click.echo(f"Created in {time_until_ready(plane, claims):.1f} s")
        plane.wait_safe()
        cloud, in_git, ratios = aws.resources(), with_ids(claims, plane), []
        for _ in range(rounds):
            plane.lose()
            without = time_until_ready(plane, in_git)
            assert aws.resources() == plane.managed() == cloud
            plane.lose()
            install(plane)
            before = cpu_of_enbr(plane)
            standby = time_until_ready(plane, claims)
            webhook, function = (a - b for a, b in zip(cpu_of_enbr(plane), before, strict=True))
            assert aws.resources() == plane.managed() == cloud
            ratios.append(standby / without)
            click.echo(
                f"Without enbr {without:.1f} s. On the standby {standby:.1f} s, with "
                f"{webhook:.1f} s of CPU in the webhook and {function:.1f} s in the function."
            )
    click.echo(f"The standby takes {median(ratios):.2f} times as long.")


if __name__ == "__main__":
    main()

"""Back a fleet of claims up, and recover it: python -m benchmarks.recovery"""

import itertools
import time

import click
from crossplane.function.proto.v1 import run_function_pb2 as fnv1

from benchmarks import workload
from benchmarks.harness import ENBR, run_server, run_table


def check_restored(owners: set[str]):
    """Return a check that a reply restores all the names of one XR, which is then noted."""

    def check(reply: bytes) -> None:
        resources = fnv1.RunFunctionResponse.FromString(reply).desired.resources
        names = [
            resources[f"subnet-{index}"].resource["metadata"]["annotations"][
                "crossplane.io/external-name"
            ]
            for index in range(20)
        ]
        number = names[0].removeprefix("subnet-")[: len(workload.NUMBER)]
        expected = (workload.external_name(index) for index in range(20))
        assert names == [name.replace(workload.NUMBER, number) for name in expected]
        owners.add(number)

    return check


@click.command()
@click.option("--xrs", default=1000, show_default=True)
@click.option("--soak", default=0, help="Minutes of settled reconciles, with re-checks every 2.")
def main(xrs, soak):
    """Measure backup, memory and recovery, on emulated DynamoDB."""

    def fleet(stage):
        return (workload.request(table.name, "prod", number, stage) for number in range(xrs))

    def report(what, run, server, before=0):
        calls = (server.store_calls() - before) / xrs
        memory = f"{server.memory_mib():.0f} MiB, peak {server.memory_mib('VmHWM'):.0f}"
        print(f"{what}: {run.rate:.0f} XRs/s, {calls:.2f} store calls an XR, {memory}", flush=True)

    with run_table() as table:
        with run_server(ENBR + " --recheck-seconds=120" * bool(soak)) as server:
            report("Backup", server.drive(fleet("created")), server)
            endless = itertools.chain.from_iterable(map(fleet, itertools.repeat("settled")))
            for minute in range(1, soak + 1):
                end, before = time.monotonic() + 60, server.store_calls()
                work = itertools.takewhile(lambda _, end=end: time.monotonic() < end, endless)
                report(f"Minute {minute}", server.drive(work), server, before)
        with run_server(ENBR) as server:
            owners = set()
            report("Recovery", server.drive(fleet("rebuilt"), check_restored(owners)), server)
    assert len(owners) == xrs
    print(f"Each of {xrs} XRs got all 20 names of one record, and no two got the same.")


if __name__ == "__main__":
    main()

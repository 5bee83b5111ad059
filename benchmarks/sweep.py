"""The first sweep of a cluster, and idle ones: python -m benchmarks.sweep"""

from statistics import median

import click

from benchmarks.webhook_rig import KINDS, Rig, baseline_option, run_rig, usage, wait_for_sweep


def measure(rig: Rig, checkout, resources: int, rounds: int, flags: tuple[str, ...]) -> str:
    with rig.webhook(checkout, "--sweep-seconds=2", *flags) as webhook:
        server, times, cpus = usage(webhook), [], []
        since, before = 0, server.cpu_seconds()
        for _ in range(1 + rounds):
            line = wait_for_sweep(webhook, since)
            since, used = webhook.mark(), server.cpu_seconds()
            assert line["resources"] == resources, line
            times.append(line["seconds"])
            cpus.append(used - before)
            before = used
        assert len(rig.stored_ids(webhook)) == resources
        assert sum(line.get("reason") == "Sealed" for line in webhook.log()) == resources * bool(
            flags
        )
        return (
            f"first {times[0]:.1f} s (CPU {cpus[0]:.1f} s), "
            f"idle {median(times[1:]):.1f} s (CPU {median(cpus[1:]):.2f} s), "
            f"peak {server.memory_mib('VmHWM'):.0f} MiB"
        )


@click.command()
@baseline_option
@click.option(
    "--estate",
    "estates",
    type=(click.IntRange(1), click.IntRange(1)),
    multiple=True,
    default=[(1000, 10), (1, 100), (1, 1000)],
    metavar="XRS RESOURCES",
    show_default=True,
    help="A number of XRs, and the resources of each. Repeat it to measure several clusters.",
)
@click.option("--rounds", default=3, type=click.IntRange(1), show_default=True, help="Idle sweeps.")
@click.option(
    "--kinds",
    default=1,
    type=click.IntRange(1, len(KINDS)),
    show_default=True,
    help="Of an XR's resources. With several, no listing brings them together.",
)
@click.option("--secrets", is_flag=True, help="Give each resource a connection Secret to seal.")
@click.option("--delay-ms", default=0, help="Added to each of the store's answers.")
def main(checkouts, estates, rounds, kinds, secrets, delay_ms):
    """Time the sweep that stores every name, and those that find nothing to do."""
    for xrs, resources in estates:
        with run_rig(delay_ms / 1000) as rig:
            rig.add_xrs(range(xrs), resources, kinds, secrets=secrets)
            sealing = rig.sealing_flags() if secrets else ()
            click.echo(f"{xrs:,} XRs of {resources:,} resources")
            for name, checkout in checkouts.items():
                flags = () if checkout else sealing  # The last release seals nothing.
                click.echo(f"  {name:9} {measure(rig, checkout, xrs * resources, rounds, flags)}")


if __name__ == "__main__":
    main()

"""The webhook's peak memory under the largest input: python -m benchmarks.memory"""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import click
import requests

from benchmarks.webhook_rig import baseline_option, run_rig, usage, wait_for_sweep
from tests.webhook.support import vpc

_REVIEW_BYTES = 7 * 1024 * 1024 - 1024


def text(size: int) -> str:
    """One such character has Python take four bytes for every other."""
    return "\N{ROCKET}" + "x" * size


def review(filling: object) -> bytes:
    request = {"uid": "1", "operation": "CREATE", "object": vpc(spec={"forProvider": filling})}
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def reviews() -> dict[str, bytes]:
    return {
        "text": review({"text": text(_REVIEW_BYTES)}),
        "short texts": review({"list": ["\N{ROCKET}"] * (_REVIEW_BYTES // 7)}),
        "empty objects": review({"list": [{}] * (_REVIEW_BYTES // 3)}),
        "as many objects as are read": review({"list": [{"a": "bc"}] * 370_000, "": text(3 << 20)}),
    }


def send_four(webhook, body: bytes) -> str:
    def send(_: int) -> int:
        trust = webhook.certs.server / "ca.crt"
        return requests.post(f"{webhook.url}/create", body, verify=trust, timeout=120).status_code

    started = time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        statuses = dict(Counter(pool.map(send, range(4))))
    return f"statuses {statuses} after {time.perf_counter() - started:.1f} s"


@click.command()
@baseline_option
def main(checkouts):
    """Send four reviews of 7 MiB at once, and sweep 100 objects of 1 MB."""
    with run_rig() as rig:
        for what, body in reviews().items():
            click.echo(f"Four reviews of {what}")
            for name, checkout in checkouts.items():
                with rig.webhook(checkout) as webhook:
                    wait_for_sweep(webhook)
                    answers = send_four(webhook, body)
                    click.echo(
                        f"  {name:9} {usage(webhook).memory_mib('VmHWM'):.0f} MiB, {answers}"
                    )
        git = rig.user("crossplane")
        for index in range(100):
            git.create(vpc(f"large-{index}", spec={"forProvider": {"text": text(1_000_000)}}))
        click.echo("A sweep of 100 objects of 1 MB")
        for name, checkout in checkouts.items():
            with rig.webhook(checkout) as webhook:
                assert wait_for_sweep(webhook)["resources"] == 100
                click.echo(f"  {name:9} {usage(webhook).memory_mib('VmHWM'):.0f} MiB")


if __name__ == "__main__":
    main()

"""The webhook of this checkout or of another, on a real API server and an emulated table."""

import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
from attrs import frozen

from benchmarks import workload
from benchmarks.harness import Server, run_table
from benchmarks.slow_link import slow_link
from enbr_adapters.sealer import new_key
from tests.support.emulators import Table
from tests.support.kube import Kube, run_kube
from tests.support.processes import wait_until
from tests.support.secrets import publish
from tests.webhook.deployment import NAMESPACE, Webhook
from tests.webhook.support import TEAMS, Crossplane, Provider, User, prepare, reference

KINDS = ("Subnet", "VPC", "Bucket", "Queue")
_SWEEP_SECONDS = 3600
_VALUES = {"endpoint": "db.example.org", "username": "app", "password": "shown-only-once"}

#: Gives a command the parameter `checkouts`, by name. None stands for this one.
baseline_option = click.option(
    "--baseline",
    "checkouts",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    callback=lambda _context, _option, path: {"today": None} | ({"baseline": path} if path else {}),
    help="Also measure this checkout of another release, in which `make demo` has been run.",
)


@frozen
class Rig:
    kube: Kube
    table: Table

    def user(self, account: str, kind: type[User] = User):
        return kind(self.kube, self.kube.token_for(NAMESPACE, account))

    @property
    def crossplane(self) -> Crossplane:
        return self.user("crossplane", Crossplane)

    @property
    def provider(self) -> Provider:
        return self.user("provider", Provider)

    def add_xrs(
        self, numbers: range, resources: int, kinds: int = 1, *, secrets: bool = False
    ) -> None:
        """Create XRs whose resources have an ID, a status and managedFields, 5 KB in all."""
        user = User(self.kube, self.kube.token)

        def create(item: dict) -> dict:
            """The API server drops the status of a new managed resource."""
            return user.patch(user.create(item), {"status": item["status"]}, "/status")

        def add(number: int) -> None:
            def numbered(item: dict) -> dict:
                text = json.dumps(item).replace(workload.NUMBER, f"{number:06}")
                return json.loads(text.replace(workload.SUFFIX, "x7k2p"))

            items = [
                numbered(workload.observed(index, tracked=False)) | {"kind": KINDS[index % kinds]}
                for index in range(resources)
            ]
            xr = numbered(workload.composite({}))
            xr["spec"]["resourceRefs"] = list(map(reference, items))
            uid = user.create(xr)["metadata"]["uid"]
            for item in items:
                del item["metadata"]["resourceVersion"]
                item["metadata"]["ownerReferences"][0]["uid"] = uid
                if not secrets:
                    create(item)
                    continue
                place = {"namespace": TEAMS[0], "name": item["metadata"]["name"]}
                item["spec"]["writeConnectionSecretToRef"] = place
                publish(self.kube, create(item), **place, **_VALUES)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add, numbers))

    def sealing_flags(self) -> tuple[str, ...]:
        """Make a key, and let the webhook read Secrets."""
        role, account = "read-secrets", f"--serviceaccount={NAMESPACE}:enbr-webhook"
        self.kube.kubectl("create", "clusterrole", role, "--verb=get", "--resource=secrets")
        self.kube.kubectl("create", "clusterrolebinding", role, f"--clusterrole={role}", account)
        (folder := self.kube.kubeconfig.with_name("sealing")).mkdir()
        (folder / "key").write_bytes(new_key())
        return (f"--sealing-keys-dir={folder}",)

    @contextmanager
    def webhook(self, checkout: Path | None, *flags: str) -> Iterator[Webhook]:
        """Run one replica, as the active control plane of a new cluster id."""
        ids = (f"--cluster-id={uuid.uuid4().hex[:8]}", "--control-plane-id=here")
        place = (f"--store={self.table.url}", *ids)
        with tempfile.TemporaryDirectory() as folder:
            webhook = Webhook(self.kube, Path(folder), *place, *flags, checkout=checkout)
            activate = [webhook.command[0], "activate", *place, "--yes"]
            subprocess.run(activate, check=True, capture_output=True)
            try:
                webhook.start()
                yield webhook
            finally:
                webhook.stop()

    def stored_ids(self, webhook: Webhook) -> set[str]:
        """Read the table itself, in the attributes that every release writes."""
        return {
            entry["M"]["externalName"]["S"]
            for item in self.table.items()
            if f"--cluster-id={item['cluster_id']['S']}" in webhook.flags
            for entry in item["resources"]["M"].values()
            if "externalName" in entry["M"]
        }


@contextmanager
def run_rig(delay: float = 0) -> Iterator[Rig]:
    """The webhook's store answers `delay` seconds later."""
    with run_table() as table, run_kube() as kube, ExitStack() as stack:
        if delay:
            os.environ["AWS_ENDPOINT_URL"] = stack.enter_context(slow_link(table.endpoint, delay))
        prepare(kube)
        yield Rig(kube, table)


def usage(webhook: Webhook) -> Server:
    return Server(webhook.process.pid, "", "")


def wait_for_sweep(webhook: Webhook, since: int = 0) -> dict:
    """Return the line that the next sweep logs."""

    def swept() -> list[dict]:
        time.sleep(0.2)
        with webhook.log_file.open("rb") as log:
            log.seek(since)
            return [json.loads(line) for line in log if b'"Swept."' in line and b"\n" in line]

    return wait_until(swept, "a sweep", _SWEEP_SECONDS)[0]

"""Lose a cluster twice, first without enbr and then with it. This needs no cloud account.

enbr's function, its store and its encryption are real. This script plays Crossplane, the provider
and the cloud. In a cluster, the chart's webhook brings the provider's own Secret back as well.
"""

import base64
import json
import secrets
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from crossplane.function import resource
from crossplane.function.proto.v1 import run_function_pb2 as fnv1
from crossplane.function.proto.v1.run_function_pb2_grpc import FunctionRunnerServiceStub

EXTERNAL_NAME = "crossplane.io/external-name"
KINDS = {"vpc": ("ec2", "VPC"), "zone": ("route53", "Zone"), "key": ("iam", "AccessKey")}

#: By the resource's name in the composition.
Objects = dict[str, Any]
Step = Callable[[fnv1.RunFunctionRequest], fnv1.State]


@contextmanager
def enbr(folder: Path) -> Iterator[Step]:
    """Run `enbr-function`. Only the store and the sealing key in `folder` outlast it."""
    program = Path(sys.executable).with_name("enbr-function")
    command = [program, "--insecure", "--address=127.0.0.1:0", f"--sealing-keys-dir={folder}/keys"]

    def step(request: fnv1.RunFunctionRequest) -> fnv1.State:
        store = f"sqlite://{folder}/enbr.db"
        request.input.update({"enabled": True, "clusterId": "prod", "store": store})
        desired: fnv1.State = function.RunFunction(request, timeout=30).desired
        return desired

    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            started = next(line for line in process.stderr if b"Serving." in line)
            with grpc.insecure_channel(json.loads(started)["address"]) as channel:
                function = FunctionRunnerServiceStub(channel)
                yield step
        finally:
            process.terminate()


def compose(password: str) -> Objects:
    """The Composition: three cloud resources, and a Secret that hands the key to an application."""
    desired = {
        key: {
            "apiVersion": f"{service}.aws.upbound.io/v1beta1",
            "kind": kind,
            "spec": {"forProvider": {"region": "eu-west-1"}},
        }
        for key, (service, kind) in KINDS.items()
    }
    metadata = {"name": "app", "annotations": {"fn.crossplane.io/preserve-keys": "password"}}
    data = {"password": base64.b64encode(password.encode()).decode()}
    return desired | {
        "app": {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
    }


def build_cluster(cloud: list[str], step: Step) -> tuple[list[str], str]:
    """Apply the claim to an empty cluster. Return the IDs in use, and the app's password."""
    name, claim = (
        f"shop-{secrets.token_hex(3)}",
        {"kind": "Network", "namespace": "a", "name": "shop"},
    )
    xr = {"apiVersion": "example.org/v1", "kind": "XNetwork", "spec": {"claimRef": claim}}
    xr["metadata"] = {"name": name, "uid": str(uuid.uuid4())}
    objects: Objects = {}
    password = ""
    for _ in range(2):  # Crossplane reconciles again once the provider has acted.
        request = fnv1.RunFunctionRequest()
        resource.update(request.observed.composite, xr)
        for state, items in ((request.observed, objects), (request.desired, compose(password))):
            for key, item in items.items():
                resource.update(state.resources[key], item)
        for key, item in step(request).resources.items():
            applied = resource.struct_to_dict(item.resource)
            objects[key] = objects.get(key, applied) if key in KINDS else applied
        for key in KINDS:  # A provider creates whatever has no external name.
            metadata = objects[key].setdefault("metadata", {"name": f"{name}-{key}"})
            if EXTERNAL_NAME not in metadata.setdefault("annotations", {}):
                cloud.append(f"{key}-{secrets.token_hex(4)}")
                metadata["annotations"][EXTERNAL_NAME] = cloud[-1]
                # The cloud shows the secret of an access key only now.
                password = secrets.token_urlsafe(9) if key == "key" else password
    ids = [objects[key]["metadata"]["annotations"][EXTERNAL_NAME] for key in KINDS]
    password = base64.b64decode(objects["app"]["data"]["password"]).decode()
    print(f"   It manages {', '.join(ids)}. The application's password is {password!r}.")
    return ids, password


def main() -> int:
    print("Without enbr\n1. A cluster is built from Git.")
    cloud: list[str] = []
    build_cluster(cloud, lambda request: request.desired)
    print("2. It is lost, and is built from Git again.")
    ids, _ = build_cluster(cloud, lambda request: request.desired)
    left = ", ".join(each for each in cloud if each not in ids)
    print(f"The cloud has {len(cloud)} resources. Each is there twice, and nothing manages {left}.")

    print(
        "\nWith enbr\n1. A cluster is built from Git. enbr stores the IDs and seals the password."
    )
    cloud = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "keys").mkdir()
        (folder / "keys/key").write_bytes(base64.b64encode(secrets.token_bytes(32)))
        with enbr(folder) as step:
            before = build_cluster(cloud, step)
        print("2. It is lost, and is built from Git again. Only the store and the key are left.")
        with enbr(folder) as step:
            after = build_cluster(cloud, step)
    if after != before or cloud != before[0]:
        print("The IDs or the password did not come back.")
        return 1
    print(f"The cloud has {len(cloud)} resources. The same IDs and the same password came back.")
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""`enbr set-id` with provider-aws, whose management policies are off by default."""

from tests.crossplane import manifests, programs, server
from tests.crossplane.estate import DOOMED, DOOMED_PLATFORM
from tests.crossplane.test_control_planes import run


def test_it_deletes_nothing_in_the_cloud_without_policies(control_plane, aws, monkeypatch):
    command = [word for word in programs.provider_command() if "management-policies" not in word]
    monkeypatch.setattr(programs, "provider_command", lambda: command)
    plane = control_plane(DOOMED_PLATFORM)
    package = {"package": "registry.example.org/crossplane-contrib/provider-aws:v0.58.0"}
    package["runtimeConfigRef"] = {"name": "aws"}
    server.put(plane.kube, manifests.function("aws") | {"kind": "Provider", "spec": package})
    runtime = {"apiVersion": "pkg.crossplane.io/v1beta1", "kind": "DeploymentRuntimeConfig"}
    server.put(plane.kube, runtime | {"metadata": {"name": "aws"}})
    plane.apply(DOOMED)
    plane.wait(lambda: len(plane.stored()) == 3, "the backup")
    plane.wait_ready()
    before = aws.resources()
    [key] = (item.name for item in before if item.kind == "Key")
    words = ("set-id", "none/none/example.org/v1/XNetwork/scratch", "--resource=encryption")

    run(plane, *words, "--new", "--yes", "--timeout=120")
    run(plane, *words, "--to", key, "--yes", "--timeout=120")

    assert (plane.managed(), len(aws.resources() - before)) == (before, 1)
    assert plane.changes()["ScheduleKeyDeletion"] == 0

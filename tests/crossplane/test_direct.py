"""Real Crossplane calls enbr-function itself, over mTLS."""

from tests.crossplane.rig import run_crossplane
from tests.scenarios.scene import COMPOSITIONS, nested
from tests.support.function import GrpcStep, run_function
from tests.support.manifests import xr


def test_a_claim_survives_the_loss_of_etcd(table, tmp_path):
    step = GrpcStep(None, {"enabled": True, "store": table.url, "clusterId": "prod"})
    with (
        run_crossplane(COMPOSITIONS | {"XNetwork": nested}, step, tmp_path) as cluster,
        run_function(f"--tls-certs-dir={cluster.certs.server}") as server,
    ):
        cluster.enbr_port = server.port
        cluster.apply(xr("Network", "db", "prod"))
        cluster.settle()
        names = cluster.external_names()

        cluster.rebuild()
        cluster.settle()

        assert (cluster.external_names(), len(cluster.cloud.created)) == (names, 3)
        claim = cluster.api.get(next(iter(cluster.git)))
        states = {item["type"]: item["status"] for item in claim["status"]["conditions"]}
        assert states["ExternalNamesProtected"] == states["FunctionSuccess"] == "True"
